#include <catch2/catch.hpp>
#include <csignal>
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "support/runs.hpp"

using namespace test;
using Catch::Contains;

namespace {

std::string host() { return built_file("tests/guest_host"); }

std::multiset<std::string> triggers(const TempDir& dir) {
  std::multiset<std::string> found;
  for (const fs::path& file : dumps(dir)) found.insert(jeheap::load(file).metadata().labels.at("trigger"));
  return found;
}

}  // namespace

TEST_CASE("arguments, streams, the environment and the exit code pass through") {
  const TempDir dir;
  const std::string script = R"(cat; printf '<%s>' "$@" "${LD_PRELOAD##*:}" "$MALLOC_CONF"; echo oops >&2; exit 42)";
  for (const Words& separator : {Words{"--"}, Words{}}) {
    const Outcome outcome =
        run(run_command(dir, Words{"--sample", "4K"} + separator +
                                 Words{"sh", "-c", script, "sh", "", "a b", "[x,y]", "--help", "--", "$(id)"}),
            {.env = {{"LD_PRELOAD", "libz.so.1"}, {"MALLOC_CONF", "narenas:2"}}, .input = "in"});
    CHECK(outcome.code == 42);
    CHECK(outcome.out == "in<><a b><[x,y]><--help><--><$(id)><libz.so.1><prof:true,narenas:2,lg_prof_sample:12>");
    CHECK_THAT(outcome.err, Catch::Matches("jeheap: for a dump .* kill -USR2 [0-9]+\noops\n[^]*"));
  }
  CHECK(run(run_command(dir, {"no-such-program"})).code == 127);
  CHECK(run(run_command(dir, {write_file(dir / "text", "words")})).code == 126);
  CHECK(run(run_command(dir, {"sh", "-c", "kill -SEGV $$"})).code == 128 + SIGSEGV);
  for (const Words& bad :
       {Words{}, {"--every", "soon", "true"}, {"--signal", "KILL", "true"}, {"--jemalloc", "libz.so.1", "true"}})
    CHECK(run(run_command(dir, bad)).code == 2);
  if (const std::string plain = jemalloc_variant("plain"); !plain.empty()) {
    CHECK_THAT(run(run_command(dir, {"--jemalloc", plain, "true"})).err, Contains("built without profiling"));
    CHECK_THAT(run(run_command(dir, {host(), "spike"}), {.env = {{"LD_PRELOAD", plain}}}).err,
               Contains("64.0 MiB  spike"));
  }
}

TEST_CASE("run says what holds the memory and what kept growing, within the limit on files") {
  for (const std::string& allocator : every_jemalloc()) {
    const TempDir dir;
    const Outcome outcome = run(run_command(dir, {"--jemalloc", allocator, "--every", "50ms", "--keep-files", "12",
                                                  "--report", dir / "page.html", "--", host(), "grow"}));
    CHECK(outcome.code == 0);
    CHECK(outcome.out.empty());
    CHECK_THAT(
        outcome.err,
        Catch::Matches(
            R"(.*\n\nMemory is growing: guest_host [^]*\ngrowing .* leak  [^]* MiB  leak [^]*64.0 MiB  hold [^]*)"));
    CHECK(triggers(dir).count("timer") == 11);
    CHECK(triggers(dir).count("peak") == 1);
    CHECK(self_of(named(dumps(dir, ".f.heap").at(0)), "leak") == Approx(240 * mib));
    CHECK_THAT(read_file(dir / "page.html"), Contains("growing"));
    CHECK(jeprof_total({host(), dumps(dir)[0]}) ==
          Approx(jeheap::load(dumps(dir)[0], {.scale_first_sample = true}).total().value));
  }
}

TEST_CASE("a peak is caught however brief it is, even as a child's first act") {
  const TempDir dir;
  const std::string allocator = GENERATE(from_range(every_jemalloc()));
  CAPTURE(allocator);
  CHECK_THAT(run(run_command(dir, {"--jemalloc", allocator, host(), GENERATE("spike", "fork-spike")})).err,
             Contains("64.0 MiB  spike") && Contains("was live at exit"));
  CHECK_THAT(jeheap_tool({dir / "dumps"}).err, Contains("is of no one moment"));
  CHECK_THAT(run(run_command(dir, {"--metric", "alloc_space", host(), "spike"})).err,
             Contains("had dumps already") && Contains("64.0 MiB  spike"));
}

TEST_CASE("a stop and an interrupt reach the command, and the shell sees them") {
  const TempDir dir;
  // As a job of its own, since an orphaned group cannot be stopped. Bash's `wait -f` can spin for ever on such a job.
  const std::string job_control = R"(
import os, signal, sys
job = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, setpgroup=0, setsigdef=[signal.SIGTSTP])
os.write(1, b"%d job\n" % job)
os.write(1, b"%d stopped\n" % os.WSTOPSIG(os.waitpid(job, os.WUNTRACED)[1]))
sys.exit(os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])))";
  Process shell(Words{"python3", "-c", job_control} + run_command(dir, {host(), "serve"}));
  static_cast<void>(shell.await_output("ready"));
  std::map<std::string, std::string> pids;
  for (const std::string& line : split(shell.await_output("job"), '\n')) pids[split(line).at(1)] = split(line)[0];
  const auto stopped = [&](const char* which) { return contains(read_file("/proc/" + pids[which] + "/stat"), ") T "); };
  kill(std::stoi(pids["job"]), SIGTSTP);
  CHECK_THAT(shell.await_output("stopped"), Contains('\n' + std::to_string(SIGTSTP) + " stopped"));
  await([&] { return stopped("ready"); });
  CHECK_THAT(jeheap_tool({"doctor", "--pid", pids["ready"]}).out,
             Contains(dir / "dumps/jeheap.") && !Contains("nothing is dumped"));
  kill(std::stoi(pids["job"]), SIGCONT);
  await([&] { return !stopped("job") && !stopped("ready"); });
  kill(std::stoi(pids["job"]), SIGTERM);
  CHECK(shell.wait().code == 128 + SIGTERM);

  const std::string status =
      "import signal, subprocess, sys; signal.signal(2, signal.SIG_DFL); "
      "print(subprocess.run(sys.argv[1:]).returncode)";
  CHECK(must_run(Words{"python3", "-c", status} + run_command(dir, {"sh", "-c", "kill -INT $$"})) == "-2\n");
}

TEST_CASE("a summary that cannot be written costs neither the page nor the exit code") {
  const TempDir dir;
  const Words command = run_command(dir, {"--report", dir / "page.html", "sh", "-c", "sleep 0.3; exit 3"});
  CHECK(run(Words{"bash", "-c", R"("$@" 2>&1 | true; exit "${PIPESTATUS[0]}")", "bash"} + command).code == 3);
  CHECK(fs::exists(dir / "page.html"));
  // Standard error is a file here, which the command may no longer write to.
  CHECK(run(run_command(dir, {"sh", "-c", "ulimit -f 0; exit 3"})).code == 3);
}

TEST_CASE("a signal asks for a dump, others pass through, and a killed program's dumps stay") {
  const int number = GENERATE(SIGTERM, SIGKILL);
  const TempDir dir;
  Process runner(run_command(dir, {host(), "serve"}));
  const pid_t server = std::stoi(runner.await_output("ready"));
  kill(runner.pid(), SIGUSR2);
  await([&] {
    return std::ranges::any_of(dumps(dir),
                               [](const fs::path& file) { return contains(file.filename().native(), ".m"); });
  });
  kill(number == SIGKILL ? server : runner.pid(), number);
  const Outcome outcome = runner.wait();
  CHECK(outcome.code == 128 + number);
  CHECK_THAT(outcome.err, Contains("32.0 MiB  hold") && Contains("no dump at exit"));
  CHECK(triggers(dir).count("signal") == 1);
}

TEST_CASE("the loss of the collector is said at once, and marked for whoever reads the dumps") {
  const TempDir dir;
  Process runner(Words{"sh", "-c", R"(exec "$@" 2>&1)", "sh"} + run_command(dir, {"--every", "50ms", host(), "serve"}));
  const std::string opening = runner.await_output("ready");
  await([&] { return dumps(dir).size() >= 8; });
  std::smatch collector;
  REQUIRE(std::regex_search(opening, collector, std::regex("kill -USR2 ([0-9]+)")));
  kill(std::stoi(collector[1]), SIGKILL);
  static_cast<void>(runner.await_output("the collector has been ended"));
  CHECK_THAT(jeheap_tool({"trend", dir / "dumps"}).err, Contains(".incomplete says that"));
  kill(runner.pid(), SIGTERM);
  const Outcome outcome = runner.wait();
  CHECK(outcome.code == 128 + SIGTERM);
  CHECK_THAT(outcome.out, Contains("32.0 MiB  hold") && !Contains("was steady"));
}

TEST_CASE("the command outlives the collector even if nobody reads the warning of that") {
  const TempDir dir;
  // The reader of the messages leaves after the first, which names the collector.
  const std::string script = R"script(
    exec 3>&1
    "$@" 2>&1 >&3 | { read -r line; exec <&-; echo "${line##* }" >collector.tmp; mv collector.tmp collector; }
    exit "${PIPESTATUS[0]}")script";
  const std::string command =
      "until [ -e collector ]; do sleep 0.05; done; kill -KILL $(cat collector); sleep 0.5; echo alive; exit 3";
  const Outcome outcome =
      run(Words{"bash", "-c", script, "bash"} + run_command(dir, {"sh", "-c", command}), {.directory = dir.path()});
  CHECK(outcome.out == "alive\n");
  CHECK(outcome.code == 3);
}

TEST_CASE("children get their own dumps, and programs are reported apart") {
  const TempDir dir;
  const std::string other = build_holder(dir);
  const Outcome outcome = run(run_command(dir, {"sh", "-c", R"("$0" fork; "$1"; ls >/dev/null)", host(), other}));
  CHECK_THAT(outcome.err,
             Contains("of 2 processes") && Contains("8.0 MiB  leak") && Contains("16.0 MiB  shop::fill_vector"));
  CHECK_THAT(jeheap_tool({dir / "dumps"}).out,
             Contains("== guest_host ==") && Contains("== holder ==") && !Contains("unknown program"));

  const auto all = nlohmann::json::parse(jeheap_tool({"top", "--json", dir / "dumps"}).out);
  CHECK(all["programs"][0]["program"] == other);
  CHECK(all["programs"][1]["rows"][0]["self"]["value"].get<double>() == Approx(16 * mib));
  CHECK(all["total"] == all["programs"][0]["total"]);
  CHECK_THAT(jeheap_tool({dir / "dumps", "--program", "guest_host"}).out, Contains("hold") && !Contains("shop"));
  CHECK_THAT(jeheap_tool({dir / "dumps", "--program", "absent"}).err, Contains("guest_host, holder"));
  const Outcome folded = jeheap_tool({"export", "--format", "folded", dir / "dumps"});
  CHECK_THAT(folded.out, Contains("shop") && !Contains("leak"));
  CHECK_THAT(folded.err, Contains("this is holder alone"));
}

TEST_CASE("a fork that is only a little larger does not stand in for its parent, whichever is read first") {
  const TempDir dir;
  const Words start = GENERATE(Words{}, Words{"unshare", "-rpf", "--mount-proc"});
  if (!start.empty()) SKIP_UNLESS(has_namespaces(), needs_namespaces);
  CHECK_THAT(run(start + run_command(dir, {host(), "fork-little"})).err,
             Contains("256.0 MiB  hold") && !Contains("MiB  leak"));
}

TEST_CASE("a program that cannot be profiled still runs, and run says why") {
  const TempDir dir;
  const std::string plain = write_file(dir / "plain.c", "int main(void) { return 3; }");
  const std::string own = write_file(dir / "own.c", R"(
    static char pool[1 << 24], *next = pool;
    void* malloc(unsigned long size) { return (next += (size + 15) / 16 * 16) - (size + 15) / 16 * 16; }
    void free(void* object) {}
    int main(void) { return 3; })");
  const auto check = [&](const Words& flags, const std::string& reason) {
    if (!flags.empty()) must_run(Words{"gcc", "-o", dir / "program"} + flags);
    const Outcome outcome = run(run_command(dir, {dir / "program"}));
    CHECK(outcome.code == 3);
    CHECK_THAT(outcome.err, Contains("cannot be profiled: " + reason) && !Contains("Live heap"));
  };
  check({plain, "-static"}, "it is static");
  check({plain, "-static-pie"}, "it is static");
  check({plain, "-fsanitize=address"}, "it was built with a sanitizer");
  check({own}, "it has its own allocator");
  CHECK_THAT(run(run_command(dir, {host(), "own-pool"})).err, Contains("It may have its own allocator"));
  must_run({"gcc", "-o", dir / "program", plain});
  if (chown((dir / "program").c_str(), 65534, 65534) == 0)
    fs::permissions(dir / "program", fs::perms::set_uid, fs::perm_options::add);
  else
    fs::remove(dir / "program"), fs::create_symlink("/bin/su", dir / "program");
  CHECK_THAT(run(run_command(dir, {dir / "program", "--version"})).err, Contains("it is setuid"));
}

TEST_CASE("our stacks are libgcc's, through signals, realigned frames, threads and fibers") {
  const TempDir dir;
  // The emulated machine has no Clang.
  const std::string holder = build_holder(dir, is_x86_64 ? "clang++-19 -O2 -g" : "g++ -O2 -g");
  for (const Words& command : {Words{host(), "odd-stacks"}, {holder}}) {
    const TempDir ours;
    must_run(run_command(ours, Words{"--sample", "1"} + command));
    const auto large_stacks = [](const std::string& dump) {
      const std::string folded =
          jeheap_tool({"export", "--format", "folded", "--no-symbolize", "--keep-std", dump}).out;
      // On aarch64 a signal handler returns to the vDSO, whose page differs from run to run.
      Words lines = split(std::regex_replace(folded, std::regex(";0xffff[0-9a-f]{5}"), ";vdso+"), '\n');
      std::erase_if(lines, [](const std::string& line) { return std::stod(split(line).back()) < mib; });
      return lines;
    };
    const Words theirs = large_stacks(take_dump(dir, command, allocators()[0]));
    CHECK(theirs.size() >= 4);
    CHECK(large_stacks(dumps(ours, ".f.heap").at(0)) == theirs);
  }
}

TEST_CASE("the guest never crashes, hangs or disturbs its host") {
  for (const std::string& allocator : every_jemalloc()) {
    CAPTURE(allocator);
    const TempDir dir;
    const auto as_guest = [&](const std::string& mode) {
      return run(run_command(
          dir, {"--jemalloc", allocator, "--sample", "1", "--every", "20ms", "--keep-files", "2", host(), mode}));
    };
    for (const std::string mode : {"soak", "descriptors", "dlerror"}) {
      // With no hook the unwinder is jemalloc's, which hangs in a child that was forked during a dlopen.
      if (mode == "soak" && allocator == jemalloc_variant("5.2.1")) continue;
      const Outcome outcome = as_guest(mode);
      INFO(mode << outcome.err);
      CHECK(outcome.code == 0);
    }
    CHECK(as_guest("exit-in-handler").code == 7);
    const Outcome last_thread = as_guest("leave-main");
    CHECK(last_thread.out == "flushed at exit\n");
    CHECK_THAT(last_thread.err, Contains("16.0 MiB  hold"));
  }
}

TEST_CASE("many short programs end at once, and namespaces and identities can change") {
  const TempDir dir;
  CHECK(run(run_command(dir, {"bash", "-c", "for i in {1..300}; do (/bin/true); done"})).code == 0);
  CHECK(dumps(dir).size() < 30);
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  CHECK_THAT(run(run_command(dir, {"unshare", "-r", host(), "spike"})).err, Contains("64.0 MiB  spike"));
  SKIP_UNLESS(getuid() == 0, "only root can change its identity");
  CHECK(run(run_command(dir, {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "id", "-u"})).out ==
        "65534\n");
}

TEST_CASE("a dump that cannot be written is reported, and the program is unharmed") {
  const TempDir dir;
  const Outcome outcome = run(run_command(dir, {"prlimit", "--fsize=2000", host(), "spike"}));
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, Contains("is not being profiled: a short write"));
  CHECK(files_in(dir / "dumps").empty());
}
