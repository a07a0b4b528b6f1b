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

// No lock guards this, not even a static's: a child forked while another thread held it would hang.
enum class Search : std::uint8_t { empty, writing, ready };
constinit std::atomic<Search> search_state = Search::empty;
constinit Jemalloc chosen_jemalloc;

Jemalloc with_prefix(std::size_t index) {
  constexpr std::array symbols = {"mallctl", "je_mallctl", "_rjem_mallctl"};
  const std::array<Jemalloc::Mallctl, 3> linked = {mallctl, je_mallctl, _rjem_mallctl};
  Jemalloc found{linked[index], jemalloc_prefixes[index]};
  if (found.mallctl == nullptr) {
    found.mallctl = reinterpret_cast<Jemalloc::Mallctl>(dlsym(RTLD_DEFAULT, symbols[index]));
    if (found.mallctl == nullptr) dlerror();  // The host would otherwise take the failure for its own.
  }
  found.profiling = found.read<bool>("opt.prof").value_or(false);
  return found;
}

}  // namespace

std::array<Jemalloc, 3> find_every_jemalloc() { return {with_prefix(0), with_prefix(1), with_prefix(2)}; }

void choose_jemalloc(const Jemalloc& jemalloc) {
  chosen_jemalloc = jemalloc;
  search_state.store(Search::ready, std::memory_order_release);
}

Jemalloc find_jemalloc() {
  if (search_state.load(std::memory_order_acquire) == Search::ready) return chosen_jemalloc;
  Jemalloc found;
  for (std::size_t i = 0; i < jemalloc_prefixes.size() && !found.profiling; ++i) {
    if (const Jemalloc next = with_prefix(i); found.mallctl == nullptr || next.profiling) found = next;
  }
  Search expected = Search::empty;
  if (found.mallctl != nullptr && search_state.compare_exchange_strong(expected, Search::writing))
    choose_jemalloc(found);
  return found;
}

}  // namespace jeheap::detail
