#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <iostream>
#include <random>
#include <set>

#include "model/data.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace test;
using jeheap::ErrorCode;
using jeheap::Metric;

namespace {

std::string clean_text() { return read_file(data_file("forms/clean.heap")); }

std::string each_line(const std::string& text,
                      const std::function<std::string(const std::string&, std::size_t)>& change) {
  std::string result;
  std::size_t number = 0;
  for (const std::string& line : split(text, '\n')) result += change(line, number++) + '\n';
  return result;
}

std::string utf16(const std::string& text, bool little) {
  std::string result;
  for (const char c : text) result += little ? std::string{c, '\0'} : std::string{'\0', c};
  return result;
}

std::string summary(const jeheap::Profile& profile) {
  std::string text;
  for (const auto by : {jeheap::GroupBy::address, jeheap::GroupBy::thread, jeheap::GroupBy::module}) {
    for (const auto& row : jeheap::top(profile, {.by = by}))
      text += row.name + ' ' + std::to_string(row.cumulative.value) + '\n';
  }
  return text;
}

}  // namespace

TEST_CASE("every sample dump gives its totals") {
  const Words lines = split(read_file(data_file("expected.tsv")), '\n');
  REQUIRE(lines.size() > 20);
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const Words fields = split(lines[i], '\t');
    CAPTURE(fields[0]);
    const auto profile = jeheap::load(data_file(fields[0]));
    CHECK(std::abs(profile.total().value - std::stod(fields[1])) <= 0.51);
    CHECK(std::abs(profile.total(Metric::inuse_objects).value - std::stod(fields[2])) <= 0.51);
    CHECK(!contains(join(profile.warnings()), "add up"));
  }
}

TEST_CASE("a production dump gives its totals") {
  const fs::path path = source_file("../shared/dumps/public/pprofutils-jemalloc.heap");
  SKIP_UNLESS(fs::exists(path), "the production dump is not part of this repository");
  const auto profile = jeheap::load(path);
  CHECK(std::round(profile.total().value) == 182546748483.0);
  double by_thread = 0;
  for (const auto& row : jeheap::top(profile, {.by = jeheap::GroupBy::thread})) by_thread += row.self.value;
  CHECK(by_thread == Approx(profile.total().value).epsilon(1e-12));
}

TEST_CASE("a dump reads the same after a terminal, an editor, a shell or a log") {
  const std::string name = GENERATE("forms/clean.heap", "real/5.3.0-libgcc.heap", "real/3.6.0-sampled.heap");
  const std::string text = read_file(data_file(name));
  const auto prefixed = [&](const std::string& before, const std::string& after) {
    return each_line(
        text, [&](const std::string& line, std::size_t n) { return before + std::to_string(n * 7) + after + line; });
  };
  const std::map<std::string, std::string> forms = {
      {"utf-16le", "\xff\xfe" + utf16(replaced(text, "\n", "\r\n"), true)},
      {"utf-16be with no mark", utf16(text, false)},
      {"doubled returns", replaced(text, "\n", "\r\r\n")},
      {"returns only", replaced(text, "\n", "\r")},
      {"blank lines", replaced(text, "\n", "\n\n")},
      {"tabs", replaced(text, "\n  ", "\n\t")},
      {"no-break spaces", replaced(text, " ", "\xc2\xa0")},
      {"colours", "\x1b]0;title\a" + replaced(text, "\n", "\x1b[0m\x1b[K\n\x1b[32m")},
      {"dos end", text + "\x1a"},
      {"prompts", "user@host:~$ cat x.heap\n" + text + "user@host:~$ \n"},
      {"markdown", "Here is the heap profile:\n```\n" + text + "```\n"},
      {"indented", prefixed("", "\t")},
      {"quoted", each_line(text, [](const std::string& line, std::size_t) { return "> " + line; })},
      {"container log", prefixed("2026-01-02T03:04:05.", "Z stdout F ")},
      {"syslog", prefixed("Jan  2 03:04:05 host server[", "]: ")},
      {"one message", "[2026-01-02 03:04:05] INFO dump: " + text},
      {"json string", R"({"level":"info","msg":")" + replaced(text, "\n", "\\n") + R"(","time":1})"},
      {"json lines", each_line(text, [](const std::string& line,
                                        std::size_t) { return R"({"log":")" + line + R"(\n","stream":"stdout"})"; })},
      {"wrapped at 80", must_run({"fold", "-w", "80"}, {.input = text})},
      {"wrapped at 81", must_run({"fold", "-w", "81"}, {.input = text})},
      {"wrapped at blanks", must_run({"fold", "-s", "-w", "80"}, {.input = text})},
      {"two gzip members",
       must_run({"gzip"}, {.input = text.substr(0, 100)}) + must_run({"gzip"}, {.input = text.substr(100)})},
  };
  const std::string expected = summary(jeheap::parse(text, "x"));
  for (const auto& form : forms) {
    CAPTURE(name, form.first);
    const auto profile = jeheap::parse(form.second, "x");
    CHECK(summary(profile) == expected);
    CHECK(profile.warnings().empty());
  }
}

TEST_CASE("a log's own lines are skipped only if nothing is lost") {
  const auto profile =
      jeheap::parse(replaced(clean_text(), "@ 0x55d0c0001170", "request took 3 ms\n@ 0x55d0c0001170"), "x");
  CHECK(std::round(profile.total().value) == 22205747);
  CHECK(contains(join(profile.warnings()), "line 11"));
  const std::string hidden = replaced(replaced(clean_text(), "@ 0x55d0c0001170", "? 0x55d0c0001170"),
                                      "  t*: 4: 8388608 [0: 0]\n  t3: 4: 8388608 [0: 0]\n", "");
  CHECK(error_of([&] { jeheap::parse(hidden, "x"); }).code() == ErrorCode::malformed);
}

TEST_CASE("bad files are refused with their name, the line and the cause") {
  const auto [name, code, words] = GENERATE(table<std::string, ErrorCode, std::string>({
      {"count-overflows.heap", ErrorCode::malformed, "line 9: a number overflows"},
      {"cut-between-stacks.heap", ErrorCode::truncated, "line 10: the dump is truncated"},
      {"cut-gzip.heap.gz", ErrorCode::truncated, "line 9: the gzip stream is truncated"},
      {"cut-inside-a-line.heap", ErrorCode::truncated, "line 8: the dump is truncated"},
      {"empty.heap", ErrorCode::not_a_profile, "line 1: the file is empty"},
      {"stats-not-a-dump.heap", ErrorCode::not_a_profile, "line 1: this is jemalloc's statistics"},
  }));
  const std::string path = data_file("bad/" + name);
  const jeheap::Error error = error_of([&] { jeheap::load(path); });
  CHECK(error.code() == code);
  CHECK(contains(error.what(), name + ": " + words));
}

TEST_CASE("damage in the middle is refused") {
  const auto [from, to] =
      GENERATE(table<std::string, std::string>({{"t*: 6: 56832", "t*: 6: 56x32"},
                                                {"t*: 6: 56832", "t*: -6: 56832"},
                                                {"  t*: 6: 56832 [0: 0]\n", ""},
                                                {"@ 0x55d0c0001140 0x55d0c0001250 0x55d0c0001330\n", ""},
                                                {"0x55d0c0001250", "0x55d0c00g1250"},
                                                {"heap_v2/524288", "heap_v2/0"},
                                                {"[stack]\n", "[stack]\nheap_v2/524288\n"}}));
  const std::string text = replaced(clean_text(), from, to);
  CAPTURE(from, to);
  CHECK(error_of([&] { jeheap::parse(text, "x"); }).code() == ErrorCode::malformed);
}

TEST_CASE("a character beside the hexadecimal digits is refused at each place of an address") {
  for (const char wrong : {'/', ':', '@', 'G', '`', 'g'}) {
    for (std::size_t place = 0; place < std::string_view("0x55d0c0001250 ").size(); ++place) {
      std::string address = "0x55d0c0001250 ";
      address[place] = wrong;
      CAPTURE(address);
      const std::string text = replaced(clean_text(), "0x55d0c0001250 ", address);
      CHECK(error_of([&] { jeheap::parse(text, "x"); }).code() == ErrorCode::malformed);
    }
  }
}

TEST_CASE("no cut gives a quiet, smaller total") {
  for (const fs::path& path : files_in(data_file("real"))) {
    const std::string text = read_file(path);
    const double whole = jeheap::parse(text, "x").total().value;
    for (std::size_t size = 0; size < text.find("MAPPED") + 200; ++size) {
      CAPTURE(path, size);
      try {
        const auto profile = jeheap::parse(text.substr(0, size), "x");
        if (profile.total().value != whole) {
          REQUIRE(!profile.warnings().empty());
          REQUIRE(profile.total().value > 0.8 * whole);
        }
      } catch (const jeheap::Error& error) {
        REQUIRE(contains(error.what(), "x: line "));
      }
    }
  }
}

TEST_CASE("a whole dump with no memory map is not taken for a cut one") {
  Random random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Heap heap = random_heap(random);
    heap.resize(1 + random() % heap.size());
    const std::string text = dump_text(sample(heap, random), {.named = false});
    REQUIRE(contains(join(jeheap::parse(text.substr(0, text.find("MAPPED")), "x").warnings()), "no memory map"));
  }
}

TEST_CASE("a cut file can be read on request, with a warning") {
  for (const char* name : {"cut-between-stacks.heap", "cut-inside-a-line.heap", "cut-gzip.heap.gz"}) {
    const auto profile = jeheap::load(data_file(fs::path("bad") / name), {.allow_truncated = true});
    CHECK(profile.total().value > 10 * mib);
    CHECK(profile.total().value < 22205747);
    CHECK(contains(join(profile.warnings()), "truncated"));
    CHECK(contains(jeheap::to_text(jeheap::top(profile)), "Live heap, as far as it could be read"));
  }
}

TEST_CASE("a dump with no samples says why, and does not claim an empty heap") {
  const auto profile = jeheap::load(data_file("real/5.3.0-no-samples.heap"));
  CHECK(contains(join(profile.warnings()), "lg_prof_sample"));
  CHECK(profile.total().high == 3 * default_interval);
}

TEST_CASE("maps of each system turn addresses into offsets") {
  for (const char* name : {"clean.heap", "freebsd-maps.heap", "macos-maps.heap"}) {
    const auto rows = jeheap::top(jeheap::load(data_file(fs::path("forms") / name)));
    CHECK(rows[0].name == "server+0x1110");
    CHECK(rows.size() == 6);
  }
  CHECK(jeheap::load(data_file("forms/path-with-spaces-deleted.heap")).modules().at(0).path ==
        "/opt/demo/my app/sérveur");
  CHECK(jeheap::top(jeheap::load(data_file("forms/no-maps.heap")))[0].name == "0x55d0c0001110");
  CHECK(jeheap::top(jeheap::load(data_file("forms/arm32-empty-stack.heap")))[0].name == "(unknown stack)");
}

TEST_CASE("symbolized dumps name their frames, however they are keyed") {
  const auto rows =
      jeheap::top(jeheap::load(data_file(GENERATE("forms/symbolized.heap", "forms/symbolized-all-minus-one.heap"))));
  CHECK(rows[0].name == "parse_header");
  CHECK(rows[1].name == "load_table");
  CHECK(rows[2].name == "Buffer::reserve");
  CHECK(rows[2].callers == Words{"Buffer::grow", "Cursor::operator--", "main"});
}

TEST_CASE("threads keep their names, and a metric that is not recorded is absent") {
  const auto profile = jeheap::load(data_file("forms/clean.heap"));
  const double worker = self_of(profile, "io worker [2]: idle", {.by = jeheap::GroupBy::thread});
  CHECK(worker + self_of(profile, "t0", {.by = jeheap::GroupBy::thread}) == Approx(22205747));
  for (const char* thread : {"3", "t3", "io worker [2]: idle"})
    CHECK(jeheap::top(profile, {.thread = thread}).total.value == worker);
  CHECK(contains(error_of([&] { jeheap::top(profile, {.thread = "nobody"}); }).what(), "io worker"));
  CHECK(contains(error_of([&] { jeheap::top(profile, {.metric = Metric::alloc_space}); }).what(), "prof_accum:true"));

  const auto accumulated = jeheap::load(data_file("real/5.3.0-accum-no-unbias.heap"));
  CHECK(accumulated.total(Metric::alloc_space).value - accumulated.total().value ==
        Approx(3145728 / (1 - std::exp(-6))));
}

TEST_CASE("gperftools' padded layout is read") {
  const auto profile = jeheap::parse(
      "heap profile:      3:      300 [     5:      500] @ heapprofile\n"
      "     3:      300 [     5:      500] @ 0x00401234 0x00401300\n\nMAPPED_LIBRARIES:\n"
      "00400000-00402000 r-xp 00000000 00:00 7 /bin/x\n",
      "x.0003.heap");
  CHECK(profile.total().high == 300);
  CHECK(profile.total(Metric::alloc_objects).value == 5);
  CHECK(profile.metadata().sequence == 3);
}

TEST_CASE("input beyond the limit is refused") {
  const std::string bomb = must_run({"gzip"}, {.input = std::string(1U << 24U, '\n')});
  CHECK(error_of([&] { jeheap::parse(bomb, "x", {.max_bytes = 1U << 20U}); }).code() == ErrorCode::too_large);
  CHECK(error_of([&] { jeheap::load("/dev/zero", {.max_bytes = 1U << 20U}); }).code() == ErrorCode::too_large);
}

TEST_CASE("each address is one frame wherever it recurs, however many there are and however they are spaced") {
  const std::uint64_t count = GENERATE(300, 70'000);
  const std::uint64_t distance = GENERATE(5, 1 << 20);
  std::string text = fmt::format("heap_v2/1\n  t*: {}: {} [0: 0]\n", count, 1024 * count);
  // Each address is the caller in one stack, and the callee in another.
  for (std::uint64_t i = 0; i < count; ++i) {
    text += fmt::format("@ {:#x} {:#x}\n  t*: 1: 1024 [0: 0]\n", 0x10000 + i * distance,
                        0x10000 + (i + count / 2) % count * distance);
  }
  const jeheap::Profile profile = jeheap::parse(text, "many.heap");
  const auto& data = jeheap::detail::data_of(profile);
  std::set<std::uint64_t> addresses;
  for (const auto& location : data.locations) addresses.insert(location.offset);
  CHECK(addresses.size() == count);
  CHECK(data.locations.size() == count);
}

TEST_CASE("a large file is read in pieces, and gives what its whole text does, faults and their lines too") {
  const bool is_threaded = GENERATE(true, false);
  std::mt19937_64 random(7);
  std::string clean =
      is_threaded ? "heap_v2/1\n  t*: 9000: 576000 [0: 0]\n" : "heap profile: 9000: 576000 [0: 0] @ heapprofile\n";
  for (int i = 0; i < 9000; ++i) {
    std::string stack = "@ 0x7f0000000001";
    for (int depth = 0; depth < 9; ++depth)
      stack += fmt::format(" {:#x}", (random() % 50 + 1) * 0x1234'5678'9abU >> (random() % 4 == 0 ? 8U : 0U));
    clean += is_threaded ? stack + "\n  t*: 1: 64 [0: 0]\n" : "1: 64 [0: 0] " + stack + '\n';
  }
  clean += "\nMAPPED_LIBRARIES:\n7f0000000000-7f0000001000 r-xp 00000000 08:01 1 /bin/program\n";
  const auto result_of = [](const std::function<jeheap::Profile()>& read) {
    try {
      const jeheap::Profile profile = read();
      return jeheap::serialize(profile, jeheap::Format::folded) + join(profile.warnings());
    } catch (const jeheap::Error& error) {
      return std::string(error.what());
    }
  };
  const std::size_t late = clean.find('\n', clean.size() * 3 / 4) + 1;
  std::string upper = clean;
  for (std::size_t at = 0; (at = upper.find("0x", at)) != std::string::npos;) {
    for (at += 2; std::isxdigit(upper[at]) != 0; ++at) upper[at] = static_cast<char>(std::toupper(upper[at]));
  }
  const TempDir dir;
  for (const std::string& text :
       {clean, clean.substr(0, late + 9), std::string(clean).insert(late, "a log's line\n"),
        std::string(clean).insert(late, "@ 0x7f00000000g1 0x1\n"), replaced(clean, " 0x1", "\n0x1")}) {
    const std::string path = write_file(dir / "large.heap", text);
    const std::string whole = result_of([&] { return jeheap::parse(text, path); });
    CHECK((result_of([&] { return jeheap::load(path); }) == whole));
    write_file(path, must_run({"gzip", "-1"}, {.input = text}));
    CHECK((result_of([&] { return jeheap::load(path); }) == whole));
  }
  CHECK((result_of([&] { return jeheap::parse(upper, "text"); }) ==
         result_of([&] { return jeheap::parse(clean, "text"); })));
}

TEST_CASE("an endless line is refused before the rest of the file is unpacked") {
  const std::string zeros = must_run({"gzip", "-1"}, {.input = std::string(1 << 20, '\0')});
  std::string packed;
  for (int i = 0; i < 64; ++i) packed += zeros;
  const jeheap::Error error =
      error_of([&] { jeheap::parse(packed, "zeros.gz", {.max_bytes = 32 << 20, .max_line_bytes = 1 << 20}); });
  CHECK(error.code() == ErrorCode::not_a_profile);
  CHECK_THAT(error.what(), Catch::StartsWith("zeros.gz: line 1: longer than the limit of 1.0 MiB"));
}

TEST_CASE("a directory gives its profiles in order, and a broken one fails by name") {
  const TempDir dir;
  for (int i = 0; i < 20; ++i) write_file(dir / ("dump" + std::to_string(100 + i)), clean_text());
  write_file(dir / "notes.txt", "hello");
  Words seen;
  Words others;
  jeheap::BatchOptions options{.threads = 3,
                               .on_other_file = [&](const fs::path& path) { others.push_back(path.filename()); }};
  const auto read_all = [&] {
    jeheap::load_each({dir.path()}, [&](const auto& one) { seen.push_back(one.metadata().source); }, options);
  };
  read_all();
  CHECK(seen.size() == 20);
  CHECK(std::ranges::is_sorted(seen));
  CHECK(others == Words{"notes.txt"});

  write_file(dir / "dump105.heap", "hello");
  CHECK(contains(error_of(read_all).what(), "dump105.heap"));
  const TempDir empty;
  CHECK(error_of([&] { jeheap::load_each({empty.path()}, [](const auto&) {}); }).code() == ErrorCode::not_a_profile);
}

TEST_CASE("a dump that can be read as it stands is never altered") {
  const std::string path = GENERATE("/opt/my\u00a0app/server", "/opt/a\x1b[1mb/server", "/opt/\xef\xbb\xbf\x1a/server");
  const std::string after = GENERATE("", "user@host:~$ \n");
  for (const std::size_t size : {1U, 70U, 300U, 391U, 392U, 393U, 5000U}) {
    const std::string label(size, 'x');
    const std::string original = jeheap::parse(clean_text(), "x").program();
    const auto profile = jeheap::parse(fmt::format("{}\nJEHEAP_NOTES: 1\nlabel a {}\nlabel b 2\nend\n{}",
                                                   replaced(clean_text(), original, path), label, after),
                                       "x");
    CHECK(profile.program() == path);
    CHECK(profile.metadata().labels == std::map<std::string, std::string>{{"a", label}, {"b", "2"}});
  }
}

TEST_CASE("a label that a terminal has wrapped is whole") {
  const std::string label(300, 'x');
  const std::string text = clean_text() + "\nJEHEAP_NOTES: 1\nlabel a " + label + "\nlabel b 2\nend\n";
  for (const char* width : {"80", "154", "200"}) {
    const auto profile = jeheap::parse(must_run({"fold", "-w", width}, {.input = text}), "x");
    CHECK(profile.metadata().labels == std::map<std::string, std::string>{{"a", label}, {"b", "2"}});
  }
}

TEST_CASE("a warning keeps its code and fields in files and in JSON, and its words are the reader's") {
  const auto cut = jeheap::load(data_file("bad/cut-between-stacks.heap"), {.allow_truncated = true});
  for (const jeheap::Format format : {jeheap::Format::pprof, jeheap::Format::symbolized}) {
    const auto again = jeheap::parse(jeheap::serialize(cut, format), "saved");
    const jeheap::Warning& warning = again.warning_details().at(0);
    CHECK(warning.code == "truncated");
    CHECK(warning.fields == cut.warning_details()[0].fields);
    CHECK(warning.message == again.warnings().at(0));
    CHECK_THAT(
        jeheap::to_json(jeheap::top(again)),
        Catch::Contains(R"("warning_details":[{"code":"truncated","message":")") && Catch::Contains(R"("line":10})"));
  }
  const auto stored = jeheap::parse(clean_text() +
                                        "\nJEHEAP_NOTES: 1\nwarning use%20--hide frames_not_dropped file f pattern p\n"
                                        "warning old%1bwords\nwarning new%20words later_code n #2\nend\n",
                                    "x")
                          .warning_details();
  REQUIRE(stored.size() == 3);
  CHECK(stored[0].message.ends_with("use Query::hide."));
  CHECK(stored[1].code + ' ' + stored[1].message == "other old\\x1bwords");
  CHECK(stored[2].code + ' ' + stored[2].message == "later_code new words");
  CHECK(std::get<double>(stored[2].fields.at("n")) == 2);
}
