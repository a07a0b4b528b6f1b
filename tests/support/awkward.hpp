#pragma once

#include "support/fixtures.hpp"

namespace test {

/// A symbolized dump of 21.2 MiB whose names would break out of any format that did not quote them.
inline std::string awkward_dump() {
  std::string text = read_file(data_file("forms/symbolized.heap"));
  text = replaced(text, "parse_header", "py::</script><img src=x onerror=\"document.title='broken'\">");
  text = replaced(text, "load_table", "Sink::operator<<(int)");
  text = replaced(text, "handle_request", "py::a\"b\\N&amp;{style};]]>\x1b\xff");
  return replaced(text, "io worker", "<b>\"io\"\x01");
}

}  // namespace test
