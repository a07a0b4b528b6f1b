#pragma once

#include <jeheap/leak_check.hpp>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "testing/tracking/stack_table.hpp"

namespace jeheap::inline v1 {

struct Suppressions::State {
  struct Pattern {
    std::string text;
    bool used = false;
  };

  std::mutex mutex;
  std::vector<Pattern> patterns;
};

}  // namespace jeheap::inline v1

namespace jeheap::detail {

/// Takes out the stacks in which a pattern matches any frame, and marks those patterns as used.
void drop_suppressed(std::set<StackRef>& stacks, const Suppressions& suppressions);

}  // namespace jeheap::detail
