// Usage: capture_cost snapshot    CPU seconds of a bare prof.dump and of snapshot(), at 100,000 stacks
//        capture_cost monitor     an idle monitor's CPU seconds, and those of the work beside it
//        capture_cost throughput  work done in a second without and with an idle monitor, on one core
//        capture_cost labels      the same without and with a label, and the nanoseconds that a scope takes

#include <jemalloc/jemalloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sys/wait.h>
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

jeheap::MonitorOptions idle() { return {.signal = SIGUSR2, .peak_step = 1U << 30U, .threshold_share = 0.99}; }

// Returns the batches done in each second.
double serve(double duration) {
  const double start = seconds(CLOCK_MONOTONIC);
  double batches = 0;
  for (; seconds(CLOCK_MONOTONIC) < start + duration; ++batches) {
    for (std::size_t i = 0; i < 10'000; ++i) {
      kept = std::malloc(16 + i % 1000);
      std::free(kept);
    }
  }
  return batches / (seconds(CLOCK_MONOTONIC) - start);
}

void monitor_cost() {
  const jeheap::Monitor monitor(idle());
  const double others = seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
  const double work = time_of([] { serve(5); });
  std::cout << work << ' ' << seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID) - others << '\n';
}

// On one core, so that the monitor's time is the service's loss. A shared machine's speed drifts by far more than 1%,
// so this takes the median of many short pairs. Each spell with a monitor holds exactly one of its polls.
void throughput_cost() {
  cpu_set_t one = {};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0) std::abort();
  std::vector<std::pair<double, double>> pairs(151);
  for (auto& [without, with] : pairs) {
    without = serve(0.1);
    const jeheap::Monitor monitor(idle());
    serve(0.05);
    with = serve(0.1);
  }
  std::ranges::sort(pairs, {}, [](const auto& pair) { return pair.second / pair.first; });
  std::cout << pairs[pairs.size() / 2].first << ' ' << pairs[pairs.size() / 2].second << '\n';
}

// The first label installs a hook for good, so the work without one is done by a process that never has any.
void label_cost() {
  cpu_set_t one = {};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0) std::abort();
  auto* const rates =
      static_cast<double*>(mmap(nullptr, 2 * sizeof(double), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::vector<std::pair<double, double>> pairs(101);
  for (auto& pair : pairs) {
    for (const int side : {0, 1}) {
      if (fork() == 0) {
        if (side == 1) jeheap::Labels().with("tenant", "acme").apply();
        serve(0.01);
        rates[side] = serve(0.05);
        _exit(0);
      }
      wait(nullptr);
    }
    pair = {rates[0], rates[1]};
  }
  std::ranges::sort(pairs, {}, [](const auto& pair) { return pair.second / pair.first; });

  constexpr std::size_t scopes = 1'000'000;
  std::vector<std::string> tenants(100);
  for (std::size_t i = 0; i < tenants.size(); ++i) tenants[i] = "customer-" + std::to_string(i);
  const jeheap::Label outer("kind", "search");
  double least = 1e9;
  for (int round = 0; round < 8; ++round) {
    least = std::min(least, time_of([&] {
                       for (std::size_t i = 0; i < scopes; ++i)
                         const jeheap::Label label("tenant", tenants[i % tenants.size()]);
                     }));
  }
  std::cout << pairs[pairs.size() / 2].first << ' ' << pairs[pairs.size() / 2].second << ' ' << least / scopes * 1e9
            << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argc > 1 ? argv[1] : "";
  (mode == "snapshot"  ? snapshot_cost
   : mode == "monitor" ? monitor_cost
   : mode == "labels"  ? label_cost
                       : throughput_cost)();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
