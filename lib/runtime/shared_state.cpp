#include "runtime/shared_state.hpp"

#include <dlfcn.h>

#include "runtime/backtrace_hook.hpp"
#include "runtime/label_table.hpp"
#include "runtime/module_history.hpp"
#include "runtime/signal_watch.hpp"

extern "C" [[gnu::visibility("default")]] void* jeheap_shared_state_1() { return &jeheap::detail::own_state; }

namespace jeheap::detail {

constinit SharedState own_state{.backtrace_hook = take_stack,
                                .signal_handler = count_signal,
                                .modules = &own_module_history,
                                .thread_labels = []() -> std::uint32_t& { return own_thread_labels; }};

SharedState& shared_state() {
  // This is not a static with a guard, which a child forked while another thread held it could never take.
  static constinit std::atomic<SharedState*> known = nullptr;
  if (known == nullptr) {
    const auto first = reinterpret_cast<void* (*)()>(dlsym(RTLD_DEFAULT, "jeheap_shared_state_1"));
    if (first == nullptr) dlerror();  // The host would otherwise take the failure for its own.
    known = first != nullptr ? static_cast<SharedState*>(first()) : &own_state;
  }
  return *known;
}

}  // namespace jeheap::detail
