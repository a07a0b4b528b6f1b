// Allocates along random paths through frames of every shape, and compares each stack that the tracker took with
// libgcc's. It prints how many it compared.

#include <alloca.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>

#include "testing/tracking/object_table.hpp"

using namespace jeheap::detail;

namespace {

thread_local std::minstd_rand dice;
std::atomic<int> compared = 0;

[[gnu::noinline]] void compare() {
  void* const object = std::malloc(24);
  std::array<void*, 128> expected = {};
  const auto count = static_cast<std::size_t>(backtrace(expected.data(), expected.size()));
  const std::vector<std::uint64_t> taken =
      addresses_of(StackRef{object_table.slot_at(reinterpret_cast<Address>(object)).read().stack});
  std::free(object);
  // The first address is that of another call in this function.
  const auto is_same = [](std::uint64_t one, void* other) { return one == reinterpret_cast<std::uint64_t>(other); };
  if (taken.size() != count || !std::equal(taken.begin() + 1, taken.end(), expected.begin() + 1, is_same)) std::abort();
  ++compared;
}

void wander(int depth);
void keep_frame(void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

[[gnu::noinline]] void plain(int depth) { wander(depth), keep_frame(nullptr); }
[[gnu::noinline]] void same_size(int depth) { wander(depth), keep_frame(&dice); }
[[gnu::noinline]] void varying(int depth) {
  void* const room = alloca(16 * (dice() % 8 + 1));
  wander(depth), keep_frame(room);
}
[[gnu::noinline]] void realigned(int depth) {
  alignas(64) std::array<char, 64> room;
  wander(depth), keep_frame(room.data());
}
[[gnu::noinline]] void deep(int levels) { levels == 0 ? compare() : deep(levels - 1), keep_frame(nullptr); }

[[gnu::noinline]] void wander(int depth) {
  constexpr std::array ways = {plain, same_size, varying, realigned};
  for (int turn = 0; turn < 2; ++turn) {
    if (dice() % 2 == 0) compare();
    if (depth > 0) ways[dice() % ways.size()](depth - 1);
  }
  if (dice() % 2000 == 0) deep(static_cast<int>(dice() % 2000));
  if (dice() % 500 == 0) std::raise(SIGUSR1);
}

}  // namespace

int main() {
  std::signal(SIGUSR1,
              [](int /*number*/) { compare(); });  // NOLINT(bugprone-signal-handler): it is raised outside malloc
  // The second pair of threads is given the stacks of the first.
  for (unsigned seed = 1; seed <= 2; ++seed) {
    const std::jthread one([seed] { dice.seed(seed), wander(11); });
    const std::jthread other([seed] { dice.seed(seed + 10), wander(11); });
  }
  wander(12);
  std::printf("%d\n", compared.load());
}
