#include "model/warnings.hpp"

#include <fmt/format.h>

#include "base/option_names.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

// `placeholder` is what stands between a text's braces.
std::string fill_in(std::string_view placeholder, const Warning& warning) {
  if (consume(placeholder, "=")) return std::string(option(placeholder));
  const auto field = warning.fields.find(std::string(take_until(placeholder, ':')));
  if (field == warning.fields.end()) return "?";
  if (const auto* text = std::get_if<std::string>(&field->second)) return *text;
  const double number = std::clamp(std::get<double>(field->second), 0.0, 0x1p62);
  if (placeholder == "bytes") return format_bytes(number);
  return placeholder.empty() ? fmt::format("{:.0f}", number) : plural(static_cast<std::size_t>(number), placeholder);
}

}  // namespace

Warning make_warning(WarningCode code, std::initializer_list<WarningField> fields) {
  Warning warning{std::string(code.name), {}};
  for (const WarningField& field : fields) warning.fields[field.name] = field.value;
  write_message(warning);
  return warning;
}

void write_message(Warning& warning) {
  if (const auto* known = std::ranges::find(warning_texts, warning.code, &WarningText::code);
      known != warning_texts.end()) {
    warning.message.clear();
    for (std::string_view rest = known->text; !rest.empty();) {
      warning.message += take_until(rest, '{');
      if (!rest.empty()) warning.message += fill_in(take_until(rest, '}'), warning);
    }
  }
  warning.message = printable(warning.message);
}

bool bears_on_verdict(const Warning& warning) {
  constexpr auto codes = std::to_array<WarningCode>(
      {"short_series", "single_dump", "too_soon", "reset_in_series", "rss_not_recorded", "process_without_dumps",
       "process_not_profiled", "dumps_dropped", "process_stopped_dumping", "dumps_ended_early", "start_up_left_out",
       "folder_not_read", "run_incomplete", "process_not_found"});
  return std::ranges::count(codes, warning.code, &WarningCode::name) != 0;
}

void Warnings::add(Warning warning, std::size_t limit) {
  // A file may hold any number of unknown codes, so they count as one kind.
  const auto kind = static_cast<std::size_t>(std::ranges::find(warning_texts, warning.code, &WarningText::code) -
                                             warning_texts.begin());
  if (details_.size() >= limit && kinds_[kind]) warning = make_warning("more_warnings");
  kinds_.set(kind);
  const bool may_be_known = !hashes_.insert(std::hash<std::string>{}(warning.message)).second;
  if (may_be_known && std::ranges::find(messages_, warning.message) != messages_.end()) return;
  messages_.push_back(warning.message);
  details_.push_back(std::move(warning));
}

}  // namespace jeheap::detail
