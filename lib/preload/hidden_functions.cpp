#include "preload/hidden_functions.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's name
extern "C" [[gnu::weak, gnu::visibility("default")]] void* _dl_sym(void* handle, const char* name, void* caller);

namespace jeheap::detail {

constinit std::array<std::atomic<void*>, hidden_names.size()> hidden_functions = {};

void find_hidden_function(Hidden wanted) {
  // Before glibc 2.34, dlerror calls free at points where a dlsym would crash it. Those versions export dlsym's
  // insides.
  if (wanted.index != Hidden("free").index || _dl_sym == nullptr) return find_hidden_functions();
  hidden_functions[wanted.index] = _dl_sym(RTLD_NEXT, "free", static_cast<void*>(&hidden_functions));
}

void find_hidden_functions() {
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
