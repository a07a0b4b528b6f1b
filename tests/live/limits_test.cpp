// Input beyond the limits, outputs that fail, and names that are not text.

#include <catch2/catch.hpp>
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/awkward.hpp"
#include "support/logs.hpp"

using namespace test;
using Catch::Contains;

namespace {

// In the script, `jeheap` is the tool with 4 GiB of address space.
Outcome shell(const std::string& script, const TempDir& dir) {
  return run(
      {"bash", "-c", R"(jeheap() { prlimit --as=$((4 << 30)) "$0" "$@"; }; )" + script, built_file("tools/jeheap")},
      {.directory = dir.path()});
}

std::string one_stack(std::size_t depth) {
  return "heap profile: 1: 8 [0: 0] @ heapprofile\n1: 8 [0: 0] @ " + join(Words(depth, "0x10"), " ") + '\n';
}

}  // namespace

TEST_CASE("a small gzip of 16 GiB and an endless stream are refused under a cap on memory") {
  const TempDir dir;
  const auto [script, remedy] = GENERATE(table<std::string, std::string>({
      {"head -c 64M /dev/zero | gzip >piece; for i in {1..256}; do cat piece; done >bomb; jeheap bomb", "--max-line"},
      {"yes $(seq 500) | head -c 64M | gzip >piece; for i in {1..256}; do cat piece; done >bomb; jeheap bomb",
       "--max-input"},
      {"jeheap /dev/zero", "--max-line"},
      {"{ echo heap_v2/1; yes '  t1: 1: 8 [0: 0]'; } | jeheap -", "--max-input"},
      {R"({ echo '{"a":"'; yes; } | jeheap lifetimes -)", "--max-line"},
      {R"({ echo '{"a":'; yes '['; } | jeheap lifetimes -)", "--max-nesting"},
      {R"({ echo '{"stack_traces":[['; yes '"0x1",'; } | jeheap lifetimes -)", "--max-depth"},
      {R"({ echo '{"a":['; yes 1,; } | jeheap lifetimes - --max-input 50M)", "--max-input"},
  }));
  const Outcome outcome = shell(script, dir);
  CAPTURE(script);
  CHECK(outcome.code == 2);
  CHECK_THAT(outcome.err, Contains("limit") && Contains(remedy));
}

TEST_CASE("a good file that does not fit under a cap on address space is not called bad") {
  const TempDir dir;
  fs::copy(data_file("forms/clean.heap"), dir / "good");
  const std::string large = "cp /bin/true large; truncate -s 5G large; ";
  CHECK_THAT(shell(large + "jeheap inspect large", dir).err, Contains("raise ulimit -v"));
  CHECK_THAT(shell(large + "jeheap good --binary large", dir).err, Contains("raise ulimit -v"));
  // A thread's stack is then too large to be had.
  CHECK(shell("ulimit -s $((5 << 20)); jeheap good good --jobs 2", dir).code == 0);
}

TEST_CASE("each limit holds at its edge, and can be raised") {
  const TempDir dir;
  CHECK(jeheap_tool({write_file(dir / "edge", one_stack(16'384))}).code == 0);
  const std::string deep = write_file(dir / "deep", one_stack(200'000));
  CHECK_THAT(jeheap_tool({write_file(dir / "over", one_stack(16'385))}).err, Contains("--max-depth"));
  for (const Words& command :
       {Words{"top"}, {"export", "--format", "svg"}, {"export", "--format", "dot"}, {"report", "-o", "-"}})
    CHECK(jeheap_tool(command + Words{deep, "--max-depth", "200000"}).code == 0);
  must_run({built_file("tools/jeheap"), "merge", deep, "--max-depth", "200000", "-o", dir / "deep.pb.gz"});
  CHECK_THAT(jeheap_tool({dir / "deep.pb.gz"}).err, Contains("--max-depth"));

  const std::string wide = write_file(dir / "wide", one_stack(1) + '#' + std::string(16U << 20U, 'x') + '\n');
  CHECK_THAT(jeheap_tool({wide}).err, Contains("line 3") && Contains("--max-line"));
  CHECK(jeheap_tool({wide, "--max-line", "17M"}).code == 0);

  const std::string nested = write_file(
      dir / "nested", "{\"a\":" + std::string(100'000, '[') + std::string(100'000, ']') + ',' + make_log({}).substr(1));
  CHECK(jeheap_tool({"lifetimes", nested, "--max-nesting", "100000"}).code == 2);
  CHECK(jeheap_tool({"lifetimes", nested, "--max-nesting", "100001"}).code == 0);
}

TEST_CASE("a failed write never exits 0, and never damages what was there") {
  const TempDir dir;
  fs::copy(data_file("forms/symbolized.heap"), dir / "good");
  fs::copy(data_file("bad/cut-inside-a-line.heap"), dir / "bad");
  const std::string command = GENERATE("merge", "report", "trace", "export --format svg", "diff good");
  CAPTURE(command);
  write_file(dir / "out", "precious");
  CHECK(shell("jeheap " + command + " bad -o out", dir).code == 2);
  CHECK(shell("ulimit -f 0; jeheap " + command + " good -o out &>/dev/null", dir).code == 2);
  CHECK(read_file(dir / "out") == "precious");
  CHECK(files_in(dir.path()).size() == 3);

  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  fs::create_directory(dir / "disk");
  const Outcome full = run({"unshare", "-rm", "sh", "-c",
                            "mount -t tmpfs -o size=4k none disk && cp out disk && \"$0\" " + command +
                                " good -o disk/out; echo $?; ls -A disk; cat disk/out",
                            built_file("tools/jeheap")},
                           {.directory = dir.path()});
  CHECK(full.out == "2\nout\nprecious");
  CHECK_THAT(full.err, Contains("No space left"));
}

TEST_CASE("a closed pipe or a full standard output is a failure") {
  const TempDir dir;
  fs::copy(data_file("forms/symbolized.heap"), dir / "good");
  const std::string command = GENERATE("good", "export --format pprof good", "--help", "--version",
                                       "jeprof --text good", "addr2line -e /bin/true 0x1");
  CAPTURE(command);
  const std::string closed = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; jeheap " + command + " >&4";
  CHECK(shell(closed, dir).code == 128 + SIGPIPE);
  CHECK_THAT(shell("trap '' PIPE; " + closed + " || echo failed >&2", dir).err,
             Contains("Broken pipe") && Contains("failed"));
  CHECK(shell("jeheap " + command + " >/dev/full", dir).code != 0);
}

TEST_CASE("an interrupt leaves the old file or the whole new one, and nothing else") {
  const TempDir dir;
  fs::copy(data_file("forms/symbolized.heap"), dir / "good");
  // strace sends the signal as each of these calls is made.
  for (const std::string call : {"read", "write", "fsync", "rename"}) {
    write_file(dir / "out", "precious");
    CHECK(run({"strace", "-o", "/dev/null", "-e", "inject=" + call + ":signal=INT", built_file("tools/jeheap"),
               "report", "good", "-o", "out"},
              {.directory = dir.path()})
              .code == 128 + SIGINT);
    const std::string left = read_file(dir / "out");
    CHECK((left == "precious" || left.ends_with("</html>\n")));
    CHECK(files_in(dir.path()).size() == 2);
  }
}

TEST_CASE("no command writes over an input, by any name") {
  const TempDir dir;
  const std::string good = read_file(data_file("forms/symbolized.heap"));
  write_file(dir / "in/a.heap", good);
  write_file(dir / "in/cut.heap", "heap_v2/1\n");
  write_file(dir / "log", make_log({}));
  fs::create_symlink("in/a.heap", dir / "link");
  fs::create_hard_link(dir / "in/a.heap", dir / "twin");
  for (const std::string command :
       {"merge in --skip-unreadable -o in/a.heap", "merge in --skip-unreadable -o in/cut.heap", "report link -o twin",
        "export --format folded - -o link <twin", "diff link log -o twin", "trace log -o log",
        "trace log --maps-from twin -o link", "jeprof --interactive link <<<'callgrind twin'"}) {
    CAPTURE(command);
    CHECK_THAT(shell("jeheap " + command, dir).err, Contains("would overwrite an input"));
    CHECK(read_file(dir / "link") == good);
  }
  fs::copy("/bin/true", dir / "program");
  write_file(dir / "perf-1.map", "1000 10 f\n");
  for (const auto& [command, file] : {std::pair<std::string, std::string>{"report link -o program", "program"},
                                      {"report link -o perf-1.map", "perf-1.map"},
                                      {"trace log -o in/a.heap", "in/a.heap"},
                                      {"run --report program true", "program"}}) {
    const std::string before = read_file(dir / file);
    CHECK_THAT(shell("jeheap " + command, dir).err, Contains("would overwrite a"));
    CHECK(read_file(dir / file) == before);
  }
}

TEST_CASE("odd bytes in names, threads and paths stay text in every output") {
  const TempDir dir;
  const std::string text = replaced(awkward_dump(), "/opt/demo/server", "/opt/\x07\xc3\"'$(touch ran)<\xe2\x80\xae");
  const std::string dump = write_file(dir / "a\x1b[2J\n\xff`touch ran`.heap", text);
  const std::string log = write_file(dir / "log", make_log({{0, 1, 1, 8}}, 0, "\x07\"<\xff"));
  for (const Words& command : {Words{dump},
                               {dump, "--by", "thread"},
                               {dump, "--by", "module", "--json"},
                               {dump, "--by", "module"},
                               {dump, "--thread", "none"},
                               {"diff", dump, dump},
                               {"trend", dump, dump},
                               {"trend", dump, dump, "--json"},
                               {"export", "--format", "folded", dump},
                               {"export", "--format", "dot", "--by", "module", dump},
                               {"export", "--format", "svg", "--by", "module", dump},
                               {"export", "--format", "callgrind", dump},
                               {"report", dump, "-o", "-"},
                               {"trace", dump, "--by", "thread", "-o", "-"},
                               {"lifetimes", log, "--by", "thread"},
                               {"lifetimes", log, "--by", "thread", "--json"},
                               {"jeprof", "--text", dump},
                               {"jeprof", "--svg", dump},
                               {"run", "--out", dump + "s", dump}}) {
    CAPTURE(command);
    const Outcome outcome = jeheap_tool(command, {.directory = dir.path()});
    const std::string all = outcome.out + outcome.err;
    CHECK(all.size() > 40);
    CHECK(std::ranges::none_of(all, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }));
    CHECK_NOTHROW(nlohmann::json(all).dump());  // which wants valid UTF-8
    if (outcome.out.starts_with('{')) CHECK(nlohmann::json::accept(outcome.out));
  }
  CHECK(!fs::exists(dir / "ran"));
}
