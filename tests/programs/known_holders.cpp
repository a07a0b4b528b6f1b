// A heap of known truth for `jeheap inspect`. It links nothing of ours. The first argument picks what it builds, and
// the second is how many of each thing. It prints `ready` when it can be read, and grows again on SIGUSR1.

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "gib_start.hpp"

extern "C" [[gnu::weak]] int mallctl(const char*, void*, std::size_t*, void*, std::size_t);
extern "C" [[gnu::weak]] void* mallocx(std::size_t, int);
extern "C" [[gnu::weak]] void dallocx(void*, int);

namespace shop {

struct Session {
  virtual ~Session() = default;
  std::array<char, 184> secret = {"the heap's own words"};
};

struct Peer {
  std::shared_ptr<Peer> other;
  std::array<char, 128> buffer = {};
};

struct Link {
  Link* next;
};

struct Server {
  int port = 0;
  struct {
    std::vector<char> small;
    std::map<int, std::string> entries;
  } cache;
  void* scratch = nullptr;
};

struct [[gnu::packed]] PackedRecord {
  char kind;
  void* payload;
};

std::unordered_map<std::size_t, std::unique_ptr<Session>> sessions;
Server server;
std::vector<void*> recent_ids;
std::uintptr_t tagged_list;
char* interior;
PackedRecord* packed;
Link* chain;
Link* same_chain;
// Both buffers fill their slots, so the end of the one is the start of the other.
std::vector<char> first_buffer;
std::vector<char> second_buffer;
thread_local Link* local_list;
void* volatile sink;
std::size_t count = 0;

// Each object is cleared, as what an earlier one left in it could hold something that is lost.
[[gnu::noinline]] Link* make_list(std::size_t length, std::size_t size = 48) {
  Link* head = nullptr;
  for (std::size_t i = 0; i < length; ++i) head = new (std::calloc(1, size)) Link{head};
  return head;
}

[[gnu::noinline]] void remember_session() { sessions[sessions.size()] = std::make_unique<Session>(); }
[[gnu::noinline]] void parse_header() { sink = std::calloc(1, 320); }
[[gnu::noinline]] void connect() {
  const auto one = std::make_shared<Peer>();
  one->other = std::make_shared<Peer>();
  one->other->other = one;
}

[[gnu::noinline]] void wipe_stack() {
  std::array<char, 1 << 16> room;
  explicit_bzero(room.data(), room.size());
}

// jemalloc may have left an address there.
void clear_argument_registers() { syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L, 0L); }

void lose_huge_objects() {
  sink = std::malloc(count);
  sink = allocate_at_start_of_gib();
  clear_argument_registers();
}

void hold_by_deep_tag() {
  auto* const table = static_cast<Link**>(std::calloc(1, 1 << 20));
  table[0] = make_list(count);
  tagged_list = reinterpret_cast<std::uintptr_t>(table + 5000) | std::uintptr_t{0xabcd} << 48U;
  sink = make_list(count);
  clear_argument_registers();
}

std::atomic<int> waiting;

[[gnu::noinline]] void serve_client() {
  Link* volatile request = make_list(count);
  local_list = make_list(count);
  wipe_stack();
  for (++waiting; request != nullptr;) pause();
}

void build_everything() {
  first_buffer.resize(1792);
  second_buffer.resize(1792);
  for (std::size_t i = 0; i < 4 * count; ++i) remember_session();
  for (std::size_t i = 0; i < count; ++i) {
    parse_header(), connect();
    server.cache.entries[static_cast<int>(i)].assign(60, 'x');
  }
  for (std::size_t i = 0; i < count / 10; ++i) sink = make_list(10, 112);
  tagged_list = reinterpret_cast<std::uintptr_t>(make_list(count)) | std::uintptr_t{0xabcd} << 48U | 3U;
  interior = reinterpret_cast<char*>(make_list(count)) + 20;
  packed = new PackedRecord{'p', make_list(count)};
  auto* const mapping = static_cast<Link**>(
      mmap(nullptr, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  mapping[1 << 20] = make_list(count);
  epoll_event event = {EPOLLIN, {make_list(count)}};
  epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event);
  explicit_bzero(&event, sizeof event);
  std::thread(serve_client).detach();
  while (waiting == 0) usleep(1000);
}

// One object in 64 stays, and each keeps a whole page.
void fragment() {
  std::vector<void*> all(64 * count);
  for (void*& one : all) one = std::calloc(1, 64);
  recent_ids.reserve(count);
  for (std::size_t i = 0; i < all.size(); ++i) i % 64 == 0 ? recent_ids.push_back(all[i]) : std::free(all[i]);
}

// Threads allocate and free flat out, with caches of their own and one that the program made. Nothing is ever lost.
void stay_busy() {
  unsigned cache = 0;
  std::size_t size = sizeof cache;
  mallctl("tcache.create", &cache, &size, nullptr, 0);
  const auto in_cache = static_cast<int>((cache + 2) << 8U);
  for (std::size_t i = 1; i < 100; ++i) dallocx(mallocx(40 * i, in_cache), in_cache);
  for (int thread = 0; thread < 3; ++thread) {
    std::thread([] {
      std::vector<std::map<std::size_t, std::string>> maps(50);
      for (std::size_t i = 0;; ++i) {
        auto& map = maps[i % maps.size()];
        map[i].assign(i * i % (i % 100 == 0 ? 300'000 : 500), 'x');
        if (map.size() > 300) map.clear();
      }
    }).detach();
  }
}

[[gnu::noinline]] void leave_copies_below(void* pointer) {
  std::array<void* volatile, 14> copies;
  for (void* volatile& copy : copies) copy = pointer;
}

[[gnu::noinline]] void hold_in_local() {
  void* volatile list = make_list(count, 64);
  sink = nullptr;
  if (write(STDOUT_FILENO, "ready\n", 6) != 6) return;
  leave_copies_below(list);
  pause();
}

// Its caller's registers have small numbers meanwhile, which must not pass for the pointer.
[[gnu::noinline]] void call_holder() {
  const std::size_t one = std::min<std::size_t>(count, 1);
  hold_in_local();
  count = one;
}

}  // namespace shop

int main(int argc, char** argv) {
  using namespace shop;
  const std::map<std::string, void (*)()> modes = {{"everything", build_everything},
                                                   {"fragment", fragment},
                                                   {"busy", stay_busy},
                                                   {"local", call_holder},
                                                   {"huge", lose_huge_objects},
                                                   {"deep_tag", hold_by_deep_tag},
                                                   {"twice", [] { chain = same_chain = make_list(count); }},
                                                   {"chain", [] { chain = make_list(count, 8); }}};
  const auto mode = modes.find(argc > 2 ? argv[1] : "");
  if (mode == modes.end()) return 2;
  count = std::stoul(argv[2]);
  sigset_t growth;
  sigemptyset(&growth);
  sigaddset(&growth, SIGUSR1);
  sigprocmask(SIG_BLOCK, &growth, nullptr);
  mode->second();
  for (const char* word = "ready\n";; word = "grown\n") {
    sink = nullptr;
    wipe_stack();
    int signal = 0;
    if (write(STDOUT_FILENO, word, 6) != 6 || sigwait(&growth, &signal) != 0) return 9;
    for (std::size_t i = 0; i < count; ++i) remember_session();
  }
}
