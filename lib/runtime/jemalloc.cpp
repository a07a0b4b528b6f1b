#include "runtime/jemalloc.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdint>

// Weak references find a jemalloc that is linked statically beside this code, where dlsym sees nothing.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] int mallctl(const char*, void*, std::size_t*, void*, std::size_t);
[[gnu::weak, gnu::visibility("default")]] int je_mallctl(const char*, void*, std::size_t*, void*, std::size_t);
// NOLINTNEXTLINE(bugprone-reserved-identifier): the name that Rust's jemalloc crates give it
[[gnu::weak, gnu::visibility("default")]] int _rjem_mallctl(const char*, void*, std::size_t*, void*, std::size_t);
}

namespace jeheap::detail {
namespace {

constexpr std::array<std::string_view, 3> prefixes = {"", "je_", "_rjem_"};
constexpr std::array<const char*, 3> symbols = {"mallctl", "je_mallctl", "_rjem_mallctl"};

Jemalloc search() {
  const std::array<Jemalloc::Mallctl, 3> linked = {mallctl, je_mallctl, _rjem_mallctl};
  Jemalloc best;
  for (std::size_t i = 0; i < linked.size() && !best.profiling; ++i) {
    Jemalloc found{linked[i], prefixes[i]};
    if (found.mallctl == nullptr) found.mallctl = reinterpret_cast<Jemalloc::Mallctl>(dlsym(RTLD_DEFAULT, symbols[i]));
    found.profiling = found.read<bool>("opt.prof").value_or(false);
    if (best.mallctl == nullptr || found.profiling) best = found;
  }
  return best;
}

}  // namespace

Jemalloc find_jemalloc() {
  // No lock, not even a static's guard: a child forked while another thread held it would hang.
  enum class State : std::uint8_t { empty, writing, ready };
  static constinit std::atomic<State> state = State::empty;
  static constinit Jemalloc known;
  if (state.load(std::memory_order_acquire) == State::ready) return known;
  const Jemalloc found = search();
  if (State expected = State::empty;
      found.mallctl != nullptr && state.compare_exchange_strong(expected, State::writing)) {
    known = found;
    state.store(State::ready, std::memory_order_release);
  }
  return found;
}

}  // namespace jeheap::detail
