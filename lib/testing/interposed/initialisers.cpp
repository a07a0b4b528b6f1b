// What these functions allocate is meant to last, so it is a leak only if it is lost.

#include <pthread.h>

#include <cstdlib>
#include <ctime>

#include "testing/interposed/interposed.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

template <auto Hidden, typename... Arguments>
auto call_as_lasting(const char* name, Arguments... arguments) {
  const CountWhile lasting(thread_tracking.lasting);
  return next_definition<Hidden>(name)(arguments...);
}

}  // namespace

void link_initialiser_functions() {}

}  // namespace jeheap::detail

using namespace jeheap::detail;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {

// The compiler puts these around the initialiser of a function-local static.
JEHEAP_INTERPOSE int __cxa_guard_acquire(long long* guard) {
  const int first = next_definition<&__cxa_guard_acquire>("__cxa_guard_acquire")(guard);
  thread_tracking.lasting += first != 0 ? 1 : 0;
  return first;
}

JEHEAP_INTERPOSE void __cxa_guard_release(long long* guard) noexcept {
  --thread_tracking.lasting;
  next_definition<&__cxa_guard_release>("__cxa_guard_release")(guard);
}

JEHEAP_INTERPOSE void __cxa_guard_abort(long long* guard) noexcept {
  --thread_tracking.lasting;
  next_definition<&__cxa_guard_abort>("__cxa_guard_abort")(guard);
}

// `std::call_once` comes here too, and by that way so does the whole task of a `std::async` or a `std::packaged_task`.
// Their flags are on the heap, so there it is left to the report, which has the frames' names, to tell which it was.
JEHEAP_INTERPOSE int pthread_once(pthread_once_t* once, void (*initialise)()) {
  int unused = 0;
  const CountWhile lasting(object_table.object_near(reinterpret_cast<Address>(once)) ? unused
                                                                                     : thread_tracking.lasting);
  const int result = next_definition<&pthread_once>("pthread_once")(once, initialise);
  asm volatile("");  // This keeps the frame.
  return result;
}

// This is the one of C11. Its flag has the same layout.
JEHEAP_INTERPOSE void call_once(pthread_once_t* once, void (*initialise)()) { pthread_once(once, initialise); }

// These keep state in the C library, and jump straight to a function with no exported name, so no stack shows them.
JEHEAP_INTERPOSE std::tm* localtime(const std::time_t* time) noexcept {
  return call_as_lasting<&localtime>("localtime", time);
}
JEHEAP_INTERPOSE std::tm* gmtime(const std::time_t* time) noexcept { return call_as_lasting<&gmtime>("gmtime", time); }
JEHEAP_INTERPOSE std::tm* localtime_r(const std::time_t* time, std::tm* result) noexcept {
  return call_as_lasting<&localtime_r>("localtime_r", time, result);
}
JEHEAP_INTERPOSE std::tm* gmtime_r(const std::time_t* time, std::tm* result) noexcept {
  return call_as_lasting<&gmtime_r>("gmtime_r", time, result);
}
JEHEAP_INTERPOSE int setenv(const char* name, const char* value, int replace) noexcept {
  return call_as_lasting<&setenv>("setenv", name, value, replace);
}
JEHEAP_INTERPOSE int putenv(char* entry) noexcept { return call_as_lasting<&putenv>("putenv", entry); }

JEHEAP_INTERPOSE char* gettext(const char* text) noexcept { return call_as_lasting<&gettext>("gettext", text); }
JEHEAP_INTERPOSE char* dgettext(const char* domain, const char* text) noexcept {
  return call_as_lasting<&dgettext>("dgettext", domain, text);
}
JEHEAP_INTERPOSE char* dcgettext(const char* domain, const char* text, int kind) noexcept {
  return call_as_lasting<&dcgettext>("dcgettext", domain, text, kind);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
