#include "model/frames/known_names.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/text.hpp"
#include "model/frames/short_name.hpp"

namespace jeheap::detail {
namespace {

const Names entry_points = {"malloc",  "calloc",  "realloc", "memalign", "posix_memalign", "aligned_alloc", "valloc",
                            "pvalloc", "mallocx", "rallocx", "xallocx",  "allocm",         "rallocm"};

bool is_rust_standard(std::string_view path, bool certainly_rust) {
  // C++ programs have namespaces called `core` and `alloc` too.
  if (certainly_rust && starts_with_one_of(path, {"alloc::", "core::", "hashbrown::"})) return true;
  return starts_with_one_of(path, {"std::", "alloc::alloc::", "alloc::raw_vec::", "alloc::vec::", "alloc::string::",
                                   "alloc::boxed::", "alloc::collections::", "alloc::slice::", "alloc::sync::"});
}

}  // namespace

bool is_allocator_module(const Module& module) {
  const std::string_view name = file_name(module.path);
  if (module.allocator) return true;
  return !module.main && starts_with_one_of(name, {"libjemalloc", "libtcmalloc", "libunwind"});
}

bool is_standard_module(const Module& module) {
  return !module.main &&
         starts_with_one_of(file_name(module.path),
                            {"libc.so", "libc-2.", "libc.musl", "ld-linux", "ld-2.", "ld-musl", "ld-elf.so",
                             "libstdc++.", "libc++.", "libc++abi.", "libgcc_s.", "libpthread.", "libpthread-2.",
                             "libdl.", "libdl-2.", "libstd-", "libSystem.", "libsystem_"});
}

bool is_profiler_function(std::string_view name) {
  return ends_with_one_of(name, {"prof_backtrace", "prof_backtrace_impl", "prof_tctx_create", "prof_alloc_prep"});
}

bool ends_like_allocator_function(std::string_view name) { return ends_with_one_of(name, entry_points); }

bool is_allocator_function(std::string_view name, std::string_view file) {
  if (name.starts_with("operator new") || name.ends_with("je_malloc_default")) return true;
  if (contains(file, "include/jemalloc/internal/") ||
      ends_with_one_of(file, {"src/jemalloc.c", "src/jemalloc_cpp.cpp"})) {
    return true;
  }
  if (name.ends_with("je_prof_backtrace") || name.ends_with("je_prof_tctx_create")) return true;
  consume(name, "__rustc::");
  if (starts_with_one_of(name, {"__rust_alloc", "__rust_realloc", "__rg_", "__rdl_",
                                "<tikv_jemallocator::", "<jemallocator::", "tcmalloc::", "tc_new"})) {
    return true;
  }
  while (consume(name, "_rjem_") || consume(name, "je_") || consume(name, "tc_") || consume(name, "__libc_") ||
         consume(name, "jeheap_")) {
  }
  return is_one_of(name, entry_points) || is_one_of(name, {"prof_backtrace",   "prof_backtrace_impl",
                                                           "prof_tctx_create", "prof_alloc_prep",
                                                           "malloc_default",   "imalloc",
                                                           "imalloc_body",     "imalloc_prof",
                                                           "imalloc_fastpath", "imemalign",
                                                           "ialloc_body",      "icalloc_prof",
                                                           "irealloc_prof",    "imallocx_prof",
                                                           "irallocx_prof",    "ixallocx_prof",
                                                           "do_rallocx",       "do_realloc_nonnull_zero",
                                                           "fallback_impl",    "fallbackNewImpl",
                                                           "newImpl",          "alignedNewImpl",
                                                           "handleOOM"});
}

bool is_wrapper_function(std::string_view name) {
  const Names redis = {"zmalloc", "zcalloc", "zrealloc", "zstrdup", "ztrymalloc", "ztrycalloc", "ztryrealloc"};
  const Names nginx = {"ngx_calloc", "ngx_memalign", "ngx_palloc", "ngx_pnalloc", "ngx_pcalloc", "ngx_pmemalign"};
  const Names postgres = {"MemoryContextAlloc", "MemoryContextStrdup", "AllocSetAlloc", "AllocSetRealloc"};
  const Names python = {"PyMem_",           "_PyMem_",          "PyObject_Malloc",  "PyObject_Calloc",
                        "PyObject_Realloc", "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc"};
  const Names glib = {"g_malloc", "g_try_malloc", "g_realloc", "g_slice_alloc", "g_strdup", "g_strndup", "g_memdup"};
  const Names others = {"CRYPTO_malloc", "CRYPTO_zalloc",    "CRYPTO_realloc",    "sqlite3_malloc", "sqlite3_realloc",
                        "sqlite3Malloc", "sqlite3MemMalloc", "sqlite3MemRealloc", "sqlite3Realloc", "sqlite3DbMalloc",
                        "ruby_xmalloc",  "ruby_xcalloc",     "ruby_xrealloc",     "av_malloc",      "av_realloc"};
  const Names whole_names = {
      "ngx_alloc",  "my_malloc", "my_realloc", "my_multi_malloc", "my_strdup",  "my_strndup", "my_memdup",
      "alloc_root", "palloc",    "palloc0",    "palloc_extended", "repalloc",   "pstrdup",    "xmalloc",
      "xcalloc",    "xrealloc",  "xstrdup",    "apr_palloc",      "uv__malloc", "uv__calloc", "uv__realloc"};
  return is_one_of(name, whole_names) ||
         std::ranges::any_of(std::array{redis, nginx, postgres, python, glib, others},
                             [&](Names family) { return starts_with_one_of(name, family); });
}

bool is_standard_function(std::string_view name, std::string_view system_name, std::string_view file) {
  if (starts_with_one_of(name, {"std::", "__gnu_cxx::", "__cxxabiv1::", "__cxa_", "__gthread_", "_IO_", "__libc_"})) {
    return true;
  }
  if (file.starts_with("/rustc/") || contains(file, "/include/c++/")) return true;

  const bool rust = is_rust_symbol(system_name) || file.ends_with(".rs");
  std::string_view path = name;
  if (consume(path, "<")) {
    // `<Type as Trait>::method` belongs to the type, unless that is a primitive or a parameter.
    const std::size_t trait = path.find(" as ");
    if (trait != std::string_view::npos && !contains(path.substr(0, trait), "::")) path.remove_prefix(trait + 4);
    if (!contains(path.substr(0, path.find('>')), "::")) return rust;
    return is_rust_standard(path, true);
  }
  if (is_rust_standard(path, rust)) return true;

  consume(name, "__");
  return is_one_of(name, {"strdup", "strndup", "wcsdup", "asprintf", "vasprintf", "vasprintf_internal", "asprintf_chk",
                          "getline", "getdelim", "reallocarray", "_start"});
}

}  // namespace jeheap::detail
