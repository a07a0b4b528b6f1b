// A test suite as a user would write it. Tests tagged [leaks] must fail, and all others pass.

#include <dlfcn.h>
#include <jemalloc/jemalloc.h>
#include <malloc.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <clocale>
#include <cstring>
#include <fstream>
#include <future>
#include <iostream>
#include <jeheap/catch2.hpp>
#include <regex>
#include <thread>
#if CATCH_VERSION_MAJOR >= 3
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#endif

std::atomic<void*> kept;

[[gnu::noinline]] void leak(std::size_t size = 8) { kept = std::malloc(size); }

void check_counts(const jeheap::LeakReport& report, std::size_t objects, std::size_t bytes) {
  INFO(report);
  CHECK(report.objects() == objects);
  CHECK(report.bytes() == bytes);
}

void set_switch(const char* name, bool on) { mallctl(name, nullptr, nullptr, &on, sizeof on); }

TEST_CASE("exact counts", "[no-leak-check]") {
  using jeheap::check_leaks;
  check_counts(check_leaks([] {}), 0, 0);
  check_counts(check_leaks([] { leak(1); }), 1, 8);
  check_counts(check_leaks([] { std::thread(leak, 64).join(); }), 1, 64);
  std::vector<std::unique_ptr<char>> many(100'000);
  check_counts(check_leaks([&] { std::ranges::generate(many, std::make_unique<char>); }), 100'000, 800'000);
  check_counts(check_leaks([&] { std::ranges::generate_n(many.begin(), 3, std::make_unique<char>); }), 3, 24);
  check_counts(check_leaks([] {
                 void* aligned = nullptr;
                 for (void* block :
                      {std::calloc(1, 64), std::realloc(nullptr, 64), std::aligned_alloc(64, 64), memalign(64, 64),
                       mallocx(64, 0), rallocx(mallocx(8, 0), 64, 0),
                       posix_memalign(&aligned, 64, 64) == 0 ? aligned : nullptr,
                       operator new(64), operator new[](64, std::nothrow), operator new(64, std::align_val_t(64))}) {
                   kept = block;
                 }
               }),
               10, 640);
}

TEST_CASE("scopes nest, and a thread that is older than the scope counts", "[no-leak-check]") {
  std::promise<void> go;
  std::thread older([started = go.get_future()] { started.wait(), leak(128); });
  jeheap::LeakCheck outer;
  leak(16);
  check_counts(jeheap::check_leaks([] { leak(32); }), 1, 32);
  go.set_value();
  older.join();
  check_counts(outer.finish(), 3, 176);
  CHECK_THROWS_AS(outer.finish(), jeheap::Error);
}

TEST_CASE("busy call sites keep their own counts and names, in nested scopes too", "[no-leak-check]") {
  const auto busy = [](int leaks) {
    for (int i = 0; i < 5000; ++i) {
      leak(48);
      if (i < 5000 - leaks) std::free(kept);
      kept = new char[80];
      if (i != 0 && i != 4000) delete[] static_cast<char*>(kept.load());
    }
  };
  jeheap::LeakCheck outer;
  busy(3);
  check_counts(jeheap::check_leaks([&] { busy(0); }), 2, 160);
  CHECK(jeheap::check_allocations([&] { check_counts(jeheap::check_leaks([&] { busy(1); }), 3, 208); }).objects() >=
        10'000);
  const jeheap::LeakReport report = outer.finish();
  check_counts(report, 10, 4 * 48 + 6 * 80);
  const jeheap::Top rows = jeheap::top(report.profile());
  CHECK(rows.unnamed == 0);
  CHECK(rows[1].name == "leak");
  CHECK(rows[1].self.value == 4 * 48);
}

TEST_CASE("a check inside a static's initialiser still sees", "[no-leak-check]") {
  static const std::size_t objects = jeheap::check_leaks([] { leak(); }).objects();
  CHECK(objects == 1);
}

TEST_CASE("budgets", "[no-leak-check]") {
  const auto twice = [] { leak(10), std::free(kept), leak(20), std::free(kept); };
  JEHEAP_CHECK(jeheap::check_allocations([] {}));
  JEHEAP_CHECK(jeheap::check_allocations(twice, {.objects = 2, .bytes = 30}));
  check_counts(jeheap::check_allocations(twice), 2, 30);
  CHECK(!jeheap::check_allocations(twice).clean());
  CHECK(!jeheap::check_allocations(twice, {.objects = 1}).clean());
  CHECK(!jeheap::check_allocations(twice, {.bytes = 29}).clean());
  CHECK(jeheap::check_leaks([] { leak(); }, {.budget = {.objects = 1}}).clean());

  const auto overlapping = [&] { twice(), leak(15), std::free(kept.exchange(std::malloc(7))), std::free(kept); };
  CHECK(jeheap::check_allocations(overlapping).peak_bytes() == 22);
  JEHEAP_CHECK(jeheap::check_allocations(overlapping, {.peak_bytes = 22}));
  const jeheap::LeakReport over = jeheap::check_allocations(overlapping, {.peak_bytes = 21});
  CHECK(!over.clean());
  CHECK(jeheap::detail::describe(over).find("had at the peak 1 object, 15 bytes, in leak") != std::string::npos);
}

TEST_CASE("suppressions", "[no-leak-check][needs-lines]") {
  const auto hidden_by = [](const char* pattern) {
    return jeheap::check_leaks([] { leak(); }, {.suppressions = jeheap::Suppressions().add(pattern)}).clean();
  };
  for (const char* pattern : {"^leak$", "leak(unsigned", "^le*k", "programs/*.cpp$"}) CHECK(hidden_by(pattern));
  for (const char* pattern : {"^eak", "^lea$", "other", "le*z*k"}) CHECK(!hidden_by(pattern));

  std::ofstream("known.supp") << "# comment\r\nleak:^leak$\r\n\r\n leak:long_gone\r\n";
  const auto known = jeheap::Suppressions().add_file("known.supp");
  check_counts(jeheap::check_leaks([] { leak(), kept = new char[64]; }, {.suppressions = known}), 1, 64);
  CHECK(known.unused() == std::vector<std::string>{"long_gone"});
  std::ofstream("bad.supp") << "race:other\n";
  CHECK_THROWS_AS(jeheap::Suppressions().add_file("bad.supp"), jeheap::Error);
  std::ofstream("old-mac.supp") << "# comment\rleak:one\rleak:two\r";
  CHECK(jeheap::Suppressions().add_file("old-mac.supp").unused() == std::vector<std::string>{"one", "two"});
  for (const std::string& text : {std::string("# comment\xe2\x80\xa8leak:one"), std::string("#\0l\0", 4)}) {
    std::ofstream("bad.supp") << text;
    CHECK_THROWS_AS(jeheap::Suppressions().add_file("bad.supp"), jeheap::Error);
  }
  jeheap::save(jeheap::check_leaks([] { leak(4096); }).profile(), "leaks.pb.gz", jeheap::Format::pprof);
}

TEST_CASE("jemalloc's profiler makes no difference to a check", "[no-leak-check]") {
  check_counts(jeheap::check_leaks([] { leak(), mallctl("prof.reset", nullptr, nullptr, nullptr, 0); }), 1, 8);
  check_counts(jeheap::check_leaks([] { set_switch("thread.prof.active", false), leak(); }), 1, 8);
  set_switch("thread.prof.active", true);
}

TEST_CASE("a snapshot inside a scope has each object once, sampled or not", "[no-leak-check]") {
  jeheap::LeakCheck check;
  const jeheap::Profile before = jeheap::snapshot();
  leak(4096);
  {
    const jeheap::SamplingGuard sampling(true);
    leak(1024);
  }
  const double grown = jeheap::snapshot().total().value - before.total().value;
  const bool could_dump = static_cast<bool>(jeheap::status());
  check_counts(check.finish(), 2, 5120);
  CHECK(std::lround(grown) == 5120);
  CHECK(could_dump);
}

TEST_CASE("only_lost finds what the scope drops, of any age, and not what was lost before", "[no-leak-check]") {
  const jeheap::LeakCheckOptions only_lost{.only_lost = true};
  std::thread([] { leak(16), leak(32); }).join();
  const jeheap::LeakReport report = jeheap::check_leaks([] { leak(64), leak(128); }, only_lost);
  check_counts(report, 2, 96);
  CHECK(report.lost_objects() == 2);
  CHECK(jeheap::detail::describe(report).find("allocated before this check began") != std::string::npos);
  check_counts(jeheap::check_leaks([] { std::free(kept), leak(); }, only_lost), 0, 0);

  jeheap::LeakCheck outer(only_lost);
  check_counts(jeheap::check_leaks([] { kept = nullptr; }, only_lost), 1, 8);
  const auto local = std::make_unique<int>();
  check_counts(outer.finish(), 1, 8);
}

thread_local void* volatile kept_by_thread;

TEST_CASE("a report says what holds each leak", "[no-leak-check]") {
  const auto says = [](const jeheap::LeakReport& report, const char* words) {
    INFO(report);
    CHECK(jeheap::detail::describe(report).find(words) != std::string::npos);
  };
  says(jeheap::check_leaks([] { leak(); }), "  held by the variable kept\nnote: all of this is still held");
  says(jeheap::check_leaks([] { kept_by_thread = new char[48]; }),
       "  held by the thread-local variable kept_by_thread\n");
  says(jeheap::check_leaks([] { kept = std::fopen("/dev/null", "r"); }), "bytes\nallocated by fopen, for\n");
  std::unique_ptr<char[]> local;
  says(jeheap::check_leaks([&] { local = std::make_unique<char[]>(700); }), "  held by a local variable\n");
}

struct Owner {
  std::vector<char> bytes = std::vector<char>(100);
};
thread_local Owner per_thread;

// Each is the first use of something that keeps memory. With `leaking`, a real leak sits right beside it.
void use_runtime(int which, bool leaking) {
  const auto maybe_leak = [leaking] {
    if (leaking) leak();
    return 0;
  };
  const std::time_t now = 0;
  std::tm parts = {};
  switch (which) {
    case 0: std::fputws(L"", stderr), std::puts(""), kept = leaking ? std::fopen("/dev/null", "r") : nullptr; break;
    case 1: {
      const std::array<std::jthread, 3> threads = {std::jthread([] {}), std::jthread([] {}), std::jthread(maybe_leak)};
    } break;
    case 2: std::async(std::launch::async, maybe_leak).get(); break;
    case 3: per_thread.bytes[0] = static_cast<char>(maybe_leak()); break;
    case 4: {
      static const Owner once;
      maybe_leak();
    } break;
    case 5:
      std::setlocale(LC_ALL, "C.UTF-8"), static_cast<void>(std::locale("C.UTF-8")),
          kept = leaking ? newlocale(LC_ALL_MASK, "C.UTF-8", nullptr) : nullptr;
      break;
    case 6:
      std::localtime(&now), localtime_r(&now, &parts), std::mktime(&parts), kept = leaking ? strdup("x") : nullptr;
      break;
    case 7: dlclose(dlopen("libresolv.so.2", RTLD_NOW)), dlsym(RTLD_DEFAULT, "absent"), maybe_leak(); break;
    case 8: getpwuid(0), kept = std::strerror(12345), setenv("SOME", "thing", 1), maybe_leak(); break;
    default:
      try {
        static const int never = (throw std::runtime_error(std::regex_replace("abc", std::regex("b"), "x")), 0);
        static_cast<void>(never);
      } catch (const std::runtime_error&) {
        maybe_leak();
      }
  }
}

TEST_CASE("the runtime's own memory is no leak, and a leak beside it is", "[no-leak-check]") {
  for (int which = 0; which < 10; ++which) {
    for (const bool leaking : {false, false, true}) {
      const jeheap::LeakReport report = jeheap::check_leaks([&] { use_runtime(which, leaking); });
      INFO(which << ": " << report);
      CHECK(report.objects() == (leaking ? 1 : 0));
    }
  }
}

TEST_CASE("a generator's values are no leak", "[needs-lines]") {
  const std::string word = GENERATE(std::string(100, 'a'), std::string(100, 'b'));
  CHECK(word.size() > GENERATE(1U, 2U));
}

TEST_CASE("the framework's own memory is no leak") {
  const std::string word(100, 'a');
  const int number = 1;
  INFO("a message that is too long to fit inside a string: " << word);
  UNSCOPED_INFO("another message that is too long to fit inside a string");
  CAPTURE(number);
  SECTION("a section with a name that is too long to fit inside a string") {
    SECTION("an inner one") { CHECK(word.size() == 100); }
  }
  SECTION("a second") { CHECK_THROWS(word.at(200)); }
}

TEST_CASE("output that a reporter captures is no leak") {
  std::cout << std::string(3000, ' ') << '\n';
  SUCCEED();
}

TEST_CASE("a check that is never finished", "[no-leak-check]") { const jeheap::LeakCheck check; }

TEST_CASE("a leak can be ignored") {
  const jeheap::IgnoreLeaks ignore;
  leak();
}

TEST_CASE("a test can opt out") {
  leak();
  jeheap::skip_leak_check();
}

TEST_CASE("plain", "[leaks]") {
  for (std::atomic<int> i = 0; i < 3; ++i) leak(100);  // the loop
  kept = new char[4096];                               // the largest
}

TEST_CASE("in a section", "[leaks]") {
  SECTION("clean") {}
  SECTION("not") { kept = new int; }
}

TEST_CASE("with a generator", "[leaks]") {
  if (GENERATE(1, 2) == 2) kept = new int;
}

TEST_CASE("by a tail call", "[leaks]") {
  void* (*volatile allocate)(std::size_t) = std::malloc;
  allocate(8);
}

TEST_CASE_METHOD(Owner, "in a fixture's method", "[leaks]") { kept = new int; }

TEST_CASE("in a block", "[leaks][no-leak-check]") {
  JEHEAP_CHECK(jeheap::check_leaks([] { leak(); }));
}

TEST_CASE("after the leaks") { SUCCEED(); }
