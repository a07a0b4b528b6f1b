// A process for jeheap to read from outside. It links nothing of ours. Its first argument picks what it does, and it
// prints `ready` when it can be read.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <string>
#include <thread>
#include <vector>

#ifdef PREFIXED
#define mallctl je_mallctl
#define allocate je_malloc
extern "C" void* je_malloc(std::size_t);
#else
#define allocate malloc
#endif
extern "C" [[gnu::weak]] int mallctl(const char*, void*, std::size_t*, void*, std::size_t);

using namespace std::chrono_literals;

constexpr std::size_t mib = 1 << 20;
void* volatile kept;

[[gnu::noinline]] void hold(std::size_t bytes) { kept = std::memset(allocate(bytes), 1, bytes); }
[[gnu::noinline]] void load_at_start() { kept = allocate(8 * mib); }
[[gnu::noinline]] void leak() { kept = allocate(2 * mib); }
[[gnu::noinline]] void* fill_cache() { return std::malloc(4 * mib); }

// Each bit of the number picks one of two callers, so each number has a stack of its own.
template <int>
[[gnu::noinline]] void* branch(unsigned number, int depth, std::size_t bytes) {
  if (depth == 0) return std::malloc(bytes);
  void* volatile result = (number % 2 == 0 ? branch<0> : branch<1>)(number / 2, depth - 1, bytes);
  return result;
}

namespace {

std::vector<std::string> arguments;

template <typename Value>
void set(const char* name, Value value) {
  if (mallctl(name, nullptr, nullptr, static_cast<void*>(&value), sizeof value) != 0) std::exit(9);
}

// It allocates nothing, so the heap stays as it is.
[[noreturn]] void wait_to_be_read() {
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) std::exit(9);
  for (;;) pause();
}

// Threads that have ended, have names or still hold freed objects in their caches; and then jemalloc's own dump.
void dump_and_wait() {
  hold(mib);
  if (arguments.size() > 1) set("prof.reset", std::size_t{13});
  const auto work = [](unsigned seed) {
    for (unsigned i = 0; i < 300; ++i) {
      void* const block = branch<0>(seed + i % 37, 7, 24 + i * i % 40'000);
      if (i % 3 == 0) std::free(block);
    }
    hold(3 * mib + 4096);
  };
  std::thread(work, 1).join();
  static std::atomic<bool> done;
  std::thread([&] {
    set("thread.prof.name", "the worker");
    work(50);
    for (done = true;;) pause();
  }).detach();
  while (!done) usleep(1000);
  work(2);
  set("prof.dump", arguments.at(0).c_str());
  wait_to_be_read();
}

void print_statistics() {
  for (unsigned i = 0; i < 400'000; ++i) {
    void* const block = std::memset(std::malloc(16 + i % 300), 1, 16);
    if (i % 2 == 0)
      kept = block;
    else
      std::free(block);
  }
  hold(40 * mib);
  set("epoch", std::uint64_t{1});
  for (const char* name : {"stats.allocated", "stats.active", "stats.resident"}) {
    std::size_t value = 0;
    std::size_t size = sizeof value;
    mallctl(name, &value, &size, nullptr, 0);
    std::printf("%zu ", value);
  }
  std::fflush(stdout);
  wait_to_be_read();
}

void age(int steps) {
  for (int i = 0; i < 4; ++i) load_at_start();
  std::deque<void*> cache;
  for (int i = 0; i < steps; ++i) {
    std::this_thread::sleep_for(30ms);
    leak();
    cache.push_back(fill_cache());
    if (cache.size() > 5) std::free(cache.front()), cache.pop_front();
    if (i == 60) std::puts("ready"), std::fflush(stdout);
  }
}

// Four threads make and destroy stacks' records as fast as they can, while 512 stacks each hold 1,280 bytes throughout.
// It counts real-time signals, which are queued, and ends on SIGTERM.
void churn() {
  static std::atomic<bool> stop;
  static std::atomic<int> signals;
  std::signal(SIGTERM, [](int) { stop = true; });
  std::signal(SIGRTMIN, [](int) { ++signals; });
  std::atomic<bool> intact = true;
  std::atomic<int> started = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (unsigned thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      std::array<unsigned*, 150> blocks = {};
      for (unsigned i = 0; i < 128; ++i) kept = branch<1>(thread * 128 + i, 9, 1280);
      ++started;
      for (unsigned i = 0; !stop; ++i) {
        unsigned*& block = blocks[i % blocks.size()];
        if (block != nullptr && *block != i - blocks.size()) intact = false;
        std::free(block);
        *(block = static_cast<unsigned*>(branch<0>(i * 7 + thread, 12, 128))) = i;
        if (i % 5000 == 0) std::thread([] { std::free(branch<0>(0, 12, 128)); }).join();
      }
    });
  }
  while (started < 4) usleep(1000);
  std::puts("ready");
  std::fflush(stdout);
  threads.clear();
  std::printf("%s, %d signals\n", intact ? "intact" : "damaged", signals.load());
}

// The arguments are how many stacks there are, and how many MiB the heap has besides.
void fill() {
  for (unsigned i = 0; i < std::stoul(arguments.at(0)); ++i) kept = branch<0>(i, 17, 32);
  set("prof.active", arguments.size() > 2);
  for (std::size_t i = 0; i < std::stoul(arguments.at(1)) * mib / 256; ++i) kept = std::memset(std::malloc(256), 1, 8);
  set("prof.active", true);
  const auto start = std::chrono::steady_clock::now();
  set("prof.dump", "/dev/null");
  std::printf("%f ", std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  std::fflush(stdout);
  wait_to_be_read();
}

void leave_main_thread() {
  std::thread([] { usleep(50'000), hold(32 * mib), wait_to_be_read(); }).detach();
  pthread_exit(nullptr);
}

// The parent of a vfork sleeps where nothing can stop it, until its child ends.
void stay_in_kernel() {
  hold(32 * mib);
  std::thread([] {
    if (vfork() == 0) usleep(1'500'000), _exit(0);  // NOLINT(bugprone-unsafe-functions)
    std::puts("ran on");
    std::fflush(stdout);
  }).detach();
  usleep(50'000);
  wait_to_be_read();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> modes = {
      {"hold", [] { hold(32 * mib), wait_to_be_read(); }},
      {"switch-off", [] { hold(32 * mib), set("prof.active", false), wait_to_be_read(); }},
      {"dump", dump_and_wait},
      {"statistics", print_statistics},
      {"age", [] { age(2000); }},
      {"churn", churn},
      {"fill", fill},
      {"leave-main", leave_main_thread},
      {"in-kernel", stay_in_kernel}};
  const auto mode = modes.find(argc > 1 ? argv[1] : "");
  if (mode == modes.end()) return 2;
  arguments.assign(argv + 2, argv + argc);
  mode->second();
}
