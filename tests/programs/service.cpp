// A host for the in-process tests. Its first argument picks what it does; it prints facts for the test to check.

#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <fstream>
#include <iostream>
#include <jeheap/symbolize.hpp>
#include <mutex>
#include <thread>

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t mib = 1 << 20;
void* volatile last_block;

[[gnu::noinline]] void hold(std::size_t bytes) {
  void* (*allocate)(std::size_t) = std::malloc;
  if (void* prefixed = dlsym(RTLD_DEFAULT, "je_malloc")) allocate = reinterpret_cast<decltype(allocate)>(prefixed);
  last_block = std::memset(allocate(bytes), 1, bytes);
}

namespace {

void require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

double held(const jeheap::Profile& profile) {
  for (const auto& row : jeheap::top(jeheap::Symbolizer({.symbols_only = true}).symbolize(profile))) {
    if (row.name == "hold") return row.self.value / mib;
  }
  return 0;
}

double resident_mib() {
  return static_cast<double>(jeheap::snapshot().metadata().memory.value_or(jeheap::MemoryUse{}).rss) / mib;
}

long descriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

void limit_file_size(rlim_t bytes) {
  const rlimit limit = {bytes, RLIM_INFINITY};
  require(setrlimit(RLIMIT_FSIZE, &limit) == 0, "setrlimit");
}

template <typename Condition>
void await(Condition condition, const char* what) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(10ms);
  require(condition(), what);
}

void report_status(const std::string& path) {
  if (path == "limited") limit_file_size(1000);
  const jeheap::Status status = jeheap::status(path);
  std::string thrown;
  try {
    jeheap::dump(path);
  } catch (const jeheap::Error& error) {
    thrown = error.what();
    require(error.code() == status.problem, "the error's code is not the status's");
  }
  require(status ? thrown.empty() : thrown == status.message, "the error's text is not the status's");
  std::cout << (status.problem ? static_cast<int>(*status.problem) : 0) << ' ' << status.message << '\n';
}

void grow(const std::string& path) {
  const jeheap::Profile before = jeheap::snapshot();
  hold(32 * mib);
  const jeheap::Profile growth = jeheap::diff(before, jeheap::snapshot());
  require(growth.total().low > 0, "no growth");
  std::cout << held(growth) << '\n';
  jeheap::dump(path, {.labels = {{"release", "a b\n00400000-00500000 r-xp 0 0:0 1 /lib/x.so"}, {"", ""}}});
}

void switch_sampling(const std::string& /*unused*/) {
  {
    const jeheap::SamplingGuard off(false);
    hold(16 * mib);
  }
  {
    const jeheap::SamplingGuard off(false, jeheap::SamplingScope::thread);
    hold(32 * mib);
    std::thread(hold, 64 * mib).join();
    jeheap::snapshot();  // must not turn this thread's sampling back on
    hold(32 * mib);
  }
  hold(128 * mib);
  require(jeheap::set_sampling(false), "sampling was not put back");
  const jeheap::Profile profile = jeheap::snapshot();
  std::cout << held(profile) << ' ' << profile.warnings().at(0) << '\n';
}

void own_memory(const std::string& /*unused*/) {
  hold(mib);
  const double baseline = jeheap::snapshot().total().value;
  const double before = resident_mib();
  double with_symbolizer = 0;
  {
    jeheap::Symbolizer symbols({.threads = 2});
    std::vector<jeheap::Profile> kept;
    kept.reserve(50);
    for (int i = 0; i < 50; ++i) kept.push_back(symbols.symbolize(jeheap::snapshot()));
    std::cout << jeheap::snapshot().total().value - baseline << ' ';
    with_symbolizer = resident_mib() - before;
  }
  std::cout << with_symbolizer << ' ' << resident_mib() - before << '\n';
}

void replaced_binary(const std::string& self) {
  hold(16 * mib);
  fs::remove(self);
  fs::copy("/bin/true", self);
  std::cout << held(jeheap::snapshot()) << '\n';
}

void unwinder(const std::string& /*unused*/) {
  const auto thrower = [] {
    Dl_info where = {};
    dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &where);
    return std::string(where.dli_fname);
  };
  const std::string before = thrower();
  jeheap::use_libunwind();
  require(thrower() == before && before.find("libgcc_s") != std::string::npos, "the unwinder for exceptions changed");
  bool destroyed = false;
  std::thread([&] {
    const std::shared_ptr<void> guard(nullptr, [&](void*) { destroyed = true; });
    try {
      throw std::runtime_error("caught");
    } catch (const std::runtime_error&) {
      hold(16 * mib);
    }
    pthread_exit(nullptr);
  }).join();
  require(destroyed, "pthread_exit ran no destructor");
  std::cout << held(jeheap::snapshot()) << ' ' << jeheap::status().message << '\n';
}

void stress(const std::string& /*unused*/) {
  std::atomic<bool> stop = false;
  std::atomic<int> snapshots = 0;
  std::vector<std::jthread> threads;
  const auto repeat = [&](auto work) {
    threads.emplace_back([&stop, work] {
      while (!stop) work();
    });
  };
  for (int i = 0; i < 4; ++i) repeat([&] { snapshots += jeheap::snapshot().total().value > 0 ? 1 : 0; });
  repeat([] {
    void* volatile block = std::malloc(70000);
    std::free(block);
  });
  repeat([] {
    try {
      throw std::runtime_error(std::string(50'000, 'x'));
    } catch (const std::runtime_error& error) {
      require(*error.what() == 'x', "a wrong exception");
    }
  });
  repeat([] { dlclose(dlopen("libresolv.so.2", RTLD_NOW)); });
  const std::shared_ptr<void> stopper(nullptr, [&](void*) { stop = true; });
  // jemalloc 5.2 forks without its extents' locks, so there any malloc in the child can hang, also without jeheap.
  const bool child_can_allocate = !jeheap::status().jemalloc_version.starts_with("5.2");
  for (int forks = 0; forks < 100 || snapshots < 1000; ++forks) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(!child_can_allocate || jeheap::snapshot().metadata().pid == getpid() ? 0 : 1);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == 0, "a forked child could not take a snapshot");
  }
}

void many_snapshots(const std::string& /*unused*/) {
  for (int i = 0; i < 500; ++i) jeheap::snapshot();
  const double memory = resident_mib();
  const long open = descriptors();
  for (int i = 0; i < 10'000; ++i) jeheap::snapshot();
  std::cout << resident_mib() - memory << ' ' << descriptors() - open << '\n';
}

// Prints the trigger of each dump, in order.
void monitor_triggers(const std::string& directory) {
  std::atomic<int> dumps = 0;
  const auto expect = [&](int count) { await([&] { return dumps >= count; }, "a trigger did not fire"); };
  jeheap::MonitorOptions options{.directory = directory, .min_gap = 0ms, .poll = 5ms, .keep_files = 0};
  options.on_dump = [&](const fs::path& path) {
    std::cout << jeheap::load(path).metadata().labels.at("trigger") << ' ';
    ++dumps;
    throw std::runtime_error("the monitor must survive this");
  };
  options.signal = SIGUSR2;
  options.peak_step = 64 * mib;
  options.threshold_bytes = static_cast<std::uint64_t>(resident_mib() + 100) * mib;
  {
    const jeheap::Monitor monitor(options);
    raise(SIGUSR2);
    expect(1);
    hold(70 * mib);
    expect(2);
    hold(50 * mib);
    expect(3);
    std::this_thread::sleep_for(100ms);
    const pid_t child = fork();
    if (child == 0) {
      monitor.~Monitor();
      _exit(0);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == 0, "a child could not destroy the monitor");
  }
  require(signal(SIGUSR2, SIG_DFL) == SIG_DFL, "the handler was left behind");
  const jeheap::Monitor by_share({.directory = directory, .threshold_share = 1e-6, .on_dump = options.on_dump});
  expect(4);
}

void monitor_share(const std::string& directory) {
  const jeheap::Monitor monitor({.directory = directory, .threshold_share = 0.9});  // it looks once before it stops
}

void monitor_limits(const std::string& directory) {
  std::atomic<int> dumps = 0;
  std::atomic<int> errors = 0;
  const auto start = std::chrono::steady_clock::now();
  jeheap::Monitor monitor(
      {.directory = directory,
       .every = 1ms,
       .min_gap = 20ms,
       .keep_files = 3,
       .on_dump = [&](const fs::path&) { ++dumps; },
       .on_error =
           [&](const jeheap::Error& error) { errors += error.code() == jeheap::ErrorCode::short_write ? 1 : 0; }});
  await([&] { return dumps >= 8; }, "the timer did not fire");
  require(std::chrono::steady_clock::now() - start >= 7 * 20ms, "dumps came faster than min_gap");
  limit_file_size(1000);
  await([&] { return errors >= 2; }, "a short write was not reported");
  limit_file_size(RLIM_INFINITY);
  const int before = dumps;
  await([&] { return dumps > before; }, "the monitor did not recover");
  jeheap::Monitor by_bytes({.directory = directory, .prefix = "small", .keep_bytes = 1});
  by_bytes.dump_now();
  by_bytes.dump_now();
}

void handler_bounds(const std::string& /*unused*/) {
  std::atomic<int> naming = 0;
  std::atomic<bool> may_finish = false;
  const auto slowly = [&](const jeheap::Profile& profile) {
    ++naming;
    await([&] { return may_finish.load(); }, "the test did not go on");
    return profile;
  };
  const jeheap::HttpHandler closed({.symbolize = slowly, .max_body_bytes = 10, .max_seconds = 1s, .max_concurrent = 1});
  const jeheap::HttpHandler open({.allow_control = true});
  {
    // A delta that is at work leaves room for a plain request, and a plain one does not.
    std::vector<std::jthread> requests;
    for (const char* target : {"/debug/pprof/heap?seconds=1", "/debug/pprof/heap"}) {
      requests.emplace_back([&, target] { require(closed.handle({.target = target}).status == 200, target); });
      await([&] { return naming == std::ssize(requests); }, "a request did not start");
      require(closed.handle({.target = target}).status == 503, "concurrent requests are not bounded");
      std::cout << closed.handle({.target = "/pprof/heap"}).status << ' ';
    }
    may_finish = true;
  }
  for (const jeheap::HttpRequest& request : {jeheap::HttpRequest{"GET", "/admin/pprof/heap"},
                                             {"GET", "/debug/pprof/heap?seconds=2"},
                                             {"GET", "/debug/pprof/heap?seconds=-1"},
                                             {"POST", "/pprof/symbol", "0x1+0x2+0x3"},
                                             {"POST", "/pprof/stop"},
                                             {"PUT", "/pprof/heap"},
                                             {"GET", "/other"}}) {
    std::cout << closed.handle(request).status << ' ';
  }
  std::cout << open.handle({"GET", "/pprof/stop"}).status << ' ' << open.handle({"POST", "/pprof/stop"}).status << ' '
            << jeheap::set_sampling(true) << '\n';
}

void idle(const std::string& /*unused*/) {
  std::cout << "ready\n" << std::flush;
  pause();
}

// Another thread has freed, and so cached, objects from the stack that leaks.
void print_ages(const std::string& /*unused*/) {
  static std::atomic<bool> done;
  std::thread([] {
    std::array<void*, 16> brief = {};
    for (std::size_t i = 0; i < brief.size() + 40; ++i) {
      hold(20'000);
      if (i < brief.size())
        brief[i] = last_block;
      else
        std::this_thread::sleep_for(20ms);
    }
    for (void* const block : brief) std::free(block);
    for (done = true;;) pause();
  }).detach();
  while (!done) std::this_thread::sleep_for(1ms);
  require(!jeheap::top(jeheap::snapshot())[0].ages, "ages that nobody asked for");
  const jeheap::TopRow row = jeheap::top(jeheap::snapshot({.ages = true}))[0];
  std::cout << (row.age_shape == jeheap::AgeShape::even) << ' ' << row.ages.value_or(std::array<double, 10>{1})[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const std::string&)> modes = {
      {"status", report_status},  {"grow", grow},
      {"ages", print_ages},       {"switch", switch_sampling},
      {"own-memory", own_memory}, {"replaced", replaced_binary},
      {"unwinder", unwinder},     {"stress", stress},
      {"many", many_snapshots},   {"triggers", monitor_triggers},
      {"limits", monitor_limits}, {"share", monitor_share},
      {"bounds", handler_bounds}, {"idle", idle}};
  modes.at(argv[1])(argc > 2 ? argv[2] : "");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
