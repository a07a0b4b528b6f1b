#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string_view>

#include "base/fail.hpp"

namespace jeheap::tool {

/// A library that brings so many others with it that loading it always would double the time of a small report.
class LoadedLibrary {
 public:
  /// Loads the first of `names` that is there. With none, it throws `Error` with the `remedy`.
  LoadedLibrary(std::initializer_list<const char*> names, std::string_view remedy) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) detail::fail(ErrorCode::unsupported, "{}", remedy);
  }

  template <typename Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(dlsym(handle_, name));
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace jeheap::tool
