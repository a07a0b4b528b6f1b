#include "runtime/setup_problems.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jeheap::detail {

std::string configuration_variable(std::string_view prefix) {
  std::string name(prefix);
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return name + "MALLOC_CONF";
}

std::string explain_setup(ErrorCode problem, std::string_view prefix) {
  const std::string variable = configuration_variable(prefix);
  switch (problem) {
    case ErrorCode::no_jemalloc:
      return "there is no jemalloc in the process. Start it with LD_PRELOAD=libjemalloc.so.2, or link it with "
             "-Wl,--no-as-needed -ljemalloc.";
    case ErrorCode::not_serving_malloc:
      return "jemalloc is loaded but is not serving malloc, so its profile would be empty. That happens under a "
             "sanitizer or valgrind, with a second allocator, or if only a library links jemalloc. Link or preload it "
             "first, and run without those tools.";
    case ErrorCode::built_without_profiling:
      return "this jemalloc was built without profiling. Use one configured with --enable-prof, such as Debian's or "
             "one from jeheap-build-jemalloc.";
    case ErrorCode::profiling_off:
      return fmt::format(
          "profiling was not enabled at start-up, and cannot be later. Start the process with {}=prof:true.", variable);
    default:
      return fmt::format(
          "sampling is inactive, so new allocations are not recorded. Remove prof_active:false and "
          "prof_thread_active_init:false from {}, or call jeheap::set_sampling(true).",
          variable);
  }
}

std::string explain_prefix(std::string_view prefix) {
  return fmt::format(
      "this jemalloc has the prefix {0} and does not serve malloc, so only memory from {0}malloc and its "
      "siblings is profiled.",
      prefix);
}

}  // namespace jeheap::detail
