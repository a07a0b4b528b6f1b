// Allocates through pseudo-random paths among 2,000 functions, so that nearly every object has a stack of its own.
// Usage: maze OBJECTS DUMPS [SEED]. A tenth of the objects are replaced between dumps.

#include <jemalloc/jemalloc.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace {

using Step = void* (*)(std::uint64_t, std::uint64_t);
constexpr std::size_t step_count = 2000;
std::array<Step, step_count> steps;
volatile std::size_t last_step;  // written after each call, so that none is a tail call

inline __attribute__((always_inline)) void* take_step(std::size_t index, std::uint64_t path, std::uint64_t depth) {
  void* object = depth == 0 ? std::malloc(16 + (path & 1008U))
                            : steps[(index * 7 + 1 + (path & 3U) * 131) % step_count](std::rotr(path, 2), depth - 1);
  last_step = index;
  return object;
}

}  // namespace

// Templates would all have one short name, so the preprocessor spells the functions out.
// clang-format off
#define TEN(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) F(n##8) F(n##9)
#define HUNDRED(F, n) TEN(F, n##0) TEN(F, n##1) TEN(F, n##2) TEN(F, n##3) TEN(F, n##4) \
                      TEN(F, n##5) TEN(F, n##6) TEN(F, n##7) TEN(F, n##8) TEN(F, n##9)
#define THOUSAND(F, n) HUNDRED(F, n##0) HUNDRED(F, n##1) HUNDRED(F, n##2) HUNDRED(F, n##3) HUNDRED(F, n##4) \
                       HUNDRED(F, n##5) HUNDRED(F, n##6) HUNDRED(F, n##7) HUNDRED(F, n##8) HUNDRED(F, n##9)
// NOLINTNEXTLINE(bugprone-macro-parentheses): a definition, not an expression
#define DEFINE(n) void* step##n(std::uint64_t path, std::uint64_t depth) { return take_step((n) - 1000, path, depth); }
#define LIST(n) maze::step##n,

namespace maze { THOUSAND(DEFINE, 1) THOUSAND(DEFINE, 2) }
// clang-format on

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) return 2;
  steps = {THOUSAND(LIST, 1) THOUSAND(LIST, 2)};
  std::vector<void*> objects(std::stoul(argv[1]));
  std::mt19937_64 random(argc == 4 ? std::stoul(argv[3]) : 1);
  for (std::size_t dump = 0; dump < std::stoul(argv[2]); ++dump) {
    for (std::size_t i = dump % 10; i < objects.size(); i += dump == 0 ? 1 : 10) {
      std::free(objects[i]);
      const std::uint64_t path = random();
      objects[i] = steps[path >> 60U](path, 12 + (path >> 40U) % 17);
    }
    if (mallctl("prof.dump", nullptr, nullptr, nullptr, 0) != 0) return 1;
  }
}
