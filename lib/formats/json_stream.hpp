#pragma once

#include <cstdint>
#include <functional>
#include <jeheap/io.hpp>
#include <span>
#include <string>
#include <string_view>

#include "base/fail.hpp"

namespace jeheap::detail {

/// Reads JSON a piece at a time, in constant memory. No library would do: jemalloc does not escape thread names.
/// Every call throws `Error`, with the byte's position, if the text is not what it expects.
class JsonStream {
 public:
  /// Fills the front of a buffer, and returns how much. 0 is the end.
  using Source = std::function<std::size_t(std::span<char>)>;

  JsonStream(Source source, std::string name, const LoadOptions& limits);

  /// The next character that is not white space, without taking it; 0 at the end.
  char peek();

  /// Calls `read_value(key)` for each member. The key lasts until the value has been read.
  template <typename Read>
  void object(Read read_value) {
    std::string key;
    for (bool more = open('{', '}'); more; more = next('}')) {
      key = string();
      expect(':');
      read_value(std::string_view(key));
    }
  }

  template <typename Read>
  void array(Read read_element) {
    for (bool more = open('[', ']'); more; more = next(']')) read_element();
  }

  /// With its escapes still in it. It lasts until the next call.
  std::string_view string();
  /// A string that jemalloc may have left unescaped, and that is followed by one of these texts if it did.
  std::string thread_name(std::initializer_list<std::string_view> followers);
  std::uint64_t number();
  bool boolean();
  void skip();

  template <typename... Args>
  [[noreturn]] void fail_here(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) const {
    fail(code, "{}: byte {}: {}", name_, dropped_ + at_ + 1, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  [[nodiscard]] std::string_view ahead() const { return std::string_view(buffer_).substr(at_); }
  bool read_more();
  void expect(char wanted);
  bool open(char bracket, char closing);
  bool next(char closing);
  std::string_view word();
  [[noreturn]] void fail_for_want_of(std::string_view what);

  Source source_;
  std::string name_;
  const LoadOptions& limits_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t dropped_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace jeheap::detail
