#pragma once
#include "base/scoped.hpp"

// What the functions that we put in front of the host's have the guest do. None changes errno.
namespace jeheap::detail {

/// Before the process ends. It is safe in a signal handler.
void finish_process();

/// Before an object that jemalloc may have sampled is freed.
void before_sampled_free();

/// While it lives, a host that has one thread is without ours too. Some changes of identity are allowed only then, or
/// reach only the calling thread.
class SingleThreaded : detail::Pinned {
 public:
  SingleThreaded();
  ~SingleThreaded();

 private:
  bool stopped_ = false;
};

}  // namespace jeheap::detail
