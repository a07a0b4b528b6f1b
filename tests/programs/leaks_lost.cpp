// A suite that is checked for lost memory, as C++17 without exceptions. Tests in suites that begin with Leaks must
// fail, and all others pass.

#include <dirent.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <netdb.h>
#include <poll.h>
#include <regex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <forward_list>
#include <jeheap/gtest_lost.hpp>
#include <mutex>
#include <thread>

#include "gib_start.hpp"

using namespace std::chrono_literals;

[[gnu::noinline]] void use(const void* object) { asm volatile("" : : "r"(object) : "memory"); }

bool is_asked_for(const char* variable) { return std::getenv(variable) != nullptr; }

char* volatile older = new char[555];
void* volatile to_be_moved = std::malloc(100);
void* volatile global;

[[gnu::noinline]] int lose_in_initialiser() { return use(new char[777]), 1; }
const int before_main = is_asked_for("LOSE_BEFORE_MAIN") ? lose_in_initialiser() : 0;

// A heap that is too large to search after every test.
std::forward_list<char*>& long_list = *new std::forward_list<char*>(is_asked_for("LARGE_HEAP") ? 300'000 : 1);
char** const last_in_list = [] {
  char** last = nullptr;
  for (char*& item : long_list) last = &item;
  *last = new char[999];
  return reinterpret_cast<char**>(~reinterpret_cast<std::uintptr_t>(last));
}();

TEST(Held, ByAGlobal) { global = new int; }

TEST(Held, ByAPointerIntoIt) {
  static std::vector<char*> middles;
  for (const std::size_t size : {8, 3000, 5000, 14'000, 100'000, 9'000'000})
    middles.push_back(&(new char[size])[size - 1]);
}

TEST(Held, ByATaggedOrAPackedPointer) {
  [[maybe_unused]] static volatile std::uintptr_t tagged;
  tagged = reinterpret_cast<std::uintptr_t>(new int) | std::uintptr_t{0xabcd} << 48U;
  static char record[16];
  int* const object = new int;
  std::memcpy(record + 3, static_cast<const void*>(&object), sizeof(void*));
  use(record);
}

TEST(Held, ByThreadLocalStorage) {
  thread_local std::vector<int> numbers(100);
  pthread_key_t key = 0;
  pthread_key_create(&key, nullptr);
  pthread_setspecific(key, new int(numbers[0]));
}

TEST(Held, ByAnIgnoredObject) {
  int** const holder = [] {
    const jeheap::IgnoreLeaks ignore;
    return new int*;
  }();
  *holder = new int;
  use(static_cast<void*>(holder));
}

TEST(Held, ByAMapping) {
  *static_cast<void**>(mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = new int;
}

TEST(Held, ByEpoll) {
  int ends[2] = {};
  ASSERT_EQ(pipe(ends), 0);
  epoll_event event = {EPOLLIN, {new int}};
  ASSERT_EQ(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event), 0);
}

TEST(Held, ByAFiberWithAGuardPage) {
  static ucontext_t fiber;
  static ucontext_t test;
  getcontext(&fiber);
  fiber.uc_stack = {std::aligned_alloc(4096, 1 << 16), 0, 1 << 16};
  mprotect(fiber.uc_stack.ss_sp, 4096, PROT_NONE);
  makecontext(
      &fiber,
      [] {
        const auto object = std::make_unique<int>();
        swapcontext(&fiber, &test);
        use(object.get());
      },
      0);
  swapcontext(&test, &fiber);
}

TEST(Held, AsAnOpenStream) {
  [[maybe_unused]] static std::FILE* volatile stream;
  stream = std::fopen("/dev/null", "r");
}

TEST(Held, AsTheResultOfAThreadThatIsNotJoined) {
  pthread_t thread = {};
  pthread_create(&thread, nullptr, [](void*) -> void* { return new int; }, nullptr);
  std::this_thread::sleep_for(20ms);
}

std::atomic<int> threads_ready = 0;

template <typename Work>
void leave_running(Work work) {
  const int before = threads_ready;
  std::thread(work).detach();
  while (threads_ready == before) std::this_thread::yield();
  std::this_thread::sleep_for(10ms);
}

std::atomic<bool> was_woken = false;
std::atomic<bool> should_stop = false;

TEST(Held, ByAThreadThatWaits) {
  leave_running([] {
    void* volatile object = new int;
    ++threads_ready;
    poll(nullptr, 0, -1);
    was_woken = object != nullptr;
  });
}

TEST(Busy, AThreadThatBlocksSignalsHasItInARegister) {
  leave_running([] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    const auto object = std::make_unique<int>();
    ++threads_ready;
    while (!should_stop) asm volatile("" : : "r"(object.get()));
  });
}

TEST(Busy, ThreadsMoveObjectsAndStartOthers) {
  leave_running([] {
    auto** holder = static_cast<int**>(std::malloc(8));
    *holder = new int;
    ++threads_ready;
    for (std::size_t turn = 0; !should_stop; ++turn) {
      // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage)
      holder = static_cast<int**>(std::realloc(static_cast<void*>(holder), turn % 2 == 0 ? 8 : 4000));
      if (turn % 4096 == 0) std::thread([text = std::string(100, 'x')] { use(text.data()); }).join();
    }
    delete *holder;
    std::free(static_cast<void*>(holder));
  });
  for (int i = 0; i < 30; ++i)
    JEHEAP_CHECK(jeheap::check_leaks([] {}, {jeheap::Budget::nothing(), false, {}, false, true}));
}

TEST(LeaksBesideBusyThreads, Plain) { use(new char[900]); }

TEST(Afterwards, TheThreadThatWaitsWasNotWoken) { EXPECT_FALSE(was_woken); }

TEST(Afterwards, TheThreadsEnd) {
  should_stop = true;
  std::this_thread::sleep_for(50ms);
}

TEST(Lazy, Initialisers) {
  static std::once_flag once;
  [[maybe_unused]] static int* volatile made = nullptr;
  std::call_once(once, [] { made = new int; });
  static const std::string text(100, 'x');
  use(text.data());
  static auto* const on_heap = new std::once_flag();
  [[maybe_unused]] static int* volatile also_made = nullptr;
  std::call_once(*on_heap, [] { also_made = new int; });
}

TEST(Lazy, NameLookups) {
  for (int i = 0; i < 3; ++i) {
    addrinfo* found = nullptr;
    ASSERT_EQ(getaddrinfo("localhost", "80", nullptr, &found), 0);
    freeaddrinfo(found);
  }
}

TEST(Lazy, WorkThatEndsSoon) {
  leave_running([] {
    const std::string text(100, 'x');
    ++threads_ready;
    std::this_thread::sleep_for(100ms);
    use(text.data());
  });
}

TEST(Excused, OptsOut) {
  jeheap::skip_leak_check();
  use(new int);
}

TEST(Leaks, New) { use(new int); }
TEST(Leaks, Nothing) { use(std::calloc(0, 1)); }
TEST(Leaks, Large) { use(std::calloc(10, 1 << 20)); }
TEST(Leaks, Mallocx) { use(rallocx(mallocx(8, 0), 64, 0)); }
TEST(Leaks, InAThread) {
  std::thread([] { use(new int); }).join();
}
TEST(Leaks, AsAThreadsResult) {
  pthread_t thread = {};
  pthread_create(&thread, nullptr, [](void*) -> void* { return new char[200]; }, nullptr);
  pthread_join(thread, nullptr);
}
TEST(Leaks, Ring) {
  struct Node {
    std::shared_ptr<Node> next;
  };
  const auto node = std::make_shared<Node>();
  node->next = node;
}
TEST(Leaks, Stream) { use(std::fopen("/dev/null", "r")); }
TEST(Leaks, StreamBehindAHeldOne) {
  use(std::fopen("/dev/null", "r"));
  [[maybe_unused]] static std::FILE* volatile held;
  held = std::fopen("/dev/null", "r");
}
TEST(Leaks, Directory) { use(opendir(".")); }
TEST(Leaks, Regex) {
  regex_t expression;
  regcomp(&expression, "a+b", REG_EXTENDED);
}
TEST(Leaks, InAStaticsInitialiser) {
  static const int once = lose_in_initialiser();
  use(&once);
}
TEST(Leaks, DropsAnOlderObject) { use(older), older = nullptr; }
TEST(Leaks, MovesAnOlderObjectAndDropsIt) { use(std::realloc(to_be_moved, 101)), to_be_moved = nullptr; }

TEST(Leaks, WhoseAddressIsInMemoryThatIsNotWrittenYet) {
  void** const first = new void*[100];
  first[50] = new char[300];
  use(static_cast<void*>(first));
  delete[] first;
  [[maybe_unused]] static void* volatile second;
  second = new void*[100];
}

char* volatile dangling;
TEST(Stale, AGlobalIsLeftDangling) { dangling = new char[1500], delete[] dangling; }
TEST(LeaksAfterStale, WhereItPoints) { use(new char[1500]); }

TEST(Stale, AGlobalPointsIntoFreedPages) {
  char* const block = new char[3 << 20];
  dangling = block + (1 << 20) + 24;
  delete[] block;
}
TEST(LeaksAfterStale, ALargeObjectAroundIt) { use(new char[3 << 20]); }
TEST(LeaksAfterStale, AListAcrossIt) { use(new std::forward_list<char*>(300'000)); }

TEST(Doubtful, OnlyTheEndOfAVectorLeadsToIt) {
  if (!is_asked_for("LOSE_BEHIND_VECTOR")) return;
  static std::vector<std::vector<char>> buffers(16);
  for (std::vector<char>& buffer : buffers) buffer.resize(1792);
  const auto first = std::adjacent_find(buffers.begin(), buffers.end(),
                                        [](auto& one, auto& next) { return one.data() + 1792 == next.data(); });
  ASSERT_NE(first, buffers.end());
  const auto drop = [&] { new (&first[1]) std::vector<char>(); };
  if (!is_asked_for("IN_A_BLOCK")) return drop();
  jeheap::skip_leak_check();
  JEHEAP_CHECK(jeheap::check_leaks(drop, {jeheap::Budget::nothing(), false, {}, false, true}));
}

// A thread that waits would otherwise still have the address on its stack, or in a register for arguments.
[[gnu::noinline]] void forget_addresses() {
  syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L, 0L);
  char room[1 << 16];
  explicit_bzero(room, sizeof room);
}

TEST(Huge, StartsAGiBOrLiesAcrossOne) {
  if (!is_asked_for("LOSE_HUGE")) return;
  use(std::calloc(1280, 1 << 20));
  use(allocate_at_start_of_gib());
  leave_running([] {
    use(std::calloc(1280, 1 << 20));
    use(allocate_at_start_of_gib());
    forget_addresses();
    ++threads_ready;
    poll(nullptr, 0, -1);
  });
}

TEST(Tagged, PointsDeepIntoItsObject) {
  if (!is_asked_for("TAG_DEEP")) return;
  [[maybe_unused]] static volatile std::uintptr_t tagged;
  tagged = reinterpret_cast<std::uintptr_t>(&(new char[100'000])[50'000]) | std::uintptr_t{0xabcd} << 48U;
}

TEST(Tagged, LosesAnObjectOfTheSameSize) {
  if (is_asked_for("TAG_DEEP")) use(new char[100'000]);
}

TEST(Deep, DropsTheEndOfTheList) {
  if (is_asked_for("DROP_DEEP")) *reinterpret_cast<char**>(~reinterpret_cast<std::uintptr_t>(last_in_list)) = nullptr;
}

struct SetUpLoses : testing::Test {
  static void SetUpTestSuite() { use(new char[333]); }
};
TEST_F(SetUpLoses, First) {}
TEST_F(SetUpLoses, Second) {}

TEST(After, TheLeaks) { SUCCEED(); }
