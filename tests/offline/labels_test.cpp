// Threads, processes and other labels, through merges, diffs, series, files and the library's handling of inputs.

#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <protozero/pbf_writer.hpp>

#include "support/fixtures.hpp"

using namespace test;
using Catch::Contains;
using jeheap::GroupBy;
using jeheap::Profile;
using jeheap::Query;

namespace {

using Rows = std::map<std::string, double>;

struct Dump {
  int pid;
  int bytes;
  std::string release = "1";
  std::string host = "web";
  std::string program = "server";
  int second = 0;

  [[nodiscard]] std::string text() const {
    return fmt::format(
        "heap profile: 1: {0} [0: 0] @ heapprofile\n1: {0} [0: 0] @ 0x401010\n\nMAPPED_LIBRARIES:\n"
        "00401000-00402000 r-xp 00001000 08:01 7 /opt/{4}\n7ffd01000000-7ffd01021000 rw-p 00000000 00:00 0 [stack]\n"
        "\nJEHEAP_NOTES: 1\ntime_ns {5}000000000\npid {1}\nhost {3}\nlabel release {2}\nend\n",
        bytes, pid, release, host, program, 1000 + second);
  }
  [[nodiscard]] Profile profile() const { return jeheap::parse(text(), "dump"); }
};

Rows rows_of(const Profile& profile, const Query& query) {
  Rows rows;
  for (const auto& row : jeheap::top(profile, query)) rows[row.name] = row.self.value;
  return rows;
}

Query by_label(const std::string& key) { return {.by = GroupBy::label, .label_key = key}; }

Words codes(const std::vector<jeheap::Warning>& warnings) {
  Words found;
  for (const jeheap::Warning& warning : warnings) {
    if (warning.code != "not_symbolized") found.push_back(warning.code);
  }
  return found;
}

Profile sum_of(const std::vector<Dump>& dumps, const jeheap::MergeOptions& options = {}) {
  jeheap::Merger merger(options);
  for (const Dump& dump : dumps) merger.add(dump.profile());
  return merger.sum();
}

Profile through_pprof(const Profile& profile) {
  return jeheap::parse(jeheap::serialize(profile, jeheap::Format::pprof), "saved");
}

/// Three samples of 100, 20 and 3 bytes, as another producer would write them.
Profile foreign_profile() {
  const Words strings = {"", "inuse_space", "bytes", "tenant", "acme", "zeta", "size", "process", "api", "tag"};
  std::string bytes;
  protozero::pbf_writer root(bytes);
  {
    protozero::pbf_writer type(root, 1);
    type.add_int64(1, 1), type.add_int64(2, 2);
  }
  // A label is its key, text, number and unit.
  const auto add_sample = [&](std::int64_t value, const std::vector<std::array<std::int64_t, 4>>& labels) {
    protozero::pbf_writer sample(root, 2);
    sample.add_int64(2, value);
    for (const auto& fields : labels) {
      protozero::pbf_writer label(sample, 3);
      for (unsigned i = 0; i < fields.size(); ++i) {
        if (fields[i] != 0) label.add_int64(i + 1, fields[i]);
      }
    }
  };
  add_sample(100, {{3, 4, 0, 0}, {6, 0, -64, 2}, {7, 8, 0, 0}});
  add_sample(20, {{9, 4, 0, 0}, {3, 5, 0, 0}, {9, 5, 0, 0}});
  add_sample(3, {});
  for (const std::string& text : strings) root.add_string(6, text);
  return jeheap::parse(bytes, "foreign");
}

}  // namespace

TEST_CASE("a dump's own facts are labels of all its samples") {
  const Profile dump = Dump{7, 100}.profile();
  CHECK(rows_of(dump, {.by = GroupBy::process}) == Rows{{"7", 100}});
  CHECK(rows_of(through_pprof(dump), by_label("release")) == Rows{{"1", 100}});
  CHECK(jeheap::top(dump, {.labels = {{"process", "7"}, {"release", "1"}}}).total.value == 100);
  const jeheap::Top other = jeheap::top(dump, {.labels = {{"release", "2"}}});
  CHECK(other.total.value == 0);
  CHECK(codes(other.warning_details) == Words{"label_value_missing"});
  CHECK_THAT(error_of([&] { jeheap::top(dump, {.labels = {{"process", "8"}}}); }).what(), Contains("Choose from: 7"));
  CHECK_THAT(error_of([&] { jeheap::top(dump, {.labels = {{"relaese", "1"}}}); }).what(), Contains("release"));
  CHECK(codes(jeheap::top(dump, by_label("tenant")).warning_details) == Words{"label_missing"});
}

TEST_CASE("threads are labels too") {
  const Profile dump = jeheap::load(data_file("forms/clean.heap"));
  CHECK(rows_of(dump, by_label("thread")) == rows_of(dump, {.by = GroupBy::thread}));
  CHECK(rows_of(dump, {.labels = {{"thread_id", "3"}}}) == rows_of(dump, {.thread = "t3"}));
}

TEST_CASE("a merge keeps its processes apart, even two that are both pid 1") {
  const Profile sum = through_pprof(sum_of({{7, 100}, {8, 20}, {7, 100}, {1, 3, "1", "pod-a"}, {1, 4, "1", "pod-b"}}));
  const jeheap::Top rows = jeheap::top(sum, {.by = GroupBy::process});
  REQUIRE(rows.size() == 4);
  CHECK(rows[0].name == "7");
  CHECK(rows[0].self.value == 200);
  CHECK(rows[2].name.starts_with("1 (pod-b "));
  CHECK(rows[3].self.value == 3);
  CHECK(codes(rows.warning_details).empty());
  CHECK(jeheap::top(sum, {.labels = {{"process", "7"}, {"process", "8"}}}).total.value == 220);
  CHECK(rows_of(jeheap::filter(sum, {.labels = {{"process", "8"}}}), {.by = GroupBy::process}) == Rows{{"8", 20}});
}

TEST_CASE("a merge that outgrows its room forgets all processes, in any order, unless it was asked for them") {
  std::vector<Dump> dumps = {{1, 1}, {2, 20}, {3, 300}, {3, 4000}};
  do {
    const Profile sum = sum_of(dumps, {.max_samples_by_process = 2});
    CHECK(rows_of(sum, {.by = GroupBy::process}) == Rows{{"(unknown process)", 4321}});
    CHECK(sum.inputs() == 4);
    CHECK(codes(jeheap::top(sum, {.by = GroupBy::process}).warning_details) == Words{"label_not_kept"});
    CHECK(rows_of(sum_of(dumps, {{"process"}, 2}), {.by = GroupBy::process}) == Rows{{"1", 1}, {"2", 20}, {"3", 4300}});
  } while (std::ranges::next_permutation(dumps, {}, &Dump::bytes).found);
}

TEST_CASE("two runs line up in a diff, which never gives the earlier side the later one's labels") {
  CHECK(jeheap::diff(sum_of({{1, 5}, {2, 5}}), sum_of({{3, 5}, {4, 5}})).empty());
  const Profile before = Dump{7, 100}.profile();
  const Profile after = Dump{8, 130, "2"}.profile();
  CHECK(rows_of(jeheap::diff(before, after), by_label("release")) == Rows{{"(no release)", 30}});
  CHECK(rows_of(jeheap::diff(before, after, {.keep_labels = {"release"}}), by_label("release")) ==
        Rows{{"1", -100}, {"2", 130}});
}

TEST_CASE("another producer's labels survive saving, merging and subtracting") {
  const Profile foreign = foreign_profile();
  jeheap::Merger merger({.max_samples_by_process = 0});
  merger.add(foreign), merger.add(foreign);
  for (const Profile& profile :
       {foreign, through_pprof(foreign), through_pprof(merger.mean()), jeheap::diff(foreign, merger.sum())}) {
    CHECK(rows_of(profile, by_label("tenant")) == Rows{{"acme", 100}, {"zeta", 20}, {"(no tenant)", 3}});
    CHECK(rows_of(profile, by_label("size")) == Rows{{"-64", 100}, {"(no size)", 23}});
    CHECK(rows_of(profile, by_label("tag")) == Rows{{"acme, zeta", 20}, {"(no tag)", 103}});
    CHECK(jeheap::top(profile, {.labels = {{"tag", "zeta"}}}).total.value == 20);
    CHECK(jeheap::top(profile, {.labels = {{"process", "api"}}}).total.value == 100);
    CHECK(jeheap::top(profile, {.labels = {{"tenant", "acme"}, {"tag", "acme"}}}).total.value == 0);
  }
}

TEST_CASE("a program can ask what the tool would make of its inputs") {
  const TempDir dir;
  int count = 0;
  for (Dump dump : std::vector<Dump>{{7, 100}, {7, 200}, {8, 1000, "2"}, {8, 3000, "2"}, {9, 5, "1", "web", "shell"}}) {
    dump.second = ++count;
    write_file(dir / fmt::format("{}.heap", 10 - count), dump.text());
  }
  write_file(dir / "notes.txt", "hello");
  const Words inputs = {dir.path()};
  const auto total = [&](const Query& query) {
    return jeheap::top(jeheap::load_subject(inputs, {.program = "server", .query = query}), query).total.value;
  };

  const std::vector<Profile> programs = jeheap::load_programs(inputs);
  REQUIRE(programs.size() == 2);
  CHECK(programs[0].total().value == 1075);
  CHECK(programs[1].program() == "/opt/shell");
  CHECK(codes(jeheap::load_subject(inputs).warning_details()) == Words{"other_files", "one_program_shown"});
  CHECK(jeheap::load_merged(inputs, {}, 1).total().value == 4305);
  // The others' dumps are no part of the mean, so it is the process's own size.
  CHECK(total({.labels = {{"process", "7"}}}) == 150);
  CHECK(total({.labels = {{"release", "2"}}}) == 2000);
  CHECK_THAT(error_of([&] { total({.labels = {{"process", "6"}}}); }).what(), Contains("process=7, process=8"));

  for (const Query& query : {Query{.by = GroupBy::process}, by_label("release")}) {
    const jeheap::Top shares = jeheap::top(jeheap::load_subject(inputs, {.program = "server", .query = query}), query);
    CHECK(shares[0].self.value == 1000);
    CHECK(std::ranges::count(codes(shares.warning_details), "share_of_mean") == 1);
  }
  const jeheap::Trend trend = jeheap::load_series(inputs, {.query = {.labels = {{"process", "8"}}}}).trend();
  REQUIRE(trend.processes.size() == 1);
  CHECK(trend.processes[0].total.values == std::vector<double>{1000, 3000});

  const auto fetch = [](const std::string& input) {
    return input == "live" ? std::optional(Dump{7, 250}.profile()) : std::nullopt;
  };
  CHECK(jeheap::load_subject({"live"}, {.base = dir / "9.heap", .fetch = fetch}).total().value == 150);
}

TEST_CASE(
    "a dump that lacks a label is left out if that is a label of whole dumps, and is zero if it is one of samples") {
  const TempDir dir;
  write_file(dir / "a.heap", replaced(Dump{7, 900}.text(), "label release 1\n", ""));
  write_file(dir / "b.heap", Dump{8, 100}.text());
  const Query release{.labels = {{"release", "1"}}};
  const jeheap::Top labelled = jeheap::top(jeheap::load_subject({dir.path()}, {.query = release}), release);
  CHECK(labelled.total.value == 100);
  CHECK(codes(labelled.warning_details) == Words{"inputs_without_label"});

  jeheap::save(foreign_profile(), dir / "tenants.pb.gz", jeheap::Format::pprof);
  const Query tenant{.labels = {{"tenant", "acme"}}};
  const Words inputs = {dir / "a.heap", dir / "tenants.pb.gz"};
  CHECK(jeheap::top(jeheap::load_subject(inputs, {.query = tenant}), tenant).total.value == 50);
}

TEST_CASE("a slip in a thread's name or a label's key is an error, and never an empty result") {
  const TempDir dir;
  write_file(dir / "a.heap", Dump{7, 100}.text());
  write_file(dir / "b.heap", Dump{7, 200}.text());
  const Words inputs = {dir.path()};
  CHECK_THAT(error_of([&] { jeheap::load_series(inputs, {.query = {.labels = {{"relaese", "1"}}}}); }).what(),
             Contains("release"));
  CHECK_THAT(error_of([&] { jeheap::load_series(inputs, {.query = {.thread = "wroker"}}); }).what(),
             Contains("thread"));
  CHECK_THAT(error_of([&] { jeheap::load_merged(inputs, {.merge = {{"relaese"}}}); }).what(), Contains("release"));
}

TEST_CASE("one process's part of a saved mean says that it is a share, even after filtering") {
  jeheap::Merger merger;
  merger.add(Dump{7, 100}.profile()), merger.add(Dump{8, 300}.profile());
  const Profile mean = through_pprof(merger.mean());
  const Query one{.labels = {{"process", "7"}}};
  CHECK(jeheap::top(mean, one).total.value == 50);
  CHECK(codes(jeheap::top(mean, one).warning_details) == Words{"share_of_mean"});
  CHECK(codes(through_pprof(jeheap::filter(mean, one)).warning_details()) == Words{"share_of_mean"});
  CHECK(codes(jeheap::top(mean).warning_details).empty());
  CHECK(codes(jeheap::top(mean, by_label("release")).warning_details) == Words{"label_not_kept"});
}
