#pragma once

namespace jeheap::detail {

/// How near the process is to running out of memory, from 0 to 1: the fullest of its cgroups that have a limit, or else
/// its share of the machine; or its use of `ulimit -v` or `-d`, if that is more. What the kernel can reclaim does not
/// count.
double memory_pressure();

}  // namespace jeheap::detail
