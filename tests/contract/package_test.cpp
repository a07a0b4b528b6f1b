// Installs the build outside the checkout, and depends on it in each way that a user can.

#include <catch2/catch.hpp>

#include "support/installed.hpp"

using namespace test;

namespace {

std::string consumer() { return source_file("tests/consumer"); }

void check_main_job(const std::string& tool) {
  const TempDir dir;
  const Outcome outcome = run({tool, "run", built_file("tests/guest_host"), "spike"}, {.directory = dir.path()});
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, Catch::Contains("64.0 MiB  spike"));
}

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

TEST_CASE("a program that uses all of the first release's interface") {
  const TempDir dir;
  must_run({"sh", "-c",
            "g++ -std=c++20 -g -Wall -Wextra -Werror \"$0\" -o \"$1\" $(pkg-config --cflags --libs jeheap-testing)",
            consumer() + "/whole_api.cpp", dir / "whole_api"},
           installed().finding());
  CHECK(must_run({dir / "whole_api", data_file("logs/5.3.0-log.json")}, {.directory = dir.path()}) ==
        "all is as it was\n");
}

TEST_CASE("programs that use what 1.1 added for services, as C++17 and as C99") {
  const TempDir dir;
  write_file(dir / "CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
    project(consumer C CXX)
    set(CMAKE_C_STANDARD 99)
    set(CMAKE_CXX_STANDARD 17)
    add_compile_options(-g -Wall -Wextra -Wpedantic -Werror)
    find_package(jeheap 1.1 REQUIRED)
    add_executable(in_cpp ${FROM}/service_1_1.cpp)
    target_link_libraries(in_cpp jeheap::jeheap)
    add_executable(in_c ${FROM}/service_1_1.c)
    target_link_libraries(in_c jeheap::symbolize))");
  must_run({"cmake", "-G", "Ninja", "-S", dir.path(), "-B", dir / "built", "-DFROM=" + consumer()},
           installed().finding());
  CHECK_THAT(must_run({"ninja", "-v", "-C", dir / "built"}), !Catch::Contains("++20") && !Catch::Contains("++2a"));
  for (const std::string program : {"in_cpp", "in_c"}) {
    CHECK(must_run({dir / ("built/" + program)},
                   {.env = {{"LD_PRELOAD", "libjemalloc.so.2"}, {"MALLOC_CONF", "prof:true"}},
                    .directory = dir.path()}) == "all is as it was\n");
  }
}

TEST_CASE("the prefix has the manual and completions, and works wherever it is moved") {
  for (const char* file : {"man/man1/jeheap.1", "bash-completion/completions/jeheap", "zsh/site-functions/_jeheap"})
    CHECK(fs::exists(installed().prefix / "share" / file));
  CHECK(contains(must_run({"objdump", "-p", installed().libraries / "libjeheap.so"}), " libjeheap.so.1.1\n"));
  const TempDir dir;
  must_run({"cp", "-a", installed().prefix, dir / "my tools"});
  check_main_job(dir / "my tools/bin/jeheap");
  // As in the portable archive, whose jemalloc is in the folder above the preload library.
  SKIP_UNLESS(allocators().size() > 1, "it needs the reference jemalloc");
  fs::copy(allocators()[1], dir / "my tools/lib/libjemalloc.so.2");
  const Outcome maps = run({dir / "my tools/bin/jeheap", "run", "cat", "/proc/self/maps"}, {.directory = dir.path()});
  CHECK(contains(maps.out, "my tools/lib/libjemalloc.so.2"));
}

TEST_CASE("the Debian package") {
  const TempDir dir;
  // Of this build, with its own prefix. `tools/dev package` builds for /usr.
  const std::string package = split(must_run({source_file("tools/make-deb"), built_file(""), dir.path()}), '\n').at(0);
  CHECK_THAT(must_run({"dpkg-deb", "--field", package, "Depends"}),
             Catch::Contains("libdw1") && Catch::Contains("libjemalloc2"));
  must_run({"dpkg-deb", "-x", package, dir / "root"});
  check_main_job(dir.path() / "root" / installed().prefix.lexically_relative(installed().root.path()) / "bin/jeheap");
}

TEST_CASE("as a Meson subproject from a git URL, with only the core's dependencies; and static") {
  const TempDir dir;
  const Launch in_repository{.directory = dir / "repository"};
  fs::create_directory(dir / "repository");
  must_run(split("cp -a meson.build meson_options.txt include lib tools docs") + Words{dir / "repository"},
           {.directory = source_file("")});
  for (const char* step : {"init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm all"})
    must_run(Words{"git"} + split(step), in_repository);
  fs::copy(consumer() + "/subproject", dir / "user");
  fs::copy(consumer() + "/service.cpp", dir / "user");
  write_file(dir / "user/subprojects/jeheap.wrap", "[wrap-git]\nurl = file://" + dir / "repository" +
                                                       "\nrevision = HEAD\n[provide]\ndependency_names = jeheap\n");
  fs::create_directory(dir / "core");
  for (const char* name : {"fmt", "zlib"})
    fs::copy(split(must_run({"pkg-config", "--path", name}), '\n').at(0), dir / "core");
  const Launch only_core{.env = {{"PKG_CONFIG_LIBDIR", dir / "core"}, {"CMAKE", "/bin/false"}},
                         .directory = dir.path()};
  CHECK_THAT(must_run(split("meson setup user built --buildtype=plain --unity=on --unity-size=100 "
                            "--default-library=static --libdir=lib --prefix") +
                          Words{dir / "prefix"},
                      only_core),
             Catch::Matches("[^]*libdw found: NO[^]*"));
  must_run({"ninja", "-C", "built"}, only_core);
  fs::create_directory(dir / "dumps");
  must_run({dir / "built/service"},
           {.env = {{"LD_PRELOAD", "libjemalloc.so.2"}, {"MALLOC_CONF", "prof:true"}}, .directory = dir.path()});
  CHECK(jeheap::load(dir / "growth.pb.gz").total().value >= 64 * mib);

  // The same build, once it finds the rest, installs all three libraries as archives. It must not take a jeheap that
  // is installed on this machine instead.
  must_run(split("meson setup user built --reconfigure --force-fallback-for=jeheap -Djeheap:testing=enabled"),
           {.directory = dir.path()});
  must_run({"meson", "install", "-C", dir / "built"});
  CHECK(files_in(dir / "prefix/lib", ".a").size() == 3);
  const Launch archives{
      .env = {{"PKG_CONFIG_PATH", dir / "prefix/lib/pkgconfig"}, {"CMAKE_PREFIX_PATH", dir / "prefix"}}};
  for (const Words& configure :
       {Words{"meson", "setup", consumer()}, {"cmake", "-G", "Ninja", "-S", consumer(), "-B"}}) {
    const TempDir user;
    must_run(configure + Words{user.path()}, archives);
    must_run({"ninja", "-C", user.path()});
    CHECK(!contains(must_run({"objdump", "-p", user / "leaks"}), "libjeheap"));
    check_programs(user);
  }
}

TEST_CASE("nothing puts libunwind on a link line") {
  CHECK(!contains(must_run({"pkg-config", "--libs", "--static", "jeheap-testing"}, installed().finding()), "unwind"));
}
