// Walking a profile, building one, and reading folded stacks.

#include <catch2/catch.hpp>

#include "support/fixtures.hpp"

using namespace test;
using namespace jeheap;
using Catch::Contains;

namespace {

Profile two_tenants(double first_bytes) {
  ProfileBuilder builder;
  builder.add({{{"grow<int>", "arena.cpp", 7}, {"main"}}, first_bytes, 2, {{"tenant", "acme"}}});
  builder.add({{{"parse"}, {"main"}}, 50, 1, {{"tenant", "globex"}, {"thread", "worker"}}});
  return builder.build();
}

}  // namespace

TEST_CASE("the samples of a real dump add up to its total, and have the frames of its folded stacks") {
  for (const char* name : {"forms/symbolized.heap", "real/5.3.0-libgcc.heap"}) {
    const Profile profile = filter(load(data_file(name)), {});
    double bytes = 0;
    std::map<std::string, double> by_leaf;
    for (const jeheap::Sample& sample : samples(profile)) {
      bytes += sample.value().value;
      const jeheap::Frame leaf = sample.frames().at(0);
      CHECK((!leaf.function().empty() || !leaf.module().empty()));
      if (!leaf.function().empty()) by_leaf[std::string(leaf.function())] += sample.value().value;
    }
    CHECK(bytes == Approx(profile.total().value));
    for (const auto& [function, self] : by_leaf) CHECK(self_of(profile, function) == Approx(self));
  }
}

TEST_CASE("a built profile is walked, saved, grouped and compared like any other") {
  const Profile profile = GENERATE(two_tenants(100), parse(serialize(two_tenants(100), Format::pprof), "saved"));
  CHECK(profile.total().value == 150);
  CHECK(profile.total().low == 150);
  CHECK(profile.total(Metric::inuse_objects).value == 3);
  const TopRow row = top(profile)[0];
  CHECK(std::tie(row.name, row.file, row.line) == std::tuple{"grow<int>", "arena.cpp", 7U});
  CHECK(self_of(profile, "globex", {.by = GroupBy::label, .label_key = "tenant"}) == 50);
  CHECK(top(profile, {.thread = "worker"}).total.value == 50);
  CHECK(row_named(changes(diff(profile, two_tenants(130))).rows, "grow<int>").change.value == 30);

  const jeheap::Sample sample = samples(filter(profile, {.labels = {{"tenant", "acme"}}})).at(0);
  CHECK(sample.label("tenant") == "acme");
  CHECK(sample.label("absent").empty());
  CHECK(sample.labels().size() == 1);
  CHECK(sample.frames().at(0).line() == 7);
  CHECK(sample.frames().at(1).function() == "main");
  CHECK_THROWS_AS(sample.value(Metric::alloc_space), Error);
}

TEST_CASE("a builder refuses a bad sample, and adds nothing of it") {
  ProfileBuilder builder;
  builder.add({{{"kept"}}, 1});
  for (const NewSample& bad : {NewSample{{{"a"}}, -1},
                               {{{"a"}}, std::nan("")},
                               {{{"a"}}, 1, HUGE_VAL},
                               {{{"a"}, {""}}, 1},
                               {{{"a"}}, 1, 1, {{"", "value"}}}})
    CHECK(error_of([&] { builder.add(bad); }).code() == ErrorCode::invalid_argument);
  CHECK(top(builder.build()).rows.size() == 1);
  CHECK(!builder.build().has(Metric::inuse_objects));
}

TEST_CASE("folded stacks read the same however they were saved") {
  const std::string clean = "main;serve;make buffer 300\nmain;parse(char const*) 100\nmain;serve;make buffer 50\n";
  std::string wide = "\xff\xfe";
  for (const char c : clean) wide += {c, '\0'};
  for (const std::string& text :
       {clean, replaced(clean, "\n", "\r\n"), "\xef\xbb\xbf" + clean, wide,
        "# a comment\n" + replaced(clean, "\n", " \n\n"), clean.substr(0, clean.size() - 1)}) {
    const Profile profile = parse(text, "stacks");
    CHECK(profile.total().value == 450);
    CHECK(self_of(profile, "make buffer") == 350);
    CHECK(self_of(profile, "parse") == 100);
    CHECK(row_named(top(profile), "main").cumulative.value == 450);
    CHECK_THAT(join(profile.warnings()), Contains("folded stacks"));
  }
}

TEST_CASE("our own folded stacks read back, of a dump and of a diff") {
  const Profile dump = load(data_file("forms/symbolized.heap"));
  const Profile again = parse(serialize(dump, Format::folded), "stacks");
  for (const TopRow& row : top(dump)) CHECK(self_of(again, row.name) == Approx(row.self.value).margin(2));
  const Profile fall = parse(serialize(diff(two_tenants(130), two_tenants(100)), Format::folded), "stacks");
  CHECK(row_named(changes(fall).rows, "grow").change.value == -30);
  CHECK(row_named(changes(parse("a;b 10 25\na;c 5 0\n", "two sides")).rows, "b").change.value == 15);
}

TEST_CASE("a folded line without a number is an error that names it, and other text is not taken for stacks") {
  CHECK_THAT(error_of([] { parse("a;b 1\na;c\n", "cut"); }).what(), Contains("cut") && Contains("\"a;c\""));
  CHECK_THROWS_AS(parse("apples 3\npears 4\n", "shopping.txt"), Error);
}
