#include "testing/marks.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "runtime/backtrace_hook.hpp"
#include "runtime/run_settings.hpp"
#include "runtime/setup_problems.hpp"
#include "testing/stack_aliases.hpp"

// This file is in a static library, so that these definitions land in the test program, where they win. Each is weak,
// to give way to the program's own.
#define JEHEAP_INTERPOSE extern "C" [[gnu::weak, gnu::visibility("default")]]

extern "C" {
[[gnu::weak, gnu::visibility("default")]] const char* malloc_conf = jeheap::detail::leak_check_configuration;
// A strong reference, so that --as-needed keeps jemalloc.
int mallctl(const char*, void*, std::size_t*, void*, std::size_t);
}

namespace jeheap::detail {
namespace {

[[gnu::used, gnu::retain]] const auto needs_jemalloc = &mallctl;

constinit std::atomic<bool> marking = false;
constinit std::atomic<std::uint32_t> epoch = 0;
constinit thread_local ThreadMarks marks;

void mark_stack(void** frames, unsigned* count, unsigned most) {
  Mark mark = marks.planting;
  if (mark != 0) {
    ++marks.planted;
    *count = 0;
    if (marks.planting_frame != 0) frames[(*count)++] = reinterpret_cast<void*>(marks.planting_frame);
  } else {
    if (marks.muted > 0 || !marking.load(std::memory_order_relaxed)) return;
    const std::uint32_t now = epoch.load(std::memory_order_relaxed);
    mark = scope_mark(now);
    *count = std::min(*count, most - 1);
    const bool has_aliases = marks.aliases != nullptr && marks.aliases->epoch() == now;
    if (const std::uint64_t alias = has_aliases ? marks.aliases->find({frames, *count}) : 0) {
      frames[0] = reinterpret_cast<void*>(alias);
      *count = 1;
    }
  }
  frames[(*count)++] = reinterpret_cast<void*>(mark);
}

void unmark_stack(void** frames, unsigned* count, unsigned most) {
  const auto mark = reinterpret_cast<Mark>(*count == 0 ? nullptr : frames[*count - 1]);
  if (mark != scope_mark(epoch_of(mark)) && mark != planted_mark(epoch_of(mark))) return;
  const auto frozen = AliasLease::freeze();
  const std::span<void* const> real = AliasLease::real_stack(epoch_of(mark), {frames, *count - 1});
  *count = std::min(static_cast<unsigned>(real.size()), most);
  std::memmove(frames, real.data(), *count * sizeof *frames);
}

constexpr StackMarker scope_marker{mark_stack, unmark_stack};

// Sampling is normally on only inside scopes, and `jeheap run` would then see nothing else of the program.
[[gnu::constructor(101)]] void sample_throughout_under_run() {
  if (secure_getenv(RunSettings::variable) != nullptr) find_jemalloc().write("prof.active", true);
}

// Calls the definition that ours hides. It keeps no static with a guard, since guards are among what is hidden.
template <auto Hidden, typename... Arguments>
auto call_next(const char* name, Arguments... arguments) {
  static constinit std::atomic<void*> next = nullptr;
  if (next.load(std::memory_order_relaxed) == nullptr) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(Hidden)>(next.load(std::memory_order_relaxed))(arguments...);
}

template <auto Hidden, typename... Arguments>
auto call_muted(const char* name, Arguments... arguments) {
  ++marks.muted;
  const auto result = call_next<Hidden>(name, arguments...);
  --marks.muted;
  return result;
}

}  // namespace

void start_marking(const Jemalloc& jemalloc) {
  require_backtrace_hook(jemalloc, &scope_marker);
  marking = true;
}

void stop_marking() { marking = false; }

std::uint32_t next_epoch() { return ++epoch; }

ThreadMarks& thread_marks() { return marks; }

}  // namespace jeheap::detail

using jeheap::detail::call_muted;
using jeheap::detail::call_next;
using jeheap::detail::marks;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

// What a function-local static allocates when first reached is meant to last.
JEHEAP_INTERPOSE int __cxa_guard_acquire(long long* guard) {
  const int first = call_next<&__cxa_guard_acquire>("__cxa_guard_acquire", guard);
  marks.muted += first != 0 ? 1 : 0;
  return first;
}

JEHEAP_INTERPOSE void __cxa_guard_release(long long* guard) noexcept {
  --marks.muted;
  call_next<&__cxa_guard_release>("__cxa_guard_release", guard);
}

JEHEAP_INTERPOSE void __cxa_guard_abort(long long* guard) noexcept {
  --marks.muted;
  call_next<&__cxa_guard_abort>("__cxa_guard_abort", guard);
}

// These keep state in the C library, and jump straight to a function with no exported name, so no stack shows them.
JEHEAP_INTERPOSE std::tm* localtime(const std::time_t* time) noexcept {
  return call_muted<&localtime>("localtime", time);
}
JEHEAP_INTERPOSE std::tm* gmtime(const std::time_t* time) noexcept { return call_muted<&gmtime>("gmtime", time); }
JEHEAP_INTERPOSE std::tm* localtime_r(const std::time_t* time, std::tm* result) noexcept {
  return call_muted<&localtime_r>("localtime_r", time, result);
}
JEHEAP_INTERPOSE std::tm* gmtime_r(const std::time_t* time, std::tm* result) noexcept {
  return call_muted<&gmtime_r>("gmtime_r", time, result);
}
JEHEAP_INTERPOSE int setenv(const char* name, const char* value, int replace) noexcept {
  return call_muted<&setenv>("setenv", name, value, replace);
}
JEHEAP_INTERPOSE int putenv(char* entry) noexcept { return call_muted<&putenv>("putenv", entry); }

JEHEAP_INTERPOSE char* gettext(const char* text) noexcept { return call_muted<&gettext>("gettext", text); }
JEHEAP_INTERPOSE char* dgettext(const char* domain, const char* text) noexcept {
  return call_muted<&dgettext>("dgettext", domain, text);
}
JEHEAP_INTERPOSE char* dcgettext(const char* domain, const char* text, int kind) noexcept {
  return call_muted<&dcgettext>("dcgettext", domain, text, kind);
}

// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
