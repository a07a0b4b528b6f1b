#pragma once

#include <cstdint>
#include <jeheap/jeheap.hpp>
#include <random>
#include <string>
#include <vector>

// Samples made-up heaps and prints them as jemalloc 5.3 would.
namespace test {

using Random = std::mt19937_64;
constexpr double default_interval = 524288;

struct Objects {
  double size = 0;
  std::uint64_t count = 0;
};

/// Stack number `n` is `site<n>`, called by `caller<n % 3>`, called by `main`.
struct Stack {
  int site = 0;
  std::vector<Objects> objects;
  int thread = 0;
};
using Heap = std::vector<Stack>;

struct Run {
  std::uint64_t process = 1;  ///< Decides the addresses, as randomisation does.
  double interval = default_interval;
  std::uint64_t build = 0;  ///< Moves the functions within the program.
  bool named = true;
  std::uint64_t sequence = 0;
  bool accumulates = false;  ///< As with prof_accum:true. Three times what is live has then been allocated.
};

Objects bytes_of(double bytes, double size = 1024);
std::string site_name(int site);

/// The objects that the sampler picks.
Heap sample(const Heap& heap, Random& random, double interval = default_interval);
std::string dump_text(const Heap& samples, const Run& run);
jeheap::Profile dump_of(const Heap& samples, const Run& run);

/// A fresh process holding the heap.
jeheap::Profile simulate(const Heap& heap, Random& random, Run run = {});
Heap random_heap(Random& random);

}  // namespace test
