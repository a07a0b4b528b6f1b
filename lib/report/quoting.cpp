#include "report/quoting.hpp"

#include "base/text.hpp"

namespace jeheap::detail {

std::string escape_markup(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    const bool special = c == '<' || c == '>' || c == '&' || c == '"' || c == '\'';
    result += special ? "&#" + std::to_string(c) + ';' : std::string(1, c);
  }
  return result;
}

std::string escape_dot(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);  // Graphviz reads entities even in plain labels
  }
  return result;
}

}  // namespace jeheap::detail
