#pragma once

#include <algorithm>
#include <bitset>
#include <jeheap/warning.hpp>
#include <set>
#include <span>
#include <vector>

#include "model/warning_texts.hpp"

namespace jeheap::detail {

/// A code that is in `warning_texts`. Any other does not compile.
struct WarningCode {
  consteval WarningCode(const char* code)
      : name(warning_texts
                 .at(static_cast<std::size_t>(
                     std::ranges::find(warning_texts, std::string_view(code), &WarningText::code) -
                     warning_texts.begin()))
                 .code) {}
  std::string_view name;
};

inline bool has_code(const Warning& warning, WarningCode code) { return warning.code == code.name; }

/// The first with that code, or null.
inline const Warning* find_warning(std::span<const Warning> warnings, WarningCode code) {
  const auto found = std::ranges::find(warnings, code.name, &Warning::code);
  return found == warnings.end() ? nullptr : &*found;
}

/// A field that is a number, or 0. A warning that was read from a file may lack any field.
inline double number_in(const Warning& warning, const std::string& field) {
  const auto found = warning.fields.find(field);
  return found != warning.fields.end() && found->second.index() == 1 ? std::get<double>(found->second) : 0;
}

/// Whether the warning says what a verdict could not see, or should be read with.
bool bears_on_verdict(const Warning& warning);

struct WarningField {
  WarningField(const char* field, std::string_view text) : name(field), value(std::string(text)) {}
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  WarningField(const char* field, Number number) : name(field), value(static_cast<double>(number)) {}

  const char* name;
  std::variant<std::string, double> value;
};

Warning make_warning(WarningCode code, std::initializer_list<WarningField> fields = {});

/// Writes the message from the code and the fields, so that a stored warning gets the words that suit this program's
/// user. One with a code of a later release keeps the message that it has.
void write_message(Warning& warning);

/// A list that drops repeats, and is bounded, since a fleet may have one fault in every dump. The first of each code is
/// kept even past the limit, so whoever tests for a code finds it.
class Warnings {
 public:
  static constexpr std::size_t usual_limit = 50;
  /// For warnings about the result itself, which those of its inputs must not crowd out.
  static constexpr std::size_t no_limit = ~std::size_t{0};

  void add(WarningCode code, std::initializer_list<WarningField> fields = {}) { add(make_warning(code, fields)); }
  void add(Warning warning, std::size_t limit = usual_limit);
  /// The same with `no_limit`.
  void add_always(WarningCode code, std::initializer_list<WarningField> fields = {}) {
    add(make_warning(code, fields), no_limit);
  }
  void add_all(const std::vector<Warning>& others, std::size_t limit = usual_limit) {
    for (const Warning& warning : others) add(warning, limit);
  }

  [[nodiscard]] const std::vector<Warning>& details() const { return details_; }
  [[nodiscard]] const std::vector<std::string>& messages() const { return messages_; }

  /// Appends them to a public result, in both forms.
  template <typename Result>
  void copy_to(Result& result) const {
    result.warnings.insert(result.warnings.end(), messages_.begin(), messages_.end());
    result.warning_details.insert(result.warning_details.end(), details_.begin(), details_.end());
  }

 private:
  std::vector<Warning> details_;
  std::vector<std::string> messages_;
  std::set<std::size_t> hashes_;  ///< Of the messages, as each of thousands of modules may have one.
  std::bitset<warning_texts.size() + 1> kinds_;
};

}  // namespace jeheap::detail
