#include "runtime/setup_problems.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include "base/text.hpp"

namespace jeheap::detail {

bool serves_malloc(const Jemalloc& jemalloc) {
  const auto before = jemalloc.read<std::uint64_t>("thread.allocated");
  void* volatile probe = std::malloc(1);
  const auto after = jemalloc.read<std::uint64_t>("thread.allocated");
  std::free(probe);
  return !before || before != after;
}

std::optional<ErrorCode> find_setup_problem(const Jemalloc& jemalloc) {
  if (jemalloc.mallctl == nullptr) return ErrorCode::no_jemalloc;
  if (jemalloc.prefix.empty() && !serves_malloc(jemalloc)) return ErrorCode::not_serving_malloc;
  if (!jemalloc.read<bool>("config.prof").value_or(false)) return ErrorCode::built_without_profiling;
  if (!jemalloc.profiling) return ErrorCode::profiling_off;
  return std::nullopt;
}

Jemalloc require_profiling() {
  const Jemalloc jemalloc = find_jemalloc();
  if (const auto problem = find_setup_problem(jemalloc))
    throw Error(*problem, explain_setup(*problem, jemalloc.prefix));
  return jemalloc;
}

std::string configuration_variable(std::string_view prefix) {
  std::string name(prefix);
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return name + "MALLOC_CONF";
}

std::string jemalloc_option(std::string_view configuration, std::string_view name, std::string_view otherwise) {
  for (std::string_view pair : Split(configuration, ',')) {
    if (take_until(pair, ':') == name) otherwise = pair;
  }
  return std::string(otherwise);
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
          "sampling is inactive, so new allocations are not recorded. End {} with "
          "prof_active:true,prof_thread_active_init:true, or call jeheap::set_sampling(true).",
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
