#pragma once

#include <cstddef>
#include <string_view>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

/// Walks a text by lines, and reports errors by line number.
class Lines {
 public:
  Lines(std::string_view text, std::string_view name) : rest_(text), name_(name) {}

  /// Moves to the next line that is not blank. At the end it returns false, and `line()` is empty.
  [[gnu::flatten]] bool next() {
    line_ = {};
    while (line_.empty() && !rest_.empty()) {
      line_ = trim(take_until(rest_, '\n'));
      ++number_;
    }
    return !line_.empty();
  }

  /// Without blanks at either end.
  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::size_t number() const { return number_ == 0 ? 1 : number_; }
  [[nodiscard]] bool is_last() const { return !Lines(*this).next(); }

  /// The start of the line, for quoting.
  [[nodiscard]] std::string excerpt() const {
    return line_.size() <= 60 ? std::string(line_) : std::string(line_.substr(0, 57)) + "...";
  }

  template <typename... Args>
  [[noreturn]] void fail_here(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) const {
    fail(code, "{}: line {}: {}", name_, number(), fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  std::string_view rest_;
  std::string_view name_;
  std::string_view line_;
  std::size_t number_ = 0;
};

}  // namespace jeheap::detail
