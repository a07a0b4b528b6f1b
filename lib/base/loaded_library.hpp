#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string_view>

#include "base/fail.hpp"

namespace jeheap::detail {

/// A library that is loaded only when it is needed, since loading it takes as long as a small report.
class LoadedLibrary {
 public:
  /// Loads the first of `names` that is there. With none, it throws `Error` with the `remedy`.
  LoadedLibrary(std::initializer_list<const char*> names, std::string_view remedy) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) fail(ErrorCode::unsupported, "{}", remedy);
  }

  /// It converts to a pointer to a function of any type.
  struct Symbol {
    void* address;
    template <typename Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  [[nodiscard]] Symbol find(const char* name) const { return {dlsym(handle_, name)}; }

 private:
  void* handle_ = nullptr;
};

}  // namespace jeheap::detail
