// Installs the build outside the checkout, and depends on it in each way that a user can.

#include <catch2/catch.hpp>

#include "support/fixtures.hpp"

using namespace test;

namespace {

struct Installed {
  TempDir root;
  fs::path prefix;
  fs::path libraries;

  Installed() {
    must_run({"meson", "install", "-C", built_file(""), "--no-rebuild", "--destdir", root.path()});
    for (const auto& entry : fs::recursive_directory_iterator(root.path())) {
      if (entry.path().filename() == "libjeheap.so") libraries = entry.path().parent_path();
      if (entry.path().filename() == "include") prefix = entry.path().parent_path();
    }
    for (const fs::path& file : files_in(libraries / "pkgconfig")) {
      write_file(file, replaced(read_file(file), "prefix=/", "prefix=" + root.path().string() + '/'));
    }
  }

  [[nodiscard]] Launch finding() const {
    return {.env = {{"PKG_CONFIG_PATH", libraries / "pkgconfig"}, {"CMAKE_PREFIX_PATH", prefix}}};
  }
};

const Installed& installed() {
  static const Installed once;
  return once;
}

std::string consumer() { return source_file("tests/consumer"); }

void check_programs(const TempDir& dir) {
  fs::create_directory(dir / "dumps");
  const Launch bare{.directory = dir.path()};
  must_run({dir / "service"},
           {.env = {{"LD_PRELOAD", "libjemalloc.so.2"}, {"MALLOC_CONF", "prof:true"}}, .directory = dir.path()});
  CHECK(jeheap::load(dir / "growth.pb.gz").total().value >= 64 * mib);
  CHECK_THAT(must_run({dir / "offline"}, bare), Catch::StartsWith("6.71089e+07 "));
  CHECK(contains(must_run({installed().prefix / "bin/jeheap", "typical.pb.gz"}, bare), "64.0 MiB"));
  const Outcome leaks = run({dir / "leaks"}, bare);
  CHECK(leaks.code == 0);
  CHECK_THAT(leaks.err, Catch::Contains("in exercise_the_cache"));
}

}  // namespace

TEST_CASE("through pkg-config") {
  const std::string compiler =
      GENERATE("g++ -O0", "g++ -O2 -flto -Wl,--gc-sections -fvisibility=hidden", "clang++-19 -O2 -fuse-ld=lld");
  const TempDir dir;
  for (const auto& [program, package] :
       {std::pair{"service", "jeheap"}, {"offline", "jeheap-symbolize"}, {"leaks", "jeheap-testing"}}) {
    Words flags =
        split(replaced(must_run({"pkg-config", "--cflags", "--libs", package}, installed().finding()), "\n", ""));
    must_run(split(compiler) +
             Words{"-std=c++20", "-Wall", "-Wextra", "-Werror", "-Wl,--as-needed", consumer() + '/' + program + ".cpp",
                   "-o", dir / program} +
             flags);
  }
  check_programs(dir);
}

TEST_CASE("through CMake") {
  const TempDir dir;
  must_run({"cmake", "-G", "Ninja", "-S", consumer(), "-B", dir.path(), "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed"},
           installed().finding());
  must_run({"ninja", "-C", dir.path()});
  check_programs(dir);
}

TEST_CASE("through Meson") {
  const TempDir dir;
  must_run({"meson", "setup", consumer(), dir.path()}, installed().finding());
  must_run({"ninja", "-C", dir.path()});
  check_programs(dir);
}

TEST_CASE("the core needs only fmt and zlib, and nothing links libunwind") {
  Words needed;
  for (const std::string& line : split(must_run({"objdump", "-p", installed().libraries / "libjeheap.so"}), '\n')) {
    if (contains(line, "NEEDED") && !contains(line, "ld-linux")) needed.push_back(split(split(line).back(), '.')[0]);
  }
  std::ranges::sort(needed);
  CHECK(needed == Words{"libc", "libfmt", "libgcc_s", "libm", "libstdc++", "libz"});
  CHECK(!contains(must_run({"pkg-config", "--libs", "--static", "jeheap-testing"}, installed().finding()), "unwind"));
}
