#pragma once

#include "arguments.hpp"
#include "terminal.hpp"

namespace jeheap::tool {

/// What the library needs to read a command's inputs: a symbolizer, a way to fetch URLs, and a status line, which shows
/// while this lives. Use it as a temporary, so that the line is gone before anything is printed.
class Reading {
 public:
  explicit Reading(const Arguments& arguments);

  AllocationLog log(bool keep_objects);

  InputOptions options;

 private:
  const Arguments& arguments_;
  Progress progress_;
  Symbolizer symbolizer_;
};

}  // namespace jeheap::tool
