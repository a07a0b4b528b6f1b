#include "pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>
#include <string>

#include "base/fail.hpp"

namespace jeheap::tool {
namespace {

constexpr std::uint32_t match_limit = 1'000'000;

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text = {};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

NamePredicate compile_pattern(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE position = 0;
  const std::string text(pattern);
  const std::shared_ptr<pcre2_code> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.c_str()), text.size(), 0, &error, &position, nullptr),
      pcre2_code_free);
  if (!code) {
    detail::fail(ErrorCode::invalid_argument,
                 "bad pattern \"{}\": {} at offset {}. Put a backslash before a character to "
                 "match it as it is.",
                 text, error_text(error), position);
  }
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const std::shared_ptr<pcre2_match_context> context(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_match_limit(context.get(), match_limit);
  return [=](std::string_view name) {
    const int result = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(name.data()), name.size(), 0, 0,
                                   match.get(), context.get());
    if (result < PCRE2_ERROR_NOMATCH) {
      detail::fail(ErrorCode::invalid_argument, "the pattern \"{}\" failed on \"{}\": {}. Simplify it.", text,
                   name.substr(0, 80), error_text(result));
    }
    return result >= 0;
  };
}

NamePredicate either(NamePredicate first, NamePredicate second) {
  if (!first) return second;
  return [first = std::move(first), second = std::move(second)](std::string_view name) {
    return first(name) || second(name);
  };
}

}  // namespace jeheap::tool
