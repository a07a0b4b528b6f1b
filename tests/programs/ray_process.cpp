// Stands in for Ray's gcs_server or raylet, by its own file name. It works a while, and then waits for SIGTERM.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

void* volatile kept;

namespace stand_in {

[[gnu::noinline]] void load_tables(std::size_t bytes) { kept = std::malloc(bytes); }
[[gnu::noinline]] void remember_task() { kept = std::malloc(8 << 20); }

[[gnu::noinline]] void serve_requests() {
  for (int i = 0; i < 16'384; ++i) {
    kept = std::malloc(64 << 10);
    std::free(kept);
  }
}

}  // namespace stand_in

int main(int /*argc*/, char** argv) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  const bool leaks = std::string_view(argv[0]).ends_with("gcs_server");
  stand_in::load_tables(leaks ? 32 << 20 : 16 << 20);
  for (int round = 0; round < 10; ++round) {
    if (leaks) stand_in::remember_task();
    stand_in::serve_requests();
  }
  std::puts("ready");
  std::fflush(stdout);
  const timespec patience = {60, 0};
  return sigtimedwait(&stop, nullptr, &patience) == SIGTERM ? 0 : 1;
}
