#pragma once

#include <span>

namespace jeheap::detail {

/// Whether this system call would put in a seccomp filter under which the guest's own calls could kill the host, or
/// cannot work. A filter that only forbids a list of other calls is no such thing.
bool confines_guest(long call, std::span<const long> arguments);

}  // namespace jeheap::detail
