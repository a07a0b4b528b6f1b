// Runs stock jeprof and ours on the same real dumps. docs/jeprof.md lists where they may differ.

#include <catch2/catch.hpp>
#include <regex>

#include "support/fixtures.hpp"

using namespace test;

namespace {

struct Subject {
  TempDir dir;
  std::string program = dir / "tree";
  Words raw;
  Words dumps;

  // With fixed addresses, jeprof can add and subtract separate runs. Old DWARF has no discriminators, which it
  // takes for part of a file's name.
  Subject() {
    must_run({"gcc", "-gdwarf-3", "-gstrict-dwarf", "-no-pie", program_source("tree.c"), "-o", program});
    for (const auto& [argument, rate] : {std::pair{"1", "0"}, {"4", "0"}, {"2", "14"}}) {
      const std::string allocator = raw.empty() ? allocators().front() : allocators().back();
      raw.push_back(
          take_dump(dir, {program, argument}, allocator, std::string("prof_accum:true,lg_prof_sample:") + rate));
      dumps.push_back(write_file(raw.back() + ".own", with_own_frames_only(read_file(raw.back()))));
    }
  }

  // Leaves out what jeprof gets wrong: the allocator's frames, which it keeps, and the runtime's, whose names it
  // guesses. It does not step back from a stack's first address, so an address that `--exclude` drops takes that place.
  static std::string with_own_frames_only(const std::string& dump) {
    std::string text;
    bool keep = true;
    for (const std::string& line : split(dump, '\n')) {
      std::string frames;
      for (const std::string& word : split(line))
        frames += word.size() == 8 && word.starts_with("0x4") ? ' ' + word : "";
      if (!line.starts_with(' ')) keep = !line.starts_with('@') || !frames.empty();
      if (keep) text += (line.starts_with('@') ? "@ 0x10" + frames : line) + '\n';
    }
    return text;
  }
};

const Subject& subject() {
  static const Subject once;
  return once;
}

Outcome ours(const Words& arguments, const Launch& launch = {}) {
  return jeheap_tool(Words{"jeprof"} + arguments, launch);
}

// Lines that come in hash order are sorted, and the addresses that jeprof adds to names go.
// jeprof lists the routines once for each mapping of the program.
std::string canonical(std::string text, bool sorted) {
  if (const std::size_t first = text.find("ROUTINE ="); first != std::string::npos) {
    text = text.substr(0, text.find(text.substr(first, text.find('\n', first) - first), first + 1));
  }
  Words lines = split(std::regex_replace(text, std::regex(R"(<[0-9a-f]{16}>)"), ""), '\n');
  if (sorted) std::ranges::sort(lines);
  return join(lines);
}

void check_same(const std::string& flags, const Words& dumps, const Launch& launch = {}) {
  const Words arguments = Words{"--exclude=^(0+(f|10)|__abi_tag)$", subject().program} + dumps + split(flags);
  const bool unordered = contains(flags, "collapsed") || contains(flags, "dot");
  const Outcome theirs = run(Words{"jeprof"} + arguments, launch);
  const Outcome mine = ours(arguments, launch);
  CAPTURE(flags, mine.err);
  CHECK(theirs.out.size() > 20);
  CHECK(mine.code == theirs.code);
  CHECK(canonical(mine.out, unordered) == canonical(theirs.out, unordered));
}

}  // namespace

TEST_CASE("one dump gives jeprof's output") {
  const std::string flags =
      GENERATE("", "--text --cum", "-text -show_b", "--alloc_space", "--inuse_objects --cum", "--alloc_objects --files",
               "--addresses --cum --nocum", "--lines --focus=recurse", "--focus (?i)^WORK",
               "--ignore=tree.c:1[0-9]$ --alloc_space", "--retain=main|worker|small", "--thread=1",
               "--thread * --show_bytes", "--collapsed", "--dot --maxdegree=20", "--dot --nodecount=4 --heapcheck",
               "--dot --nodefraction=0.3 --edgefraction=0.3", "--list=two_calls|small_items");
  for (const std::string& dump : {subject().dumps[0], subject().dumps[2]}) check_same(flags, {dump});
}

TEST_CASE("sums and differences give jeprof's output") {
  const Words& dumps = subject().dumps;
  check_same("--text", {dumps[0], dumps[1]});
  check_same("--text --cum --base=" + dumps[0], {dumps[1]});
  check_same("--text --base " + dumps[1], {dumps[0]});
  check_same("--text --drop_negative --show_bytes --base=" + dumps[2], {dumps[1]});
}

TEST_CASE("the prompt gives jeprof's output") {
  check_same("--interactive", {subject().dumps[0]},
             {.input = "top3\ntop --cum -recurse\nnonsense\nlist two_calls\nquit\ntop\n"});
}

TEST_CASE("on a whole dump the total is jeprof's, and the allocator is not blamed") {
  for (const std::string& dump : subject().raw) {
    const Words lines = split(ours({subject().program, dump, "--show_bytes"}).out, '\n');
    CHECK(std::abs(std::stod(lines.at(0).substr(7)) - jeprof_total({subject().program, dump})) <= 1);
    CHECK_THAT(lines.at(1), Catch::EndsWith(" grab (inline)") || Catch::EndsWith(" main"));
  }
}

TEST_CASE("pictures, raw output, callgrind and instructions") {
  const Words input = {subject().program, subject().raw[0]};
  for (const auto& [flag, start] :
       {std::pair{"--svg", "<?xml"}, {"--pdf", "%PDF"}, {"--ps", "%!PS"}, {"--gif", "GIF8"}}) {
    CHECK(ours(input + Words{flag}).out.starts_with(start));
  }
  const TempDir dir;
  CHECK(contains(must_run({"jeprof", "--text", write_file(dir / "raw", ours(input + Words{"--raw"}).out)}),
                 " two_calls\n"));
  CHECK(contains(must_run({"callgrind_annotate", write_file(dir / "calls", ours(input + Words{"--callgrind"}).out)}),
                 "4,194,304"));
  CHECK(std::regex_search(ours(input + Words{"--disasm=two_calls"}).out,
                          std::regex(R"( 3\.0 +3\.0 +40[0-9a-f]+: callq? 0x\w+ <calloc>)")));

  const std::string viewer = write_file(dir / "viewer", "#!/bin/sh\ncp \"$1\" \"$0.saw\"\n");
  fs::permissions(viewer, fs::perms::owner_all);
  CHECK(ours(input + Words{"--web"}, {.env = {{"BROWSER", viewer}, {"TMPDIR", dir.path()}}}).code == 0);
  CHECK(contains(read_file(viewer + ".saw"), "two_calls"));
}

TEST_CASE("--symbols names addresses as jeprof does") {
  const std::string dump = read_file(subject().dumps[0]);
  const Launch input{.input = dump.substr(dump.find("MAPPED")) +
                              replaced(split(dump.substr(dump.find("@ 0x10 ") + 7), '\n')[0], " ", "\n") + '\n'};
  CHECK(ours({"--symbols", subject().program}, input).out ==
        must_run({"jeprof", "--symbols", subject().program}, input));
}

TEST_CASE("a link named jeprof is the same, and failures exit 1") {
  const TempDir dir;
  fs::create_symlink(built_file("tools/jeheap"), dir / "jeprof");
  CHECK(must_run({dir / "jeprof", subject().raw[0]}) == ours({subject().program, subject().raw[0]}).out);
  const auto [flag, reason] = GENERATE(table<std::string, std::string>({{"--contentions", "only heap profiles"},
                                                                        {"--in", "ambiguous"},
                                                                        {"--nope", "Unknown option"},
                                                                        {"--nodecount=x", "number expected"},
                                                                        {"--dot", "only one"},
                                                                        {"absent.heap", "cannot open"}}));
  const Outcome outcome = ours({"--text", subject().program, subject().raw[0], flag});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Catch::Contains(reason));
}
