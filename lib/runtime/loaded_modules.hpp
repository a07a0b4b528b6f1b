#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

// What the loader can tell without taking its lock, which needs glibc 2.35.
#ifdef DLFO_STRUCT_HAS_EH_DBASE

namespace jeheap::detail {

/// The loader's own place in its list of modules; null in a static program.
inline const link_map* loader_entry() {
  dl_find_object loader;
  return _dl_find_object(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ? loader.dlfo_link_map : nullptr;
}

/// Whether this `link_map` is of a module that can never be unloaded.
///
/// The loader lists itself among the modules that the program started with, and `dlopen` adds to the list's end. So
/// all that come before the loader are there for good, and that part of the list can be read without a lock.
inline bool is_permanent_module(const void* module) {
  const link_map* listed = loader_entry();
  while (listed != nullptr && listed != module) listed = listed->l_prev;
  return listed != nullptr;
}

}  // namespace jeheap::detail

#endif
