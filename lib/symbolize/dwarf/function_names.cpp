#include "symbolize/dwarf/function_names.hpp"

#include <dwarf.h>

#include <algorithm>

#include "model/frames/short_name.hpp"
#include "symbolize/demangle.hpp"

namespace jeheap::detail {

FunctionNames::Text FunctionNames::note(const char* text) {
  if (text == nullptr) return Text::none;
  const auto noted = static_cast<Text>(texts_.size());
  const std::optional<std::uint64_t> offset = strings_.offset_of(text);
  if (offset) unread_.push_back({*offset, noted});
  texts_.emplace_back(offset ? "" : text);
  return noted;
}

NameId FunctionNames::add(std::span<const Part> parts) {
  functions_.emplace_back(parts.begin(), parts.end());
  return static_cast<NameId>(functions_.size());
}

std::string FunctionNames::scope_of(std::span<const Part> parts) const {
  if (parts.size() < 2) return {};
  const Part& outer = parts[1];
  if (outer.tag == DW_TAG_subprogram && is_mangled((*this)[outer.linkage_name]))
    return short_name(demangle((*this)[outer.linkage_name])) + "::";
  std::string_view name = (*this)[outer.name];
  if (name.empty()) {
    const bool is_called = (*this)[parts[0].name].starts_with("operator()");
    name = outer.tag == DW_TAG_namespace ? "(anonymous namespace)" : is_called ? "{lambda}" : "{unnamed type}";
  }
  return scope_of(parts.subspan(1)) + std::string(name) + "::";
}

std::vector<FunctionNames::Name> FunctionNames::spell(Answers& answers) && {
  std::ranges::sort(unread_, {}, &Unread::offset);
  for (const auto& [offset, text] : unread_) texts_[static_cast<std::size_t>(text)] = strings_.string_at(offset);
  std::vector<Name> names(1);
  for (const std::vector<Part>& parts : functions_) {
    const std::string_view linkage_name = (*this)[parts[0].linkage_name];
    names.push_back({answers.intern(linkage_name.empty() ? (*this)[parts[0].name] : linkage_name),
                     answers.intern(scope_of(parts))});
  }
  return names;
}

}  // namespace jeheap::detail
