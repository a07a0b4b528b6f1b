// Programs that work under jemalloc alone, and that a guest could easily break or lose sight of. The first argument
// picks one. It links nothing of ours.

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

constexpr std::size_t mib = 1 << 20;
void* volatile kept;

[[gnu::noinline]] void hold(std::size_t bytes) { kept = std::malloc(bytes); }

// A page of its own, so that it can be moved as a remapper moves code to huge pages.
[[gnu::noinline, gnu::aligned(4096), gnu::section("moved_code")]] void hot_function() { kept = std::malloc(32 * mib); }

namespace {

constexpr uid_t nobody = 65534;
std::vector<std::string> arguments;

void require(bool condition, const char* what) {
  if (condition) return;
  std::perror(what);
  std::exit(9);
}

void drop_privileges() {
  require(setgid(nobody) == 0 && setuid(nobody) == 0, "setuid");
  hold(32 * mib);
}

// As haproxy does. The new root is empty, and so has no /proc.
void enter_chroot() {
  require(chroot(arguments.at(0).c_str()) == 0 && chdir("/") == 0, "chroot");
  if (fork() == 0) drop_privileges(), std::exit(0);
  wait(nullptr);
}

void leave_network() {
  require(unshare(CLONE_NEWNET) == 0, "unshare");
  hold(32 * mib);
}

// It grows only once the file is there, which is when its launcher has gone.
void become_daemon() {
  require(daemon(1, 0) == 0, "daemon");
  for (int i = 0; i < 3000 && access(arguments.at(0).c_str(), F_OK) != 0; ++i) usleep(10'000);
  hold(32 * mib);
}

void fork_for_each_connection() {
  for (int i = 0; i < 60; ++i) {
    if (fork() == 0) hold(std::stoul(arguments.at(0)) * mib), std::exit(0);
    wait(nullptr);
  }
}

void install_filter(const std::vector<std::uint32_t>& listed, std::uint32_t for_listed, std::uint32_t for_others) {
  std::vector<sock_filter> rules = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const std::uint32_t call : listed)
    rules.insert(rules.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, for_listed)});
  rules.push_back(BPF_STMT(BPF_RET | BPF_K, for_others));
  const sock_fprog filter = {static_cast<unsigned short>(rules.size()), rules.data()};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
  require(arguments.at(0) == "prctl"
              ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0
              : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
          "seccomp");
}

void allow_few_calls() {
  hold(16 * mib);
  install_filter({SYS_write, SYS_exit, SYS_exit_group, SYS_brk, SYS_mmap, SYS_munmap, SYS_madvise, SYS_mprotect,
                  SYS_futex, SYS_clock_gettime, SYS_clock_nanosleep, SYS_sched_yield},
                 SECCOMP_RET_ALLOW, arguments.at(1) == "thread" ? SECCOMP_RET_KILL_THREAD : SECCOMP_RET_KILL_PROCESS);
  for (int i = 0; i < 30; ++i) hold(mib);
  usleep(200'000);
}

void forbid_few_calls() {
  install_filter({SYS_reboot, SYS_swapon}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
  hold(32 * mib);
}

// A cache that fills until malloc says no.
void exhaust_memory() {
  void* head = nullptr;
  while (void* const block = std::malloc(mib)) head = std::memcpy(block, static_cast<void*>(&head), sizeof head);
  usleep(60'000);
  while (void* const block = head) std::memcpy(static_cast<void*>(&head), block, sizeof head), std::free(block);
}

void use_small_stack() {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16 * std::size_t{1024});
  const auto body = [](void*) -> void* {
    std::array<volatile char, 4096> used = {};
    return hold(32 * mib + static_cast<std::size_t>(used[0])), nullptr;
  };
  pthread_t thread;
  require(pthread_create(&thread, &small, body, nullptr) == 0 && pthread_join(thread, nullptr) == 0, "thread");
}

void* load(const std::string& library, int flags = 0) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | flags);
  require(handle != nullptr, library.c_str());
  reinterpret_cast<void (*)()>(dlsym(handle, "plugin_entry"))();
  return handle;
}

// The last one stays, and the loader puts each where the one before it was.
void swap_plugins() {
  void* last = nullptr;
  for (const std::string& library : arguments) {
    if (last != nullptr) dlclose(last);
    last = library == "none" ? nullptr : load(library);
  }
}

void move_code() {
  constexpr std::size_t page = 4096;
  void* const code = reinterpret_cast<void*>(hot_function);
  void* const copy = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mprotect(std::memcpy(copy, code, page), page, PROT_READ | PROT_EXEC) == 0 &&
              mremap(copy, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code,
          "mremap");
  hot_function();
}

// The next size class is a quarter larger.
void hold_odd_sizes() {
  for (int i = 0; i < 8; ++i) hold(8 * mib + 65536);
}

void hold_mixed_sizes() {
  // jemalloc has frames of its own for sizes up to a page, which would make those another stack.
  std::vector<std::size_t> sizes(400, 5000);
  sizes[0] = mib;
  for (int i = 0; i < 40'000; ++i) {
    // With a branch here, the compiler would make a call for each size.
    hold(sizes[static_cast<std::size_t>(i) % sizes.size()]);
  }
}

// As nginx and gunicorn do, to upgrade themselves.
void handle_signal() {
  static volatile std::sig_atomic_t handled = 0;
  std::signal(SIGUSR2, [](int) { handled = 1; });
  usleep(100'000);
  std::puts("ready");
  std::fflush(stdout);
  while (handled == 0) usleep(10'000);
  std::puts("handled");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> modes = {{"hold", [] { hold(32 * mib); }},
                                                   {"drop", drop_privileges},
                                                   {"chroot", enter_chroot},
                                                   {"no-network", leave_network},
                                                   {"daemon", become_daemon},
                                                   {"connections", fork_for_each_connection},
                                                   {"allow-few", allow_few_calls},
                                                   {"forbid-few", forbid_few_calls},
                                                   {"exhaust", exhaust_memory},
                                                   {"small-stack", use_small_stack},
                                                   {"deep-bind", [] { load(arguments.at(0), RTLD_DEEPBIND); }},
                                                   {"plugins", swap_plugins},
                                                   {"move-code", move_code},
                                                   {"odd-sizes", hold_odd_sizes},
                                                   {"mixed-sizes", hold_mixed_sizes},
                                                   {"handle-signal", handle_signal}};
  const auto mode = modes.find(argc > 1 ? argv[1] : "");
  if (mode == modes.end()) return 2;
  arguments.assign(argv + 2, argv + argc);
  mode->second();
}
