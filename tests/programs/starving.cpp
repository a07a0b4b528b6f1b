// A service that runs out of memory. Its first argument picks how, and the second names a folder for its dumps.

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <iostream>
#include <jeheap/jeheap.hpp>
#include <thread>

using namespace std::chrono_literals;

constexpr std::size_t mib = 1 << 20;
void* volatile last_block;

[[gnu::noinline]] void hoard(std::size_t bytes) { last_block = std::memset(::operator new(bytes), 1, bytes); }

namespace {

void limit_address_space() {
  const rlimit limit = {512 * mib, 512 * mib};
  if (setrlimit(RLIMIT_AS, &limit) != 0) std::abort();
}

template <typename Condition>
void await(Condition condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(10ms);
}

void dump_from_new_handler(const std::string& folder) {
  static const std::filesystem::path path = folder + "/last.heap";
  limit_address_space();
  std::set_new_handler([] {
    // Nothing at all is left once the smallest objects have run out too.
    for (std::size_t size = 16384; size >= 8; size -= 8) {
      while (void* const block = std::malloc(size)) last_block = block;
    }
    jeheap::dump(path);
    _exit(0);
  });
  const jeheap::Label label("tenant", "acme");
  for (;;) hoard(4096);
}

void climb_to_limit(const std::string& folder) {
  limit_address_space();
  std::atomic<int> dumps = 0;
  const jeheap::Monitor monitor({.directory = folder,
                                 .threshold_share = 0.7,
                                 .min_gap = 0ms,
                                 .poll = 2ms,
                                 .on_dump = [&](const std::filesystem::path&) { ++dumps; }});
  try {
    for (;; std::this_thread::sleep_for(5ms)) hoard(2 * mib);
  } catch (const std::bad_alloc&) {
    await([&] { return dumps >= 2; });
    _exit(0);
  }
}

// An upload never ends, and the kill comes after the threshold has been passed.
void stall_in_callback(const std::string& folder) {
  std::atomic<bool> is_stalled = false;
  const jeheap::Monitor monitor({.directory = folder,
                                 .every = 1ms,
                                 .threshold_bytes = 100 * mib,
                                 .min_gap = 1h,
                                 .poll = 2ms,
                                 .on_trigger = [&](const std::filesystem::path&, std::string_view trigger) {
                                   std::cout << trigger << std::flush;
                                   for (is_stalled = true;;) pause();
                                 }});
  await([&] { return is_stalled.load(); });
  hoard(256 * mib);
  await([&] {
    const std::filesystem::directory_iterator files(folder);
    return std::count_if(begin(files), end(files), [](auto& file) { return file.path().extension() == ".heap"; }) == 2;
  });
  _exit(0);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::map<std::string, void (*)(const std::string&)> modes = {
      {"new-handler", dump_from_new_handler}, {"limit", climb_to_limit}, {"stalled", stall_in_callback}};
  modes.at(argv[1])(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
