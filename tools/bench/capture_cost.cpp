// Usage: capture_cost snapshot    CPU seconds of a bare prof.dump and of snapshot(), at 100,000 stacks
//        capture_cost monitor     an idle monitor's CPU seconds, and those of the work beside it

#include <jemalloc/jemalloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <jeheap/jeheap.hpp>

namespace {

void* volatile kept;

double seconds(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

template <typename Work>
double time_of(Work work) {
  const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  work();
  return seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

// Each bit of `path` picks one of two calls, so each path has its own stack.
[[gnu::noinline]] void descend(unsigned path, int depth) {
  if (depth == 0) {
    kept = std::malloc(16);
  } else if ((path & 1U) != 0) {
    descend(path >> 1U, depth - 1);
    asm volatile("# one");
  } else {
    descend(path >> 1U, depth - 1);
    asm volatile("# other");
  }
}

void snapshot_cost() {
  for (unsigned path = 0; path < 100'000; ++path) descend(path, 17);
  const auto bare_dump = [] {
    const int file = memfd_create("bare", 0);
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    const char* name = path.c_str();
    if (mallctl("prof.dump", nullptr, nullptr, static_cast<void*>(&name), sizeof name) != 0) std::abort();
    close(file);
  };
  // In turns, so that a busy spell on the machine falls on both.
  double bare = 1e9;
  double ours = 1e9;
  for (int round = 0; round < 8; ++round) {
    bare = std::min(bare, time_of(bare_dump));
    ours = std::min(ours, time_of([] { jeheap::snapshot(); }));
  }
  std::cout << bare << ' ' << ours << '\n';
}

// Run-to-run noise in throughput is above 1%, so this counts the monitor's own time instead.
void monitor_cost() {
  const jeheap::Monitor monitor({.directory = ".", .signal = SIGUSR2, .peak_step = 1U << 30U, .threshold_share = 0.99});
  const double others = seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
  const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  while (seconds(CLOCK_THREAD_CPUTIME_ID) < start + 5) {
    for (std::size_t i = 0; i < 100'000; ++i) {
      kept = std::malloc(16 + i % 1000);
      std::free(kept);
    }
  }
  const double work = seconds(CLOCK_THREAD_CPUTIME_ID);
  std::cout << work - start << ' ' << seconds(CLOCK_PROCESS_CPUTIME_ID) - work - others << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 1 && std::string(argv[1]) == "snapshot")
    snapshot_cost();
  else
    monitor_cost();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
