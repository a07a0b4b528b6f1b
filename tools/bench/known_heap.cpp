// Holds a heap whose true size is known, for calibrating the statistics on real runs.
// Usage: known_heap FILE MIB    one dump, with MIB in `varied`
//        known_heap series      20 dumps of a churning pool, a cache that fills once, and a leak

#include <jemalloc/jemalloc.h>

#include <cstdlib>
#include <string>
#include <vector>

constexpr std::size_t mib = 1 << 20;
using Blocks = std::vector<void*>;

#define SITE(name)                                                                     \
  [[gnu::noinline]] Blocks name(std::size_t bytes, std::size_t size) {                 \
    Blocks blocks = spare_list(bytes / size);                                          \
    for (void*& block : blocks) block = std::malloc(size);                             \
    asm volatile("# " #name : : "r"(blocks.data()) : "memory"); /* no two are alike */ \
    return blocks;                                                                     \
  }

[[gnu::noinline]] Blocks spare_list(std::size_t count) { return Blocks(count); }

#ifdef REBUILT
SITE(moves_the_others)
#endif
SITE(samples_2)
SITE(samples_16)
SITE(samples_64)
SITE(near_interval)
SITE(far_above)
SITE(varied)
SITE(pool)
SITE(cache)
SITE(leak)

int dump(const char* path) {
  return mallctl("prof.dump", nullptr, nullptr, path == nullptr ? nullptr : static_cast<void*>(&path),
                 path == nullptr ? 0 : sizeof path);
}

int main(int argc, char** argv) {
  if (argc == 3) {
    samples_2(mib, 64);
    samples_16(8 * mib, 1024);
    samples_64(32 * mib, 4096);
    near_interval(20 * mib, mib);
    far_above(128 * mib, 16 * mib);
    varied(std::stoul(argv[2]) * mib, 1024);
    return dump(argv[1]);
  }
  std::vector<Blocks> quarters(4);
  for (std::size_t round = 0; round < 20; ++round) {
    for (std::size_t i = 0; i < quarters.size(); ++i) {
      if (round != 0 && i != round % quarters.size()) continue;
      for (void* block : quarters[i]) std::free(block);
      quarters[i] = pool(16 * mib, 4096);
    }
    if (round == 6) cache(64 * mib, 4096);
    leak(mib, 1024);
    if (dump(nullptr) != 0) return 1;
  }
}
