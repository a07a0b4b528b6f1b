// The stack walker by itself, against libgcc's unwinder; and inside programs that we did not write, against libunwind.

#include "runtime/stack_walk.hpp"

#include <execinfo.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <set>
#include <thread>

#include "support/fixtures.hpp"

using namespace test;

#ifdef JEHEAP_HAS_STACK_WALK

namespace {

using Frames = std::vector<void*>;
using Caller = void (*)(void (*callee)(), std::size_t stack_bytes);

struct Stacks {
  Frames ours;
  Frames libgccs;
};
thread_local Stacks last;

[[gnu::noinline]] Frames walk(std::size_t room = 128) {
  Frames frames(room);
  frames.resize(jeheap::detail::walk_stack(jeheap::detail::this_frame(), frames));
  return frames;
}

// Both stacks start in this function, at different places, and so lose their first frame.
[[gnu::noinline]] void walk_both() {
  last = {walk(), Frames(128)};
  last.libgccs.resize(static_cast<std::size_t>(backtrace(last.libgccs.data(), 128)));
  for (Frames* frames : {&last.ours, &last.libgccs}) frames->erase(frames->begin());
}

bool agree() { return last.ours == last.libgccs && last.ours.size() > 3; }

/// A shared library, built from assembly and loaded while this lives.
class Plugin {
 public:
  explicit Plugin(const std::string& source) {
    must_run({"gcc", "-shared", "-Wl,--build-id=none", "-x", "assembler", "-", "-o", dir_ / "plugin.so"},
             {.input = source});
    handle_ = dlopen((dir_ / "plugin.so").c_str(), RTLD_NOW);
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin() { dlclose(handle_); }

  Caller operator[](const char* name) const { return reinterpret_cast<Caller>(dlsym(handle_, name)); }

 private:
  TempDir dir_;
  void* handle_;
};

std::string frame_kinds() { return read_file(program_source(is_x86_64 ? "frames_x86_64.s" : "frames_aarch64.s")); }

// Each path has a stack of its own, at one depth, so that all of them meet in one memo.
template <int Side>
[[gnu::noinline]] void follow(unsigned path, int depth) {
  if (depth == 0) return walk_both();
  (path % 2 == 0 ? follow<0> : follow<1>)(path / 2, depth - 1);
  asm volatile("" : : "r"(Side));
}

[[gnu::noinline]] void with_variable_frame(std::size_t bytes, void (*callee)(std::size_t), std::size_t more) {
  asm volatile("" : : "r"(__builtin_alloca(bytes)) : "memory");
  callee(more);
}

}  // namespace

TEST_CASE("each kind of frame description is followed, the first time and from the cache") {
  const Plugin plugin(frame_kinds());
  for (const char* name : {"frame_by_offset", "frame_by_pointer", "frame_after_early_return", "frame_by_expression",
                           "frame_by_signed_factors"}) {
    for (const std::size_t bytes : {16U, 16U, 4096U}) {
      plugin[name](walk_both, bytes);
      INFO(name);
      CHECK(last.ours == last.libgccs);
      CHECK(last.ours.size() > 3);
    }
  }
}

TEST_CASE("a walk goes on through code with no description, by its frame pointer") {
  const Plugin plugin(frame_kinds());
  std::vector<Stacks> taken;
  for (const char* name : {"frame_by_pointer", "frame_undescribed"}) {
    plugin[name](walk_both, 0);
    taken.push_back(last);
  }
  const auto callers = [](const Frames& frames) { return Frames(frames.begin() + 1, frames.end()); };
  CHECK(taken[0].libgccs.size() > 3);
  CHECK(callers(taken[1].ours) == callers(taken[0].libgccs));
}

TEST_CASE("a walk goes on through a signal, whichever instruction that interrupted") {
  static std::atomic<int> walks;
  static std::atomic<int> wrong;
  walk_both();
  const auto earlier = std::signal(SIGALRM, [](int) {  // NOLINT(bugprone-signal-handler): it interrupts no allocation
    walk_both();
    wrong += agree() ? 0 : 1;
    ++walks;
  });
  while (walks < 300) {
    const int before = walks;
    ualarm(200, 0);
    while (walks == before) with_variable_frame(64, [](std::size_t) {}, 0);
  }
  std::signal(SIGALRM, earlier);
  CHECK(wrong == 0);
}

TEST_CASE("a walk ends at an outermost frame, at what it cannot read, and when its room is full") {
  const Plugin plugin(frame_kinds());
  for (const char* name : {"frame_that_is_outermost", "frame_with_unknown_opcode"}) {
    plugin[name]([] { last.ours = walk(); }, 0);
    INFO(name);
    CHECK(reinterpret_cast<std::uintptr_t>(last.ours.back()) - reinterpret_cast<std::uintptr_t>(plugin[name]) ==
          (is_x86_64 ? 3 : 8));
  }
  std::vector<Frames> walks;
  for (const std::size_t room : {128U, 3U, 0U, 128U}) walks.push_back(walk(room));
  CHECK(walks[1] == Frames(walks[0].begin(), walks[0].begin() + 3));
  CHECK(walks[2].empty());
  CHECK(walks[3] == walks[0]);
}

TEST_CASE("a remembered walk is used only for the very same stack, on any thread") {
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (unsigned seed = 0; seed < 4; ++seed) {
      threads.emplace_back([&wrong, random = std::mt19937(seed)]() mutable {
        for (int i = 0; i < 5000; ++i) {
          follow<0>(static_cast<unsigned>(random() % (i % 2 == 0 ? 2 : 4096)), 12);
          wrong += agree() ? 0 : 1;
        }
      });
    }
  }
  CHECK(wrong == 0);
  // The walk starts at one address each time, but the frames between lie elsewhere, among the last walk's remains.
  for (std::size_t outer = 16; outer < 1024; outer += 16) {
    with_variable_frame(
        outer, [](std::size_t inner) { with_variable_frame(inner, [](std::size_t) { walk_both(); }, 0); },
        1024 - outer);
    CHECK(agree());
  }
}

TEST_CASE("rules are forgotten when a library is unloaded, even for a lookalike in its place") {
  std::set<Caller> addresses;
  for (const int size : {4008, 2008, 4008, 1000}) {
    const Plugin plugin(
        replaced(replaced(frame_kinds(), "4008", std::to_string(size)), "4016", std::to_string(size + 8)));
    addresses.insert(plugin["frame_by_offset"]);
    plugin["frame_by_offset"](walk_both, 0);
    CHECK(agree());
  }
  CHECK(addresses.size() == 1);
}

TEST_CASE("at every allocation of real programs, the stack is libunwind's") {
  const TempDir dir;
  const std::string source = write_file(dir / "source.cpp", "#include <vector>\nstd::vector<int> numbers(3);\n");
  const std::string modules =
      "import json, ssl, decimal, threading; t = threading.Thread(target=lambda: "
      "json.dumps([decimal.Decimal(n).__str__() for n in range(9000)])); t.start()";
  for (const Words& command : {Words{"/usr/bin/python3", "-c", modules},
                               {"perl", "-MPOSIX", "-e", "my %h = map { $_ => strftime('%c', gmtime $_) } 1..5000"},
                               {"g++", "-O2", "-c", source, "-o", dir / "source.o"},
                               {"clang++-19", "-O2", "-c", source, "-o", dir / "source.o"},
                               {"dot", "-Tsvg"}}) {
    CAPTURE(command[0]);
    // The emulated machine has neither, and would take hours over them.
    if (!is_x86_64 && (command[0] == "clang++-19" || command[0] == "dot")) continue;
    const Outcome outcome =
        run(command, {.env = {{"LD_PRELOAD", built_file("tests/libwalk_oracle.so")}, {"PYTHONMALLOC", "malloc"}},
                      .input = "digraph { a -> b }"});
    INFO(outcome.err);
    CHECK(outcome.code == 0);
    std::size_t compared = 0;
    for (const std::string& line : split(outcome.err, '\n')) {
      if (!line.starts_with("walked ")) continue;
      compared += std::stoul(split(line).at(1));
      CHECK(line.ends_with(" differed 0"));
    }
    CHECK(compared > 2000);
  }
}

#else

TEST_CASE("the stack walker") { skip("it is built only for x86-64 and aarch64"); }

#endif
