// Starts the runtime's users in the order of its first argument: m is a monitor, u is use_libunwind, and c a leak
// check. With all of them going, it leaks, takes dumps into the directory that it is given, and prints what the check
// found.

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <jeheap/leak_check.hpp>
#include <thread>

void* volatile kept;

[[gnu::noinline]] void leak_once() { kept = std::malloc(4 << 20); }

[[gnu::noinline]] void leak_often() {
  for (int i = 0; i < 1000; ++i) kept = std::malloc(1024);
}

[[gnu::noinline]] void keep_on_purpose() { kept = std::malloc(2 << 20); }
[[gnu::noinline]] void hold_afterwards() { kept = std::malloc(8 << 20); }

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  std::atomic<int> dumps = 0;
  std::optional<jeheap::Monitor> monitor;
  std::optional<jeheap::LeakCheck> check;
  jeheap::MonitorOptions options{.directory = argv[2], .signal = SIGUSR2, .on_dump = [&](const auto&) { ++dumps; }};
  for (const char step : std::string_view(argv[1])) {
    if (step == 'm') monitor.emplace(std::exchange(options, {}));
    if (step == 'u') jeheap::use_libunwind();
    if (step == 'c') check.emplace();
  }
  if (!monitor || !check) return 2;
  leak_once();
  leak_often();
  {
    const jeheap::IgnoreLeaks ignore;
    keep_on_purpose();
  }
  std::raise(SIGUSR2);
  for (int i = 0; i < 3000 && dumps == 0; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  const jeheap::LeakReport report = check->finish();
  std::cout << report.objects() << ' ' << report.bytes() << '\n';
  hold_afterwards();
  monitor->dump_now();
  monitor.reset();
  // Under `run` the signal is still watched, and otherwise this would be the end.
  if (std::getenv("JEHEAP_RUN") != nullptr) std::raise(SIGUSR2);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
