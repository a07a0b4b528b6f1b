// A service that labels its memory. Its first argument picks what it does, and the second names a dump to write.

#include <sys/wait.h>
#include <unistd.h>

#include <coroutine>
#include <cstring>
#include <iostream>
#include <jeheap/jeheap.hpp>
#include <thread>

constexpr std::size_t mib = 1 << 20;
void* volatile last_block;

[[gnu::noinline]] void hold(std::size_t bytes) { last_block = std::memset(std::malloc(bytes), 1, bytes); }

namespace {

using jeheap::Label;
using jeheap::Labels;

/// A coroutine that keeps its labels from one resumption to the next, as a scheduler would have it do.
struct Task {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Labels labels = Labels::current();
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };

  void resume() const {
    const Labels outer = handle.promise().labels.apply();
    handle.resume();
    handle.promise().labels = outer.apply();
  }

  std::coroutine_handle<promise_type> handle;
};

Task answer(const char* tenant) {
  const Label label("tenant", tenant);
  for (;;) {
    hold(16 * mib);
    co_await std::suspend_always();
  }
}

// Each block is so large that it is always sampled, and they all have one stack but for their labels.
void serve_tenants() {
  {
    const Label tenant("tenant", "acme");
    hold(16 * mib);
    {
      const Label query("query", "a \"b\"\n<c>");
      hold(32 * mib);
      const Label inner("tenant", "globex");
      hold(64 * mib);
    }
    std::thread([labels = Labels::current()] {
      hold(16 * mib);
      const Label handed(labels);
      hold(16 * mib);
    }).join();
  }
  const Task task = answer("initech");
  task.resume();
  hold(16 * mib);
  std::thread([&] { task.resume(), hold(16 * mib); }).join();
}

void use_many_values() {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([] {
      for (int request = 0; request < 12'000; ++request) {
        const Label label("request", std::to_string(request));
        if (request % 1000 == 0) hold(16 * mib);
      }
    });
  }
}

void grow_one_tenant() {
  for (int step = 0; step < 12; ++step) {
    for (const char* tenant : {"acme", "globex"}) {
      const Label label("tenant", tenant);
      if (step == 0 || *tenant == 'g') hold(16 * mib);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argv[1];
  if (mode == "growing") return grow_one_tenant(), 0;
  const jeheap::Profile before = jeheap::snapshot();
  (mode == "many" ? use_many_values : serve_tenants)();
  if (mode == "waiting") std::cout << "ready\n" << std::flush, pause();
  if (mode == "forked" && fork() != 0) return wait(nullptr), 0;
  if (mode == "diff")
    jeheap::save(jeheap::diff(before, jeheap::snapshot()), argv[argc - 1], jeheap::Format::pprof);
  else
    jeheap::dump(argv[argc - 1], {.labels = {{"release", "1.4"}}, .ages = mode == "ages"});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
