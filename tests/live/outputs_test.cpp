#include <catch2/catch.hpp>
#include <jeheap/annotate.hpp>

#include "support/awkward.hpp"
#include "support/builds.hpp"

using namespace test;

namespace {

std::string exported(const std::string& format, const std::string& dump, const Words& flags = {}) {
  const Outcome outcome = jeheap_tool(Words{"export", "--format", format, "-"} + flags, {.input = dump});
  REQUIRE(outcome.code == 0);
  CHECK(outcome.out.find_first_of("\x01\x1b\xff") == std::string::npos);
  return outcome.out;
}

jeheap::NamePredicate is(const std::string& name) {
  return [name](std::string_view other) { return other == name; };
}

}  // namespace

TEST_CASE("dot, callgrind_annotate and an XML parser read our exports, whatever the names") {
  const TempDir dir;
  const std::string drawn = must_run({"dot", "-Tsvg"}, {.input = exported("dot", awkward_dump())});
  CHECK(contains(drawn, "Sink::operator&lt;&lt;"));
  CHECK(contains(drawn, "a&quot;b\\N&amp;amp;"));
  CHECK(contains(drawn, "8.1 MiB of 8.1 MiB"));

  const std::string costs = must_run(
      {"callgrind_annotate", "--inclusive=yes", write_file(dir / "calls", exported("callgrind", awkward_dump()))});
  CHECK_THAT(costs,
             Catch::Contains("8,545,117") && Catch::Contains("Sink::operator<<") && Catch::Contains("22,205,74"));

  const Launch flame{.input = exported("svg", awkward_dump())};
  CHECK(must_run({"xmllint", "--xpath", "count(//*[local-name()='g'])", "-"}, flame) == "8\n");
  CHECK(contains(must_run({"xmllint", "--xpath", "string(/)", "-"}, flame), "py::</script><img src=x"));

  double sum = 0;
  for (const std::string& line : split(exported("folded", awkward_dump()), '\n')) sum += std::stod(split(line).back());
  CHECK(std::abs(sum - 22205747) <= 2);
}

TEST_CASE("every export takes a diff, or says why not") {
  const Words base = {"--base", data_file("forms/symbolized.heap")};
  const std::string after = replaced(read_file(base[1]), "4: 8388608", "40: 83886080");
  CHECK(contains(exported("svg", after, base), "load_table: +73.3 MiB"));
  CHECK(contains(exported("svg", after, base), ", grew"));
  CHECK(contains(exported("dot", after, base), "+73.3 MiB"));
  CHECK(contains(exported("callgrind", after, base), "0 8545117 85451173"));
  CHECK(exported("folded", after, base) == "main;load_table 76906056\n");
  CHECK(contains(jeheap_tool(Words{"export", "--format", "symbolized", "-"} + base, {.input = after}).err,
                 "cannot hold a diff"));
}

TEST_CASE("annotate shows source lines, from where the sources are now") {
  const TempDir dir;
  fs::copy(program_source("tree.c"), dir.path());
  must_run({"gcc", "-g", "tree.c", "-o", "tree"}, {.directory = dir.path()});
  const std::string dump = take_dump(dir, {dir / "tree"}, allocators().back());
  const auto listing = jeheap::annotate_source(named(dump), {.function = is("two_calls")});
  REQUIRE(listing.functions.size() == 1);
  const auto& lines = listing.functions[0].lines;
  REQUIRE(lines.size() == 7);
  CHECK(contains(lines[3].text, "calloc(3"));
  CHECK(lines[3].self.value == 4 * mib);
  CHECK(listing.warnings.empty());
  CHECK(jeheap::annotate_source(named(dump), {.function = is("recurse")}).functions.at(0).cumulative.value ==
        700 * 4096);

  fs::remove(dir / "tree.c");
  const Words command = {"annotate", "--function", "^two", dump};
  CHECK(contains(jeheap_tool(command).err, "--source-map"));
  CHECK(contains(jeheap_tool(command + Words{"--source-map", dir.path().string() + '=' + program_source("")}).out,
                 "calloc(3"));
  CHECK(jeheap_tool({"annotate", "--function", "absent", dump}).code == 2);
}

TEST_CASE("two calls on one line stay apart, at the addresses that objdump gives") {
  const TempDir dir;
  must_run(Words{"gcc", "-g", program_source("tree.c"), "-o", dir / "tree"} +
           split(GENERATE("-pie", "-no-pie -fcf-protection")));
  const std::string code = must_run({"objdump", "-d", "--no-show-raw-insn", dir / "tree"});
  for (const std::string& allocator : allocators()) {
    const jeheap::Profile profile = named(take_dump(dir, {dir / "tree"}, allocator));
    const auto calls = jeheap::annotate_calls(profile, {.function = is("two_calls")}).calls;
    REQUIRE(calls.size() == 2);
    CHECK(calls[0].line == calls[1].line);
    CHECK(calls[0].bytes.value == mib);
    CHECK(calls[1].objects.value == 1);
    CHECK_THAT(calls[0].instruction, Catch::StartsWith("call") && Catch::EndsWith("<malloc>"));
    std::ostringstream line;
    line << std::hex << calls[1].address << ":\tcall ";
    CHECK(contains(code.substr(code.find(line.str()), 50), "<calloc@plt>"));
    CHECK(jeheap::annotate_calls(profile, {.function = is("two_calls"), .order = jeheap::CallOrder::bytes})
              .calls[0]
              .offset == calls[1].offset);
    CHECK(jeheap::annotate_calls(profile, {.order = jeheap::CallOrder::count}).calls[0].function == "grab");
  }
}

TEST_CASE("aarch64 instructions are decoded, and another build's are not") {
  const TempDir dir;
  must_run({"aarch64-linux-gnu-gcc", "-O2", "-g", program_source("own_dump.c"), "-o", dir / "arm"});
  const jeheap::Profile profile =
      named(write_file(dir / "dump", must_run({"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", dir / "arm"})));
  CHECK_THAT(jeheap::annotate_calls(profile, {.function = is("main")}).calls.at(0).instruction,
             Catch::StartsWith("blr x"));
  must_run({"aarch64-linux-gnu-gcc", "-O0", "-g", program_source("own_dump.c"), "-o", dir / "arm"});
  const auto listing = jeheap::annotate_calls(profile, {.function = is("main")});
  CHECK(listing.calls.at(0).instruction.empty());
  CHECK(contains(join(listing.warnings), "Pass the same build"));
}
