#pragma once

#include <cstddef>
#include <span>

#include "runtime/triggers.hpp"

namespace jeheap::detail {

struct KeptDump {
  Clock::time_point taken;
  bool precious;  ///< It marks an event, so dumps that only mark the time give way to it.
};

/// Which of two or more dumps, oldest first, to delete to make room; `dumps.size()` if none may go. It is the oldest,
/// or with `thin` the one that history will miss least. The newest stays, and so does the newest precious one.
std::size_t choose_dump_to_drop(std::span<const KeptDump> dumps, bool thin);

}  // namespace jeheap::detail
