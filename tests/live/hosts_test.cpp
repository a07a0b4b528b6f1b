// `run` on programs that change who and where they are, or that a guest could break.

#include <csignal>

#include "support/installed.hpp"
#include "support/runs.hpp"

using namespace test;
using Catch::Contains;

namespace {

auto names_the_holder() { return Contains("32.0 MiB  hold"); }
constexpr std::string_view needs_root = "only root can change its identity or its root";

Outcome run_in(const TempDir& dir, const Words& rest, const Launch& launch = {}) {
  return run(run_command(dir, rest), launch);
}

/// Its pid ends the first line that `run` prints.
std::string collector_of(const Outcome& outcome) { return split(split(outcome.err, '\n').at(0)).back(); }

/// For a process that is not our child.
void await_end_of(const std::string& pid) {
  await([&] {
    const std::string status = run({"cat", "/proc/" + pid + "/status"}).out;
    return status.empty() || contains(status, "State:\tZ") || contains(status, "State:\tX");
  });
}

std::string write_script(const std::string& path, const std::string& body) {
  fs::permissions(write_file(path, "#!/bin/sh\n" + body + '\n'), fs::perms::owner_all);
  return path;
}

void open_to_all(const fs::path& directory) {
  fs::permissions(directory, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
}

}  // namespace

TEST_CASE("a worker that drops its privileges, its root or its network still gives dumps, to a private directory") {
  SKIP_UNLESS(getuid() == 0, needs_root);
  const TempDir dir;
  const TempDir empty;
  const std::string mode = GENERATE("drop", "chroot", "no-network");
  if (mode == "no-network") SKIP_UNLESS(run({"unshare", "-n", "true"}).code == 0, needs_namespaces);
  CHECK_THAT(run_in(dir, {fussy_host(), mode, empty.path()}).err, names_the_holder());
  CHECK((fs::status(dir / "dumps").permissions() & fs::perms::others_write) == fs::perms::none);
}

TEST_CASE("a command under su is profiled, even in a login") {
  SKIP_UNLESS(getuid() == 0, needs_root);
  const TempDir dir;
  open_to_all(dir.path());
  open_to_all(installed().root.path());
  fs::copy(fussy_host(), dir / "host");
  for (const Words& login : {Words{}, Words{"--login"}}) {
    const TempDir out;
    CHECK_THAT(run(Words{installed().prefix / "bin/jeheap", "run", "--out", out.path(), "su"} + login +
                   Words{"nobody", "-s", "/bin/sh", "-c", dir / "host" + " hold"})
                   .err,
               names_the_holder());
  }
}

TEST_CASE("a daemon that outlives its launcher goes on giving dumps, and then nothing of ours stays") {
  const TempDir dir;
  const Outcome outcome = run_in(dir, {fussy_host(), "daemon", dir / "go"});
  CHECK(outcome.code == 0);
  REQUIRE_THAT(outcome.err, Contains("still running. Dumps go on coming"));
  write_file(dir / "go", "");
  await_end_of(collector_of(outcome));
  CHECK_THAT(jeheap_tool({"top", "--latest", dir / "dumps"}).out, Contains("32.0 MiB  hold"));
  CHECK(files_in(dir / "dumps").size() == dumps(dir).size());
}

TEST_CASE("a daemon whose collector is ended marks its dumps, so that they are not called steady") {
  const TempDir dir;
  const Outcome outcome = run_in(dir, {"--every", "50ms", fussy_host(), "daemon", dir / "go"});
  REQUIRE_THAT(outcome.err, Contains("still running. Dumps go on coming"));
  await([&] { return dumps(dir).size() >= 10; });
  CHECK(dumps(dir, ".incomplete").empty());
  kill(std::stoi(collector_of(outcome)), GENERATE(SIGTERM, SIGKILL));
  await([&] { return !dumps(dir, ".incomplete").empty(); });
  CHECK_THAT(jeheap_tool({"trend", dir / "dumps"}).out, Contains("a process went on after the last dump"));
  write_file(dir / "go", "");
  await_end_of(split(dumps(dir).back().filename().native(), '.').at(1));
}

TEST_CASE("the limits bound the whole directory, and brief processes leave nothing") {
  for (const Words& limit : {Words{"--keep-files", "5"}, {"--keep-bytes", "40K"}}) {
    const TempDir dir;
    CHECK_THAT(run_in(dir, limit + Words{fussy_host(), "connections", "8"}).err, Contains("8.0 MiB  hold"));
    std::uintmax_t bytes = 0;
    std::uintmax_t largest = 0;
    for (const fs::path& file : dumps(dir))
      bytes += fs::file_size(file), largest = std::max(largest, fs::file_size(file));
    // The highest peak is kept beside what the limit allows.
    CHECK((limit[0] == "--keep-files" ? dumps(dir).size() <= 6 : bytes <= 40 * 1024 + largest));
  }
  const TempDir dir;
  must_run(run_command(dir, {fussy_host(), "connections", "1"}));
  CHECK(dumps(dir, ".f.heap").size() == 1);
}

TEST_CASE("the signal for a dump is passed on aloud if the command handles it, and kills nobody") {
  const TempDir dir;
  Process handler(run_command(dir, {fussy_host(), "handle-signal"}));
  static_cast<void>(handler.await_output("ready"));
  kill(handler.pid(), SIGUSR2);
  const Outcome outcome = handler.wait();
  CHECK(outcome.out == "ready\nhandled\n");
  CHECK_THAT(outcome.err, Contains("so it is passed on, and no dump is taken. For a dump, run: kill -USR2 "));

  must_run({"gcc", "-static", "-o", dir / "static", write_file(dir / "static.c", R"(
    #include <unistd.h>
    int main(void) { return write(1, "ready", 5) != 5 || sleep(2); })")});
  Process unprofiled(run_command(dir, {dir / "static"}));
  static_cast<void>(unprofiled.await_output("ready"));
  kill(unprofiled.pid(), SIGUSR2);
  const Outcome survived = unprofiled.wait();
  CHECK(survived.code == 0);
  CHECK_THAT(survived.err, Contains("The signal is not passed on"));
}

TEST_CASE("a wrapper script's own settings are kept, and do not turn us off in silence") {
  const TempDir dir;
  const auto wrapped = [&](const std::string& settings) {
    return run_in(dir, {write_script(dir / "wrapper", settings + R"( exec "$@")"), "sh", "-c",
                        R"(echo "$MALLOC_CONF $LD_PRELOAD"; exec "$0" hold)", fussy_host()});
  };
  for (const std::string setting : {"MALLOC_CONF=narenas:2", "LD_PRELOAD=libz.so.1"}) {
    const Outcome outcome = wrapped(setting);
    CHECK_THAT(outcome.err, names_the_holder());
    CHECK_THAT(outcome.out, Contains(setting.substr(setting.find('=') + 1)));
  }
  CHECK_THAT(wrapped("MALLOC_CONF=prof:false").err, Contains("cannot be profiled: its MALLOC_CONF has prof:false"));
  CHECK_THAT(wrapped("unset LD_PRELOAD;").err, Contains("LD_PRELOAD or JEHEAP_RUN has been removed"));
}

TEST_CASE("a program's own prefixed jemalloc is profiled, shared, static or stripped, however it is started") {
  const fs::path shared = jemalloc_variant("prefixed");
  SKIP_UNLESS(!shared.empty(), "it needs the reference builds of jemalloc");
  const std::string folder = shared.parent_path();
  const TempDir dir;
  const std::string source = write_file(dir / "own.c", R"(
    #include <stdlib.h>
    void* je_malloc(size_t);
    void* volatile kept;
    void from_own(void) { kept = je_malloc(48 << 20); }
    void from_system(void) { kept = malloc(16 << 20); }
    int main(void) { from_own(), from_system(); })");
  const bool is_shared = GENERATE(true, false);
  must_run(Words{"gcc", "-g", "-o", dir / "own", source} +
           (is_shared ? Words{shared, "-Wl,-rpath," + folder}
                      : Words{folder + "/libjemalloc_pic.a", "-lgcc_s", "-lunwind", "-lm"}));
  must_run({"strip", dir / "own", "-o", dir / "stripped"});
  // The shared one has the soname of ours, so only one of the two can be loaded.
  CHECK_THAT(run_in(dir, {"--jemalloc", allocators().back(), dir / "own"}).err,
             Contains("48.0 MiB  from_own") && Contains(is_shared ? "does not serve malloc" : "16.0 MiB  from_system"));
  CHECK_THAT(run_in(dir, {"env", "sh", "-c", dir / "own"}).err, Contains("48.0 MiB  from_own"));
  CHECK_THAT(run_in(dir, {dir / "stripped"}).err,
             Contains(is_shared || is_x86_64 ? "48.0 MiB  stripped+0x" : "mallctl cannot be found"));
  CHECK_THAT(jeheap_tool({"doctor", dir / "stripped"}).out, Contains("JE_MALLOC_CONF"));
}

TEST_CASE("a program that filters its system calls runs to its end, and the output says what was lost") {
  const TempDir dir;
  const std::string call = GENERATE("seccomp", "prctl");
  for (const char* victim : {"process", "thread"}) {
    const Outcome outcome = run_in(dir, {"--every", "20ms", fussy_host(), "allow-few", call, victim});
    CHECK(outcome.code == 0);
    CHECK_THAT(outcome.err, Contains("seccomp") && Contains("16.0 MiB  hold") && !Contains("was steady"));
  }
  CHECK_THAT(run_in(dir, {fussy_host(), "forbid-few", call}).err, names_the_holder() && !Contains("seccomp"));
}

TEST_CASE("the last dump before a filter on system calls says itself that no more will come") {
  const TempDir dir;
  // The shell waits for a first dump, and then becomes the program, which keeps its pid.
  const std::string script = R"(until ls dumps/jeheap.$$.*.i*.heap 2>&-; do sleep 0.05; done; exec "$@")";
  run_in(dir, {"--every", "20ms", "sh", "-c", script, "sh", fussy_host(), "allow-few", "seccomp", "process"},
         {.directory = dir.path()});
  CHECK(dumps(dir, ".incomplete").empty());
  CHECK_THAT(jeheap_tool({"trend", dir / "dumps"}).err, Contains("not all the time: it filters its own system calls"));
}

TEST_CASE("a host survives at the end of its address space, and on the smallest stack") {
  const TempDir dir;
  for (int i = 0; i < 10; ++i)
    CHECK(run_in(dir, {"--every", "20ms", "prlimit", "--as=300000000", fussy_host(), "exhaust"}).code == 0);
  CHECK_THAT(run_in(dir, {"--sample", "1", fussy_host(), "small-stack"}).err, names_the_holder());
}

TEST_CASE("libraries load as they do alone, or the real cause is named") {
  const TempDir dir;
  CHECK_THAT(run_in(dir, {fussy_host(), "deep-bind", build_plugin(dir, "deep", "1")}).err, Contains("RTLD_DEEPBIND"));

  // The loader must search the program's own path for a plugin, and there finds a C++ library that has nothing in it.
  must_run({"gcc", "-shared", "-xc", "/dev/null", "-Wl,-soname,libstdc++.so.6", "-o", dir / "libstdc++.so.6"});
  build_plugin(dir, "near", "32 << 20");
  must_run({"gcc", "-o", dir / "program", "-Wl,--no-as-needed,-rpath,$ORIGIN", dir / "libstdc++.so.6",
            write_file(dir / "program.c", R"(
    #include <dlfcn.h>
    int main(void) { ((void (*)(void))dlsym(dlopen("near.so", RTLD_NOW), "plugin_entry"))(); })")});
  // It is the one jemalloc here that needs no C++ library itself.
  const std::string allocator = jemalloc_variant("5.3.1");
  SKIP_UNLESS(!allocator.empty(), needs_other_versions);
  CHECK_THAT(run_in(dir, {"--jemalloc", allocator, dir / "program"}).err, Contains("32.0 MiB  near_work"));
}

TEST_CASE("a sanitized child runs, and is named as not profiled") {
  const TempDir dir;
  must_run(
      {"gcc", "-fsanitize=address", "-o", dir / "child", write_file(dir / "child.c", "int main(void) { return 3; }")});
  const Outcome outcome = run_in(dir, {"sh", "-c", R"("$0"; echo $?)", dir / "child"});
  CHECK(outcome.out == "3\n");
  CHECK_THAT(outcome.err, Contains("child cannot be profiled: it was built with a sanitizer"));
}

TEST_CASE("memory of a plugin that was unloaded keeps its name, and is never charged to the next") {
  const TempDir dir;
  const std::string first = build_plugin(dir, "first", "64 << 20");
  const std::string later = build_plugin(dir, "later", "16 << 20");
  const auto after = [&](const Words& plugins, const std::string& allocator = allocators()[0]) {
    return run_in(TempDir(), Words{"--jemalloc", allocator, fussy_host(), "plugins"} + plugins).err;
  };
  CHECK_THAT(after({first, "none"}), Contains("64.0 MiB  first_work"));
  CHECK_THAT(after({first, later}), Contains("64.0 MiB  first_work") && Contains("16.0 MiB  later_work"));
  CHECK_THAT(after({first, later, first}), Contains("128.0 MiB  first_work") && Contains("16.0 MiB  later_work"));
  SKIP_UNLESS(!jemalloc_variant("5.2.1").empty(), needs_other_versions);
  CHECK_THAT(after({first, later}, jemalloc_variant("5.2.1")), Contains("has unloaded a library"));
}

TEST_CASE("code that was moved to anonymous memory keeps its name, in jemalloc's own dumps too") {
  const TempDir dir;
  CHECK_THAT(run_in(dir, {fussy_host(), "move-code"}).err, Contains("32.0 MiB  hot_function"));
  CHECK(jeheap::top(named(take_dump(dir, {fussy_host(), "move-code"}, allocators()[0])))[0].name == "hot_function");
}

TEST_CASE("jemalloc 5.3.1's sizes are right under run, and its own dumps say that they are not") {
  const std::string allocator = jemalloc_variant("5.3.1");
  SKIP_UNLESS(!allocator.empty(), needs_other_versions);
  const TempDir dir;
  CHECK_THAT(run_in(dir, {"--jemalloc", allocator, fussy_host(), "odd-sizes"}).err,
             Contains("64.5 MiB  hold") && !Contains("prof_unbias"));
  CHECK_THAT(warnings_of(named(take_dump(dir, {fussy_host(), "odd-sizes"}, allocator))), Contains("prof_unbias:false"));
}

TEST_CASE("where jemalloc does not weigh each sample, run says that a stack of mixed sizes reads low") {
  SKIP_UNLESS(!jemalloc_variant("5.3.1").empty(), needs_other_versions);
  const auto summary = [](const std::string& allocator, const char* mode) {
    const TempDir dir;
    return run_in(dir, {"--jemalloc", allocator, fussy_host(), mode}).err;
  };
  CHECK_THAT(summary(allocators()[0], "mixed-sizes"), !Contains("very different sizes"));
  for (const char* version : {"5.2.1", "5.3.1"}) {
    CHECK_THAT(summary(jemalloc_variant(version), "mixed-sizes"), Contains("very different sizes"));
    CHECK_THAT(summary(jemalloc_variant(version), "odd-sizes"), !Contains("very different sizes"));
  }
}
