#include "preload/hidden_functions.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

namespace jeheap::detail {

constinit std::array<std::atomic<void*>, hidden_names.size()> hidden_functions = {};

// This runs as early as it can, since dlsym takes the loader's lock and clears the host's dlerror.
[[gnu::constructor(101)]] void find_hidden_functions() {
  // dlsym frees its last error message, which leads back here.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local bool seeking = false;
  if (std::exchange(seeking, true)) return;
  for (std::size_t i = 0; i < hidden_names.size(); ++i) {
    void* const found = dlsym(RTLD_NEXT, hidden_names[i]);
    // A C program may have no other operator delete, and yet load a C++ plugin that finds ours.
    hidden_functions[i] = found != nullptr ? found : reinterpret_cast<void*>(&std::free);
  }
  dlerror();
}

}  // namespace jeheap::detail
