#include "support/simulation.hpp"

#include <fmt/format.h>

#include <cmath>

namespace test {
namespace {

double probability(double size, double interval) { return 1 - std::exp(-size / interval); }

struct Weighted {
  double eighths = 0;
  double bytes = 0;

  void add(const std::vector<Objects>& samples, double interval) {
    for (const auto& [size, count] : samples) {
      eighths += static_cast<double>(count) * std::round(8 / probability(size, interval));
      bytes += static_cast<double>(count) * std::round(size / probability(size, interval));
    }
  }

  // The stand-in counts that jemalloc prints, from which a reader's scaling gives the weighted sums.
  [[nodiscard]] std::string print(const Run& run) const {
    if (bytes == 0) return "0: 0 [0: 0]";
    const double chance = probability(bytes / (eighths / 8), run.interval);
    const auto pair = [&](double times) {
      return fmt::format("{:.0f}: {:.0f}", times * eighths / 8 * chance, times * bytes * chance);
    };
    return fmt::format("{} [{}]", pair(1), pair(run.accumulates ? 3 : 0));
  }
};

}  // namespace

Objects bytes_of(double bytes, double size) { return {size, static_cast<std::uint64_t>(std::llround(bytes / size))}; }

std::string site_name(int site) { return fmt::format("site{}", site); }

Heap sample(const Heap& heap, Random& random, double interval) {
  Heap samples = heap;
  for (Stack& stack : samples) {
    for (Objects& objects : stack.objects) {
      objects.count =
          std::binomial_distribution<std::uint64_t>(objects.count, probability(objects.size, interval))(random);
    }
  }
  return samples;
}

std::string dump_text(const Heap& samples, const Run& run) {
  const std::uint64_t base = 0x550000000000 + (run.process % 0x100000) * 0x100000;
  const std::uint64_t code = base + 0x1000 + run.build * 6;
  std::string symbols = fmt::format("--- symbol\nbinary=/opt/server\n{:#x} main\n", code + 0x10);
  std::string stacks;
  Weighted total;
  for (const Stack& stack : samples) {
    Weighted one;
    one.add(stack.objects, run.interval);
    total.add(stack.objects, run.interval);
    if (one.bytes == 0) continue;
    const std::uint64_t site = code + 0x100 + 0x10 * static_cast<std::uint64_t>(stack.site);
    const std::uint64_t caller = code + 0x20 + 0x10 * static_cast<std::uint64_t>(stack.site % 3);
    symbols += fmt::format("{:#x} {}\n{:#x} caller{}\n", site, site_name(stack.site), caller, stack.site % 3);
    stacks += fmt::format("@ {:#x} {:#x} {:#x}\n  t*: {}\n  t{}: {}\n", site, caller, code + 0x10, one.print(run),
                          stack.thread, one.print(run));
  }
  const std::uint64_t stack_end = 0x7ffd01000000 + (run.process % 0x1000) * 0x1000;
  return fmt::format(
      "{}heap_v2/{:.0f}\n  t*: {}\n{}\nMAPPED_LIBRARIES:\n{:x}-{:x} r-xp 00001000 08:01 {} /opt/server\n{:x}-{:x} rw-p "
      "00000000 00:00 0 [stack]\n",
      run.named ? symbols + "---\n--- heap\n" : "", run.interval, total.print(run), stacks, base + 0x1000,
      base + 0x20000, 100 + run.build, stack_end - 0x21000, stack_end);
}

jeheap::Profile dump_of(const Heap& samples, const Run& run) {
  return jeheap::parse(dump_text(samples, run),
                       fmt::format("v1.2.{}.{}.m{}.heap", run.process, run.sequence, run.sequence));
}

jeheap::Profile simulate(const Heap& heap, Random& random, Run run) {
  run.process = random() >> 40U;
  return dump_of(sample(heap, random, run.interval), run);
}

Heap random_heap(Random& random) {
  Heap heap;
  for (int site = 0; site < 30; ++site) {
    const Objects objects =
        bytes_of(static_cast<double>(random() % (1U << 25U)), std::ldexp(8, static_cast<int>(random() % 20)));
    if (random() % 4 != 0)
      heap.push_back({site, {objects, {64, random() % 2 * 20000}}, static_cast<int>(random() % 3)});
  }
  return heap;
}

}  // namespace test
