// Everything that runs on several threads, for ThreadSanitizer. It runs with a jemalloc that has the prefix je_.

#include <dlfcn.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <jeheap/symbolize.hpp>
#include <thread>

#include "preload/watcher.hpp"
#include "support/builds.hpp"

using namespace test;
using namespace std::chrono_literals;

namespace {

// Catch2's assertions are for one thread, so this returns how many runs gave true.
template <typename Work>
int on_four_threads(Work work) {
  std::atomic<int> good = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread([&] { good += work() ? 1 : 0; });
  }
  return good;
}

[[gnu::noinline]] void* hold(std::size_t bytes) {
  void* volatile const block = reinterpret_cast<void* (*)(std::size_t)>(dlsym(RTLD_DEFAULT, "je_malloc"))(bytes);
  return block;
}

}  // namespace

TEST_CASE("files load on several threads, in order, and a failure ends the call") {
  Words order;
  jeheap::load_each({data_file("real")}, [&](const jeheap::Profile& dump) { order.push_back(dump.metadata().source); },
                    {.threads = 4});
  CHECK(order.size() == files_in(data_file("real")).size());
  CHECK(std::ranges::is_sorted(order));
  CHECK_THROWS_AS(
      jeheap::load_each({data_file("real"), data_file("bad")}, [](const jeheap::Profile&) {}, {.threads = 4}),
      jeheap::Error);
}

TEST_CASE("threads share a profile, a symbolizer and a cache") {
  const TempDir dir;
  const jeheap::Profile dump = jeheap::load(take_dump(dir, {build_holder(dir)}, allocators()[0]));
  jeheap::Symbolizer shared({.cache_dir = dir / "cache", .threads = 4});
  CHECK(on_four_threads([&] {
          const jeheap::Profile own = named(dump.metadata().source, {.cache_dir = dir / "cache", .threads = 2});
          return jeheap::top(shared.symbolize(dump))[0].name == "shop::fill_vector" && jeheap::diff(own, own).empty();
        }) == 4);
}

TEST_CASE("snapshots, the monitor and the handler work side by side") {
  REQUIRE(hold(32 << 20) != nullptr);
  const TempDir dir;
  std::atomic<int> dumps = 0;
  jeheap::Monitor monitor({.directory = dir.path(),
                           .every = 2ms,
                           .signal = SIGUSR2,
                           .peak_step = 1 << 20,
                           .min_gap = 0ms,
                           .poll = 1ms,
                           .keep_files = 3,
                           .on_dump = [&](const fs::path&) { ++dumps; }});
  const jeheap::HttpHandler handler({.max_concurrent = 4});
  const int good_runs = on_four_threads([&] {
    bool good = true;
    for (int i = 0; i < 20 || dumps == 0; ++i) {
      raise(SIGUSR2);
      monitor.dump_now();
      good = good && jeheap::snapshot().total().value >= 32 * mib &&
             handler.handle({.target = "/debug/pprof/heap"}).status == 200;
    }
    return good;
  });
  CHECK(good_runs == 4);
}

TEST_CASE("the guest's watcher serves every thread that asks") {
  using jeheap::detail::Watcher;
  const TempDir dir;
  // With no collector, each dump is taken and then lost.
  const jeheap::detail::WatchedHost host{{.every_ms = 3, .signal = SIGUSR1, .directory = dir.path()},
                                         jeheap::detail::Heaps::find()};
  Watcher watcher(host);
  watcher.start(false);
  const int told_of_loss = on_four_threads([&] {
    for (int i = 0; i < 10; ++i)
      hold(watcher.peak_step()), raise(SIGUSR1), watcher.request_and_wait(Watcher::check_peak);
    const char* const failure = watcher.take_failure();
    return failure != nullptr && contains(failure, "its dumps are lost");
  });
  CHECK(told_of_loss == 1);
  CHECK(watcher.stop());
}
