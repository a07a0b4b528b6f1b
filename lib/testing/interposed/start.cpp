// Sets jemalloc and the tracker up, before the program's libraries have run their initialisers.

#include <cstdlib>

#include "runtime/run_settings.hpp"
#include "runtime/setup_problems.hpp"
#include "testing/interposed/interposed.hpp"
#include "testing/tracking/tracker.hpp"

extern "C" {
int mallctl(const char*, void*, std::size_t*, void*, std::size_t);
JEHEAP_INTERPOSE const char* malloc_conf = jeheap::detail::leak_check_configuration;
}

namespace jeheap::detail {
namespace {

constinit bool has_started = false;
constinit bool is_in_time = true;

[[gnu::constructor(101)]] void start_tracking() {
  if (std::exchange(has_started, true)) return;
  link_initialiser_functions();
  const Jemalloc jemalloc{mallctl, {}};
  // This is asked first, since a search for a symbol that is not there allocates.
  const bool is_first = jemalloc.read<std::uint64_t>("thread.allocated").value_or(0) == 0;
  if (allocator_is_interposed()) {
    // valgrind replaces the very code of jemalloc's functions, and the tracker must not take its objects for
    // jemalloc's.
    set_interposed(false);
    set_interposed(serves_malloc(jemalloc));
  } else {
    is_in_time = install_allocator_hooks() && is_first;
  }
  join_runtime();
  // Otherwise sampling is off, and `jeheap run` would see nothing of the program.
  if (secure_getenv(RunSettings::variable) != nullptr) find_jemalloc().write("prof.active", true);
}

}  // namespace

bool tracked_from_the_start() { return is_in_time; }

}  // namespace jeheap::detail

// Each shared library calls this, the entry of gprof's runtime, before its own initialisers. The program's initialisers
// come only after all of theirs, and `.preinit_array` would keep this code from being linked into a library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" JEHEAP_INTERPOSE void __gmon_start__() { jeheap::detail::start_tracking(); }
