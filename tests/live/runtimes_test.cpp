#include <fmt/format.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <iostream>

#include "support/builds.hpp"

using namespace test;
using Catch::Contains;

namespace {

std::string script(const std::string& name) { return source_file("examples/scripts/" + name); }

// The summary, and the dumps in rising size.
struct Profiled {
  TempDir dir;
  Outcome outcome;
  std::vector<jeheap::Profile> dumps;

  Profiled(const std::string& allocator, const Words& command)
      : outcome(jeheap_tool(Words{"run", "--jemalloc", allocator, "--sample", "64K", "--out", "dumps"} + command,
                            {.directory = dir.path()})) {
    for (const fs::path& file : files_in(dir / "dumps", ".heap")) dumps.push_back(named(file));
    std::ranges::sort(dumps, {}, [](const jeheap::Profile& dump) { return dump.total().value; });
    INFO(outcome.err);
    REQUIRE(outcome.code == 0);
    CHECK(outcome.out.empty());
    CHECK(files_in(dir.path()).size() == 1);
    for (const jeheap::Profile& dump : dumps)
      CHECK(!fs::exists("/tmp/perf-" + std::to_string(dump.metadata().pid.value_or(0)) + ".map"));
  }

  [[nodiscard]] jeheap::TopRow leader() const { return jeheap::top(dumps.back())[0]; }
};

std::string names_in(const jeheap::Profile& profile, const jeheap::Query& query = {}) {
  Words names;
  for (const jeheap::TopRow& row : jeheap::top(profile, query)) names.push_back(row.name);
  return join(names);
}

std::string dump_with_pid(const TempDir& dir, const std::string& pid) {
  return write_file(dir / ("jeprof." + pid + ".0.f.heap"),
                    "heap profile: 3: 70 [0: 0] @ heapprofile\n1: 40 [0: 0] @ 0x1010 0x2008\n1: 20 [0: 0] @ 0x3004\n"
                    "1: 10 [0: 0] @ 0x1011 0x2008\n");
}

}  // namespace

TEST_CASE("Python's functions are charged, with every caller, in forked workers too") {
  const std::string version = GENERATE("3.12", "3.13");
  const std::string python = conda_file("python" + version + "/bin/python" + version);
  SKIP_UNLESS(!python.empty(), needs_conda);
  const auto function = [](const std::string& name) { return "py::" + name + ':' + script("app.py"); };
  for (const std::string& allocator : allocators()) {
    CAPTURE(version, allocator);
    const Profiled app(allocator, {python, script("app.py"), "fork"});
    CHECK_THAT(app.outcome.err, Catch::Matches(".*\n\nIt is unknown whether .*\n\njeheap: python3.1. app.py, [^]*") &&
                                    !Contains("_PyEval") && !Contains("jeheap: warning"));
    CHECK(app.leader().name == function("load_records"));
    CHECK(app.leader().self.value == Approx(48 * mib).epsilon(0.01));
    CHECK(app.leader().callers == Words{function("start"), function("main"), function("<module>")});
    CHECK(self_of(app.dumps.back(), function("work")) == Approx(32 * mib).epsilon(0.01));
    CHECK(self_of(app.dumps.back(), function("Cache.fill")) == Approx(16 * mib).epsilon(0.25));
    CHECK_THAT(names_in(app.dumps.back()), !Contains("_PyEval") && Contains("(the interpreter itself)"));
    CHECK_THAT(names_in(app.dumps.back(), {.keep_std = true}), Contains("_PyEval_EvalFrameDefault"));
    for (const auto format : {jeheap::Format::pprof, jeheap::Format::symbolized})
      CHECK(jeheap::top(jeheap::parse(jeheap::serialize(app.dumps.back(), format), "saved"))[0].name ==
            app.leader().name);
    // Each process's addresses are named by its own map, before they are averaged.
    jeheap::Merger each_named;
    for (const jeheap::Profile& dump : app.dumps) each_named.add(dump);
    must_run({built_file("tools/jeheap"), "merge", app.dir / "dumps", "-o", app.dir / "mean"});
    for (const std::string& name : {function("load_records"), function("work")}) {
      const double mean = self_of(each_named.mean(), name);
      CHECK(self_of(jeheap::load(app.dir / "mean"), name) == Approx(mean).epsilon(1e-9));
      CHECK_THAT(jeheap_tool({app.dir / "dumps"}).out, Contains(fmt::format("{:.1f} MiB  {}", mean / mib, name)));
    }
    for (const fs::path& file : files_in(app.dir / "dumps", ".f.heap"))
      CHECK(jeheap::load(file).total().value > 60 * mib);
  }
}

TEST_CASE("a script's first line, or a flag, tells the runtime") {
  const std::string python = conda_file("python3.12/bin/python3.12");
  SKIP_UNLESS(!python.empty(), needs_conda);
  const TempDir dir;
  fs::permissions(write_file(dir / "app", "#!/usr/bin/env " + python + '\n' + read_file(script("app.py"))),
                  fs::perms::owner_all);
  CHECK_THAT(Profiled(allocators()[0], {dir / "app"}).leader().name, Contains("py::load_records"));
  CHECK_THAT(Profiled(allocators()[0], {"--runtime", "python", "env", dir / "app"}).leader().name,
             Contains("py::load_records"));
  CHECK_THAT(Profiled(allocators()[0], {"env", dir / "app"}).outcome.err, Contains("pass --runtime"));
}

TEST_CASE("a Python script behaves as it does alone") {
  const std::string python = conda_file(GENERATE("python3.12.1/bin/python", "python3.13/bin/python"));
  SKIP_UNLESS(!python.empty(), needs_conda);
  const std::string code = GENERATE(
      "import copy\nx = None\nfor i in range(200): x = {'next': x}\nprint(len(copy.deepcopy(x)))",
      "import threading\nthreading.stack_size(1 << 17)\ndef f(n): return n and 1 + f(n - 1)\n"
      "threading.Thread(target=lambda: print(f(900))).start()",
      "import signal as s\nold = s.signal(s.SIGUSR2, print)\ns.signal(s.SIGUSR2, old)\nprint(old)",
      "import sys, unittest\nsys.stderr = sys.stdout\nclass T(unittest.TestCase):\n  def test(self): "
      "open('/dev/null')\n"
      "unittest.main(testRunner=unittest.TextTestRunner(open('/dev/null', 'w'), warnings=None if sys.warnoptions else "
      "'default'))",
      "import os, sys, warnings\nwarnings.simplefilter('error')\nsys.stderr = sys.stdout\nprint(os.fork() and "
      "os.wait()[1])");
  CAPTURE(python, code);
  const TempDir dir;
  const Outcome ours = jeheap_tool({"run", "--out", dir.path(), python, "-c", code});
  CHECK(ours.code == 0);
  CHECK(ours.out == must_run({python, "-c", code}));
  CHECK_THAT(ours.err, !Contains("Warning"));
}

TEST_CASE("Python without the global lock starts in a venv, and recursion that trampolines cannot carry is explained") {
  const std::string free_threaded = conda_file("python3.13t/bin/python");
  SKIP_UNLESS(!free_threaded.empty(), needs_conda);
  const TempDir dir;
  must_run({free_threaded, "-m", "venv", "--without-pip", dir / "venv"});
  CHECK(jeheap_tool({"run", "--out", dir.path(), dir / "venv/bin/python", "-c", "print(1)"}).out == "1\n");

  const Words deep = {conda_file("python3.12.1/bin/python"), "-c",
                      "import sys\nsys.setrecursionlimit(10**6)\ndef f(n): return n and f(n - 1)\nf(10**5)"};
  CHECK_THAT(jeheap_tool(Words{"run", "--out", dir.path()} + deep).err,
             Contains("trampolines") && Contains("--runtime"));
  CHECK(jeheap_tool(Words{"run", "--out", dir.path(), "--runtime", "none"} + deep).code == 0);
}

TEST_CASE("an older Python gets native frames and a note") {
  const Profiled app(allocators()[0], {"/usr/bin/python3", script("app.py")});
  CHECK_THAT(app.outcome.err, Contains("PyByteArray_Resize") && Contains("from Python 3.12 on"));
  for (const Words& command :
       {Words{"/usr/bin/python3", "-I", "-X", "dev"}, {"env", "PYTHONMALLOC=debug", "/usr/bin/python3"}})
    CHECK(!Profiled(allocators()[0], command + Words{"-c", "pass"}).dumps.empty());
}

TEST_CASE("JavaScript's functions are charged") {
  for (const std::string& allocator : allocators()) {
    const Profiled app(allocator, {"node", script("app.js")});
    CHECK(replaced(app.leader().name, ":5:21", ":5") ==
          "JS:loadRecords " + script("app.js") + ":5");  // Node 18 gives no column
    CHECK(app.leader().self.value == Approx(48 * mib).epsilon(0.01));
    CHECK_THAT(join(app.leader().callers), Catch::Matches("JS:start .*\nJS:main .*\nJS:\\(anonymous\\) .*"));
  }
}

TEST_CASE("Node's workers start, and only a log that was asked for is left") {
  const TempDir dir;
  const TempDir here;
  const Words node = {"run", "--out", dir.path(), "node"};
  const std::string program = write_file(dir / "workers.js", R"js(
    new (require("worker_threads").Worker)("console.log(1)", {eval: true, execArgv: process.execArgv}))js");
  CHECK(jeheap_tool(node + Words{program}, {.directory = here.path()}).out == "1\n");
  CHECK(files_in(here.path()).empty());
  // Not --prof, whose last signal kills Node 18 in about one run of a hundred, with or without us.
  CHECK(jeheap_tool(node + Words{"--log-code", "-e", "1"}, {.directory = here.path()}).code == 0);
  CHECK(files_in(here.path(), "-v8.log").size() == 1);
}

TEST_CASE("beside Node's CPU profiler, run leaves out the flag that can hang it, and says so") {
  const TempDir dir;
  const Words show = {"run", "--out", dir.path(), "--runtime", "node", "sh", "-c", "echo $NODE_OPTIONS"};
  CHECK_THAT(jeheap_tool(show + Words{"--profile"}).out, Contains("--interpreted-frames-native-stack"));
  for (const Outcome& outcome : {jeheap_tool(show + Words{"--prof"}), jeheap_tool(show + Words{"--cpu-prof"}),
                                 jeheap_tool(show, {.env = {{"NODE_OPTIONS", "--cpu-prof"}}})}) {
    CHECK_THAT(outcome.out, Contains("--perf-basic-prof") && !Contains("--interpreted-frames-native-stack"));
    CHECK_THAT(outcome.err, Contains("Node's CPU profiler can hang"));
  }
}

TEST_CASE("Java's methods are charged, whether compiled or interpreted, and without a clean exit") {
  const TempDir classes;
  must_run({"javac", "-d", classes.path(), script("App.java")});
  for (const std::string& allocator : allocators()) {
    const Profiled app(allocator, {"java", "-cp", classes.path(), "App"});
    CHECK(app.leader().name == "java::App.loadRecords");
    CHECK(app.leader().self.value == Approx(96 * mib).epsilon(0.01));
    CHECK(app.leader().callers == Words{"java::App.start", "java::App.main"});
    CHECK_THAT(app.outcome.err, !Contains("cannot be profiled"));
    CHECK(Profiled(allocator, {"java", "-Xint", "-cp", classes.path(), "App"}).leader().name ==
          "java::App.loadRecords");
    CHECK(!Profiled(allocator, {"java", "-XX:-PreserveFramePointer", "-cp", classes.path(), "App"}).dumps.empty());
  }
  const std::string killed = write_file(classes / "Killed.java", R"java(
    public class Killed {
      static Object keep() { return java.nio.ByteBuffer.allocateDirect(64 << 20); }
      public static void main(String[] arguments) throws Exception {
        Object kept = keep();
        Thread.sleep(1000);
        new ProcessBuilder("sh", "-c", "kill -KILL " + ProcessHandle.current().pid()).start().waitFor();
      }
    })java");
  must_run({"javac", "-d", classes.path(), killed});
  const Outcome outcome = jeheap_tool({"run", "--out", classes / "dumps", "java", "-cp", classes.path(), "Killed"});
  CHECK(outcome.code == 128 + SIGKILL);
  CHECK_THAT(outcome.err, Contains("64.0 MiB  java::Killed.keep"));
}

TEST_CASE("a perf map names the call, keeps blanks, and owns up to addresses that were reused") {
  const TempDir dir;
  const std::string dump = dump_with_pid(dir, "4194302");
  const std::string map =
      write_file(dir / "other.map",
                 "1000 10 JS:~get size /my app/a.js:2:14\r\n1000 10 JS:*get size /my app/a.js:2:14\n"
                 "0x2000 0x8 JS:^main /a.js:1:1\n3000 10 first\n3002 10 second\nrubbish\n");
  const jeheap::Profile profile = named(dump, {.perf_maps = {map}});
  CHECK(names_in(profile) == "JS:get size /my app/a.js:2:14\nfirst or second\n0x1011\nJS:main /a.js:1:1");
  CHECK(jeheap::top(profile, {.by = jeheap::GroupBy::file})[0].name == "/my app/a.js");
  CHECK_THAT(warnings_of(profile), Contains("skipped 1 line") && Contains("SymbolizerOptions::perf_maps"));
  CHECK_THAT(warnings_of(named(dump, {.perf_maps = {dump}})), Contains("not a perf map"));
}

TEST_CASE("a JavaScript function is one row, whichever of V8's compilers made its code") {
  const TempDir dir;
  const std::string mark = GENERATE("~", "^", "+", "*", "*'", "+'", "o*", "o+", "o*'");
  const std::string map = write_file(
      dir / "map",
      fmt::format("1000 20 JS:{}open /a.js:1:2\n2000 10 JS:~open /a.js:1:2\n3000 10 JS:open /a.js:1:2\n", mark));
  CHECK(names_in(named(dump_with_pid(dir, "4194302"), {.perf_maps = {map}})) == "JS:open /a.js:1:2");
}

TEST_CASE("an installed package's functions are named without its directory, and are not the standard library's") {
  const TempDir dir;
  const std::string map = write_file(dir / "map",
                                     "1000 20 py::read:/usr/lib/python3.12/json/a.py\n"
                                     "2000 10 py::load:/v/lib/python3.12/site-packages/x/b.py\n"
                                     "3000 10 JS:~f file:///app/node_modules/y/c.js:1:2\n");
  CHECK(names_in(named(dump_with_pid(dir, "4194302"), {.perf_maps = {map}})) == "py::load:x/b.py\nJS:f y/c.js:1:2");
}

TEST_CASE("a map in the shared folder is trusted only if its owner is right") {
  const TempDir dir;
  const std::string dump = dump_with_pid(dir, std::to_string(getpid()));
  const fs::path map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { fs::remove(map); });
  fs::create_symlink(write_file(dir / "real", "3000 10 found\n"), map);
  CHECK_THAT(warnings_of(named(dump)), Contains("not a regular file"));
  fs::remove(map);
  fs::copy(dir / "real", map);
  CHECK_THAT(names_in(named(dump)), Contains("found"));
  SKIP_UNLESS(chown(map.c_str(), 65534, 65534) == 0, "only root can make another user's perf map");
  CHECK_THAT(names_in(named(dump)), !Contains("found"));
  CHECK_THAT(warnings_of(named(dump)), Contains("belongs to another user"));
  CHECK_THAT(names_in(named(dump, {.perf_maps = {map}})), Contains("found"));
}
