#pragma once

#include "runtime/module_history.hpp"
#include "runtime/walk_start.hpp"
#include "testing/tracking/stack_table.hpp"

namespace jeheap::detail {

/// This thread's stack, put in the table. Unloadable modules are noted in `history`.
/// It must not be entered twice on one thread.
///
/// One allocation's stack is mostly the last one's. So each thread remembers its last, walks only until it meets that,
/// and checks that the rest still stands, which is many times quicker than walking it.
StackRef take_current_stack(WalkStart start, ModuleHistory& history);

}  // namespace jeheap::detail
