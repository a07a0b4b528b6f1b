#pragma once

#include <sys/syscall.h>
#include <unistd.h>

// glibc has functions for these only from 2.30.
namespace jeheap::detail {

inline pid_t own_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }
inline bool thread_exists(pid_t process, pid_t thread) { return syscall(SYS_tgkill, process, thread, 0) == 0; }

}  // namespace jeheap::detail
