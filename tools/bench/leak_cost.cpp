// Usage: leak_cost outside|inside|stacks|threads COUNT    nanoseconds for a malloc and a free, 20 frames deep
//        leak_cost live|lost COUNT                        nanoseconds for a clean check
//        leak_cost list COUNT                             holds a list of that many nodes to the end of a scope
// Built without WITH_JEHEAP, it is the same work for LeakSanitizer, or for jemalloc alone.

#include <chrono>
#include <cstdlib>
#include <forward_list>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#ifdef WITH_JEHEAP
#include <jeheap/leak_check.hpp>
#endif

namespace {

std::forward_list<long> nodes;

void allocate_and_free() {
  void* const memory = std::malloc(64);
  asm volatile("" : : "r"(memory) : "memory");
  std::free(memory);
}

// Each bit of the path chooses one of two calls, and so gives another stack.
[[gnu::noinline]] void descend(int depth, unsigned path) {
  if (depth == 0) return allocate_and_free();
  if (path % 2 == 0) {
    descend(depth - 1, path / 2);
    asm volatile("# even");
  } else {
    descend(depth - 1, path / 2);
    asm volatile("# odd");
  }
}

[[gnu::noinline]] void churn(long count, int depth, bool many_stacks) {
  if (depth > 0) churn(count, depth - 1, many_stacks);
  unsigned random = 1;
  for (long i = 0; depth == 0 && i < count; ++i) {
    random = random * 1664525 + 1013904223;
    many_stacks ? descend(12, random >> 20U) : allocate_and_free();
  }
  asm volatile("");
}

void work(const std::string& mode, long count) {
  if (mode == "list") return nodes.resize(static_cast<std::size_t>(count));
  if (mode != "threads") return churn(count, mode == "stacks" ? 2 : 15, mode == "stacks");
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(churn, count / 4, 15, false);
  for (std::thread& thread : threads) thread.join();
}

bool run(const std::string& mode, long count) {
#ifdef WITH_JEHEAP
  const bool is_empty = mode == "live" || mode == "lost";
  for (long i = 0; is_empty && i < count; ++i) {
    if (!jeheap::check_leaks([] {}, {.only_lost = mode == "lost"}).clean()) return false;
  }
  if (mode != "outside")
    return is_empty || jeheap::check_leaks([&] { work(mode, count); }, {.only_lost = true}).clean();
#endif
  work(mode, count);
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const long count = std::stol(argv[2]);
  double best = 1e18;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    if (!run(argv[1], count)) return 1;
    best = std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  std::cout << best / static_cast<double>(count) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
