// Usage: leak_cost outside|inside COUNT [SIZE]    nanoseconds for a malloc and a free, 20 frames deep
//        leak_cost empty COUNT                    nanoseconds for a clean check
// Built without WITH_JEHEAP, it is the same loop for LeakSanitizer, valgrind and `jeheap run`.

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>

#ifdef WITH_JEHEAP
#include <jeheap/leak_check.hpp>
#endif

namespace {

void* volatile kept;
std::size_t object_size = 64;

[[gnu::noinline]] void churn(long count, int depth) {
  if (depth > 0) churn(count, depth - 1);
  for (long i = 0; depth == 0 && i < count; ++i) {
    kept = std::malloc(object_size);
    std::free(kept);
  }
  asm volatile("");
}

bool run([[maybe_unused]] const std::string& mode, long count) {
#ifdef WITH_JEHEAP
  if (mode == "inside") return jeheap::check_leaks([&] { churn(count, 15); }).clean();
  for (long i = 0; mode == "empty" && i < count; ++i) {
    if (!jeheap::check_leaks([] {}).clean()) return false;
  }
#endif
  churn(count, 15);
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  if (argc > 3) object_size = std::stoul(argv[3]);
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
