// Grows in the way that its argument names, by 1 MiB in each of 40 steps, and asks for a dump after every fourth.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t mib = 1U << 20U;
void* volatile sink;

void* written(void* memory, std::size_t size) {
  sink = std::memset(memory, 1, size);
  return memory;
}

void run_steps(const std::function<void(int)>& step) {
  for (int i = 0; i < 40; ++i) {
    step(i);
    if (i % 4 != 3) continue;
    std::raise(SIGUSR2);
    usleep(100'000);
  }
}

void* map(int flags, int file = -1) { return mmap(nullptr, mib, PROT_READ | PROT_WRITE, flags, file, 0); }

}  // namespace

extern "C" [[gnu::noinline]] void* zmalloc(std::size_t size) { return written(std::malloc(size), size); }
[[gnu::noinline]] void* make_buffer(std::size_t size) { return zmalloc(size); }
[[gnu::noinline]] void for_requests() { make_buffer(3 * mib); }
[[gnu::noinline]] void for_sessions() { make_buffer(2 * mib); }

namespace {

void leak(int /*step*/) { make_buffer(mib); }
void rest(int /*step*/) {}

void add_thread(int /*step*/) {
  std::thread([] {
    written(alloca(mib), mib);
    pause();
  }).detach();
}

void add_shared_file(int /*step*/) {
  const int file = memfd_create("cache", 0);
  if (ftruncate(file, mib) == 0) written(map(MAP_SHARED, file), mib);
}

// One of three workers grows. If `blind`, it does so where it can write no dump.
int serve(bool blind) {
  for (int worker = 0; worker < 3; ++worker) {
    if (fork() != 0) continue;
    if (worker == 1) dprintf(STDOUT_FILENO, "%d", getpid());
    if (worker == 1 && blind) execle("/bin/sleep", "sleep", "1.2", nullptr, std::vector<char*>(1).data());
    run_steps(worker == 1 ? leak : rest);
    return 0;
  }
  run_steps(rest);
  while (wait(nullptr) > 0) {
  }
  return 0;
}

int move_a_buffer() {
  void* const buffer = written(std::malloc(64 * mib), 64 * mib);
  written(std::malloc(mib), mib);
  usleep(300'000);
  written(std::realloc(buffer, 192 * mib), 192 * mib);
  usleep(800'000);
  std::free(sink);
  return 0;
}

void reset_halfway(int step) {
  using Mallctl = int (*)(const char*, void*, std::size_t*, void*, std::size_t);
  if (step == 0) for_sessions(), make_buffer(100 * mib);
  if (step == 20) reinterpret_cast<Mallctl>(dlsym(RTLD_DEFAULT, "mallctl"))("prof.reset", nullptr, nullptr, nullptr, 0);
  for_requests();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string kind = arguments[1];
  if (kind == "workers" || kind == "blind") return serve(kind == "blind");
  if (kind == "realloc") return move_a_buffer();
  const std::map<std::string, std::function<void(int)>> steps = {
      {"nothing", rest},
      {"callers", [](int) { for_requests(), for_sessions(); }},
      {"idle", [](int step) { step < 20 ? leak(step) : rest(step); }},
      {"mappings", [](int) { written(map(MAP_PRIVATE | MAP_ANONYMOUS), mib); }},
      {"shared", add_shared_file},
      {"threads", add_thread},
      {"reset", reset_halfway}};
  run_steps(steps.at(kind));
}
