#include "report/page_json.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "model/frames/short_name.hpp"
#include "report/table.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_name = 2000;
constexpr std::string_view escaped_angle = "\\u003c";

bool has_arguments(std::string_view name) { return name.find_first_of("<(") != std::string_view::npos; }

}  // namespace

Json page_number(double value) {
  const double rounded = std::abs(value) >= 100 ? std::nearbyint(value) : std::round(value * 100) / 100;
  // Rounding here and again in the page must not change the last digit that is shown.
  const bool reads_the_same =
      rounded == value || !std::isfinite(value) ||
      (format_bytes(rounded) == format_bytes(value) && format_count(rounded) == format_count(value));
  return json_number(reads_the_same ? rounded : value);
}

Json page_estimate(const Estimate& estimate) {
  return Json::array({page_number(estimate.value), page_number(estimate.low), page_number(estimate.high)});
}

Json page_lines(const std::vector<std::string>& lines) {
  return transformed(lines, [](const std::string& line) { return shortened(line, longest_name); });
}

Json page_warnings(std::span<const Warning> warnings) {
  // Each of thousands of modules may have a warning, which would fill the page.
  constexpr std::size_t most_about_modules = 100;
  std::size_t about_modules = 0;
  Json list = Json::array();
  for (const Warning& warning : warnings) {
    const auto module = warning.fields.find("module");
    if (module != warning.fields.end() && ++about_modules > most_about_modules) continue;
    Json& added = list.emplace_back(Json{{"text", shortened(warning.message, longest_name)}});
    if (module != warning.fields.end() && module->second.index() == 0)
      added["topic"] = warning.code + ' ' + shortened(std::get<0>(module->second), longest_name);
  }
  if (about_modules > most_about_modules) {
    list.push_back({{"text", fmt::format("{} about modules left out. `jeheap top` prints them all.",
                                         plural(about_modules - most_about_modules, "more warning"))}});
  }
  return list;
}

std::string embedded(const Json& json) {
  return replace_all(json.dump(-1, ' ', false, Json::error_handler_t::replace), "<", escaped_angle);
}

std::size_t PageNames::operator()(std::string_view text) {
  const std::size_t known = texts_.size();
  const NameId id = texts_.intern(text);
  if (texts_.size() > known) {
    const std::string_view shown = text.substr(0, longest_name);
    bytes_ += shown.size() + escaped_angle.size() * static_cast<std::size_t>(std::ranges::count(shown, '<') + 1);
  }
  return index_of(id);
}

void PageNames::add_to(Json& page) const {
  Json names = Json::array();
  Json short_names = Json::array();
  for (const NameId id : texts_.ids()) {
    const std::string_view name = texts_[id];
    // The URL holds a name as it is shown, so two that are cut alike get numbers.
    const std::string shown = shortened(name, longest_name);
    names.push_back(shown == printable(name) ? shown : fmt::format("{} #{}", shown, index_of(id)));
    if (!has_arguments(name) || !has_native_form(name, {}) || contains(name, "←")) continue;
    if (const std::string brief = short_name(name); brief != name)
      short_names.push_back(Json::array({index_of(id), shortened(brief, longest_name)}));
  }
  page["names"] = std::move(names);
  page["shortNames"] = std::move(short_names);
}

std::string caller_label(const std::string& name) {
  constexpr std::size_t longest_label = 80;
  return name.size() > longest_label && has_arguments(name) && has_native_form(name, {}) ? short_name(name) : name;
}

}  // namespace jeheap::detail
