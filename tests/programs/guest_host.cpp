// A program for `jeheap run` to profile. It links nothing of ours. Its first argument picks what it does.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using namespace std::string_view_literals;

extern "C" void __register_frame(void* table);    // NOLINT(bugprone-reserved-identifier)
extern "C" void __deregister_frame(void* table);  // NOLINT(bugprone-reserved-identifier)

constexpr std::size_t mib = 1 << 20;
void* volatile kept;

[[gnu::noinline]] void hold(std::size_t bytes) { kept = std::malloc(bytes); }
[[gnu::noinline]] void leak() { kept = std::malloc(8 * mib); }

[[gnu::noinline]] void churn() {
  void* volatile block = std::malloc(100);
  std::free(block);
}

[[gnu::noinline]] void linger() {
  void* volatile block = std::malloc(mib);
  std::this_thread::sleep_for(30ms);
  std::free(block);
}

[[gnu::noinline]] void spike() {
  char* volatile block = new char[64 * mib];
  delete[] block;
}

// Its frame is described by an expression.
[[gnu::noinline]] void realigned(int size) {
  alignas(128) std::array<char, 128> fixed = {};
  kept = fixed.data();
  kept = __builtin_alloca(static_cast<std::size_t>(size));
  hold(2 * mib);
}

namespace {

void require(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

template <typename Work>
void in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    work();
    _exit(0);
  }
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0, "a child failed");
}

// In a new namespace, the last child's pid has a digit more than its parent's, and so sorts before it.
void fork_little() {
  for (int i = 0; i < 4; ++i) in_child([] {});
  hold(256 * mib);
  in_child(leak);
}

void serve() {
  hold(32 * mib);
  std::printf("%d ready\n", getpid());
  std::fflush(stdout);
  for (;;) pause();
}

void grow() {
  hold(64 * mib);
  for (int i = 0; i < 30; ++i) leak(), std::this_thread::sleep_for(40ms);
}

void lifetimes() {
  hold(mib);
  for (int i = 0; i < 2000; ++i) churn();
  for (int i = 0; i < 10; ++i) linger();
  in_child([] {
    for (int i = 0; i < 30; ++i) churn();
  });
}

void odd_stacks() {
  static std::array<char, 1 << 16> signal_stack;
  static std::array<char, 1 << 16> fiber_stack;
  const stack_t alternate = {signal_stack.data(), 0, signal_stack.size()};
  struct sigaction action = {};
  action.sa_handler = [](int) { hold(mib); };
  action.sa_flags = SA_ONSTACK;
  require(sigaltstack(&alternate, nullptr) == 0 && sigaction(SIGALRM, &action, nullptr) == 0, "sigaction");
  raise(SIGALRM);
  realigned(getpid() % 100 + 1);
  std::thread(hold, 4 * mib).join();
  ucontext_t back;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {fiber_stack.data(), 0, fiber_stack.size()};
  fiber.uc_link = &back;
  makecontext(&fiber, leak, 0);
  swapcontext(&back, &fiber);
}

// As a daemon does. Nobody else may close or use a descriptor that it has just been given.
void own_descriptors() {
  for (const auto end = std::chrono::steady_clock::now() + 500ms; std::chrono::steady_clock::now() < end;) {
    closefrom(3);
    require(open("/dev/null", O_RDONLY) == 3 && dup(3) == 4 && fcntl(3, F_GETFD) == 0, "a descriptor was taken");
  }
}

void leave_main_thread() {
  std::thread([] {
    std::this_thread::sleep_for(100ms);
    hold(16 * mib);
    std::puts("flushed at exit");
  }).detach();
  pthread_exit(nullptr);
}

// Generated code that calls `work` with any value as its frame pointer.
using Generated = void (*)(void (*work)(), std::uintptr_t frame_pointer);
Generated generate() {
  void* const page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(page != MAP_FAILED, "mmap");
#ifdef __aarch64__
  // stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret
  constexpr auto code = "\xfd\x7b\xbf\xa9\xfd\x03\x01\xaa\x00\x00\x3f\xd6\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"sv;
#else
  // push rbp; mov rbp, rsi; call rdi; pop rbp; ret
  constexpr auto code = "\x55\x48\x89\xf5\xff\xd7\x5d\xc3"sv;
#endif
  __builtin___clear_cache(static_cast<char*>(page), std::ranges::copy(code, static_cast<char*>(page)).out);
  return reinterpret_cast<Generated>(page);
}

// Frame pointers that lead to nowhere, to junk, and to true return addresses with the wrong stack.
void call_with_wild_frames(Generated generated, std::mt19937_64& random) {
  std::array<std::uintptr_t, 512> junk;
  const auto here = reinterpret_cast<std::uintptr_t>(junk.data());
  const auto wild = [&]() -> std::uintptr_t {
    const std::array<std::uintptr_t, 6> choices = {random(),
                                                   here + random() % 512 * 8,
                                                   here + random() % mib / 8 * 8,
                                                   reinterpret_cast<std::uintptr_t>(generated) + 6,
                                                   reinterpret_cast<std::uintptr_t>(&std::malloc) + random() % 100'000,
                                                   reinterpret_cast<std::uintptr_t>(&std::puts) + random() % 100'000};
    return choices[random() % choices.size()];
  };
  std::ranges::generate(junk, wild);
  asm volatile("" : : "r"(junk.data()) : "memory");
  for (int i = 0; i < 50; ++i) generated(churn, wild());
}

// libgcc allocates under its own lock at the first throw after this, which deadlocks a sample that libgcc unwinds.
void throw_with_registered_frames() {
  // A common entry and one function, of 16 bytes at address 0x1000.
  alignas(8) static constexpr std::array<std::uint32_t, 11> table = {12,     0, 0x78010001, 0x08070c10, 20, 20,
                                                                     0x1000, 0, 16,         0,          0};
  void* const frames = const_cast<std::uint32_t*>(table.data());
  __register_frame(frames);
  try {
    throw std::runtime_error(std::string(500, 'x'));
  } catch (const std::runtime_error& error) {
    require(*error.what() == 'x', "a wrong exception");
  }
  __deregister_frame(frames);
}

void soak() {
  const char* const seconds = std::getenv("SOAK_SECONDS");
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds != nullptr ? std::atoi(seconds) : 4);
  std::vector<std::jthread> threads;
  const auto repeat = [&](auto work) {
    threads.emplace_back([end, work]() mutable {
      while (std::chrono::steady_clock::now() < end) work();
    });
  };
  for (const unsigned seed : {1U, 2U})
    repeat([generated = generate(), random = std::mt19937_64(seed)]() mutable {
      call_with_wild_frames(generated, random);
    });
  repeat(throw_with_registered_frames);
  repeat([] { dlclose(dlopen("libresolv.so.2", RTLD_NOW)); });
  repeat([] { std::thread([] { churn(), pthread_exit(nullptr); }).join(); });
  repeat([] { in_child([] { churn(), execl("/bin/true", "true", nullptr); }); });
  repeat([] { in_child(churn); });
}

// The first of each kind of delete must neither need the loader's lock nor clear its message.
void loader_message() {
  require(dlopen("absent.so", RTLD_NOW) == nullptr, "dlopen");
  spike();
  require(dlerror() != nullptr, "the loader's message was lost");
}

void exit_in_handler() {
  std::signal(SIGALRM, [](int) { _exit(7); });  // NOLINT(bugprone-signal-handler)
  ualarm(20'000, 0);
  for (;;) churn();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> modes = {
      {"serve", serve},
      {"grow", grow},
      {"spike", spike},
      {"lifetimes", lifetimes},
      {"odd-stacks", odd_stacks},
      {"descriptors", own_descriptors},
      {"leave-main", leave_main_thread},
      {"soak", soak},
      {"own-pool",
       [] { kept = mmap(nullptr, 100 * mib, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0); }},
      {"dlerror", loader_message},
      {"exit-in-handler", exit_in_handler},
      {"fork-spike", [] { in_child(spike); }},
      {"fork-little", fork_little},
      {"fork", [] { hold(16 * mib), in_child(leak); }}};
  const auto mode = modes.find(argc > 1 ? argv[1] : "");
  if (mode == modes.end()) return 2;
  mode->second();
}
