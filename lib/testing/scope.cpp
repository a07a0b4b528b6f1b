#include "testing/scope.hpp"

#include <cstdlib>
#include <new>

#include "base/fail.hpp"
#include "runtime/setup_problems.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view cannot_see = "the leak check cannot see allocations: ";

// The call goes through a volatile pointer, since a compiler takes it that these functions touch no other variable.
bool is_tracked(void* (*allocate)(std::size_t), void (*release)(void*)) {
  void* (*volatile const opaque)(std::size_t) = allocate;
  void* const planted = opaque(1);
  const bool is_seen = static_cast<bool>(object_table.object_near(reinterpret_cast<Address>(planted)));
  release(planted);
  return is_seen;
}

Epoch begin_tracked_time() {
  if (!is_tracked(std::malloc, std::free)) {
    if (!serves_malloc(find_jemalloc()))
      fail(ErrorCode::not_serving_malloc, "{}{}", cannot_see, explain_setup(ErrorCode::not_serving_malloc, ""));
    fail(ErrorCode::blind,
         "{}a planted one was not recorded. Link the shared jemalloc, and define no malloc in the tests.", cannot_see);
  }
  if (!is_tracked(::operator new, ::operator delete))
    fail(ErrorCode::blind, "{}the program's own operator new does not use malloc. Leave it out of the tests.",
         cannot_see);
  return ++current_epoch;
}

}  // namespace

// Tests may run from a static's initialiser, and what surrounds a scope must not hide what is inside it.
Scope::Scope(const LeakCheckOptions& options)
    : start_(begin_tracked_time()),
      lasting_before_(std::exchange(thread_tracking.lasting, 0)),
      ignored_before_(std::exchange(thread_tracking.ignored, 0)) {
  if (options.count_freed || options.budget.peak_bytes != Budget().peak_bytes) trace_.emplace();
  ++open_scopes;
}

Scope::~Scope() {
  --open_scopes;
  thread_tracking.lasting += lasting_before_;
  thread_tracking.ignored += ignored_before_;
}

}  // namespace jeheap::detail
