#include <algorithm>
#include <catch2/catch.hpp>
#include <span>

#include "model/frames/short_name.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace test;
using jeheap::GroupBy;
using jeheap::Metric;
using jeheap::Profile;

namespace {

void check_same(const jeheap::Estimate& one, const jeheap::Estimate& other) {
  CHECK(one.value == Approx(other.value).epsilon(1e-9));
  CHECK(one.low == Approx(other.low).epsilon(1e-9));
  CHECK(one.high == Approx(other.high).epsilon(1e-9));
}

void check_same(const Profile& one, const Profile& other) {
  CHECK(one.inputs() == other.inputs());
  for (const jeheap::Query& query : {jeheap::Query{}, {.metric = Metric::inuse_objects}, {.by = GroupBy::thread}}) {
    const auto rows = jeheap::top(one, query);
    const auto others = jeheap::top(other, query);
    REQUIRE(rows.size() == others.size());
    check_same(rows.total, others.total);
    for (const auto& row : rows) check_same(row.cumulative, row_named(others, row.name).cumulative);
  }
}

Profile mean_of(std::span<const Profile> profiles) {
  jeheap::Merger merger;
  for (const Profile& profile : profiles) merger.add(profile);
  return merger.mean();
}

Profile saved(const Profile& profile) {
  return jeheap::parse(jeheap::serialize(profile, jeheap::Format::pprof), "saved");
}

// Some processes have several dumps, and the sampling intervals differ.
std::vector<Profile> fleet(Random& random) {
  std::vector<Profile> dumps;
  for (std::uint64_t i = 0; i < 12; ++i) {
    const Run run{.process = 1 + random() % 5, .interval = i % 2 == 0 ? default_interval : 65536, .sequence = i};
    dumps.push_back(dump_of(sample(random_heap(random), random, run.interval), run));
  }
  return dumps;
}

jeheap::NamePredicate called(const std::string& name) {
  return [name](std::string_view other) { return other == name; };
}

Profile exact_stacks(const std::vector<Words>& stacks) {
  std::string symbols = "--- symbol\n";
  std::string records;
  int address = 1000;
  for (const Words& stack : stacks) {
    records += "@";
    for (const std::string& name : stack) {
      const std::string key = "0x" + std::to_string(address += 10);
      symbols += (key + ' ').append(name) += '\n';
      records += ' ' + key;
    }
    records += "\n t*: 1: 1024 [0: 0]\n";
  }
  return jeheap::parse(symbols + "---\nheap_v2/1\n t*: 0: 0 [0: 0]\n" + records + "MAPPED_LIBRARIES:\n", "x");
}

}  // namespace

TEST_CASE("a profile minus itself is empty") {
  Random random(GENERATE(range(0U, 20U)));
  const Profile profile = mean_of(fleet(random));
  const Profile nothing = jeheap::diff(profile, profile);
  CHECK(!profile.empty());
  CHECK(nothing.empty());
  CHECK(nothing.total().value == 0);
  CHECK(jeheap::top(nothing).empty());
  for (const auto& row : jeheap::changes(nothing).rows) CHECK(row.verdict == jeheap::Verdict::noise);
}

TEST_CASE("the order of a merge changes nothing") {
  Random random(GENERATE(range(0U, 10U)));
  std::vector<Profile> dumps = fleet(random);
  const Profile first = mean_of(dumps);
  std::shuffle(dumps.begin(), dumps.end(), random);
  check_same(first, mean_of(dumps));
}

TEST_CASE("a diff is not merged with dumps") {
  Random random(1);
  const std::vector<Profile> dumps = fleet(random);
  const Profile change = jeheap::diff(dumps[0], dumps[1]);
  for (const auto& inputs : {std::array{change, dumps[0]}, {dumps[0], saved(change)}})
    CHECK_THAT(error_of([&] { mean_of(inputs); }).what(), Catch::Contains("is a diff"));
  CHECK(mean_of(std::array{change, change}).total().value == Approx(change.total().value));
}

TEST_CASE("dumps at the peak and at exit do not turn a leak into a step") {
  jeheap::Series series;
  const std::vector<std::pair<std::uint64_t, std::string>> dumps = {
      {2, "timer"}, {4, "timer"}, {6, "timer"}, {8, "timer"}, {10, "timer"}, {11, "timer"}, {11, "peak"}, {11, "exit"}};
  for (const auto& [objects, trigger] : dumps) {
    const std::string notes = "\nJEHEAP_NOTES: 1\nlabel trigger " + trigger + "\nend\n";
    series.add(jeheap::parse(dump_text({{0, {{8 * mib, objects}}}}, {}) + notes, "dump"));
  }
  const jeheap::Trend trend = series.trend();
  CHECK(trend.rows.at(0).values.size() == 6);
  CHECK(trend.rows[0].verdict == jeheap::TrendVerdict::growing);
  CHECK_THAT(join(trend.warnings), Catch::Contains("left out of the trend"));
}

TEST_CASE("the mean of saved means of unequal shards is the mean of all") {
  Random random(GENERATE(range(0U, 10U)));
  const std::vector<Profile> dumps = fleet(random);
  const std::span all(dumps);
  check_same(mean_of(std::array{saved(mean_of(all.first(1))), saved(mean_of(all.subspan(1, 3))),
                                saved(mean_of(all.subspan(4)))}),
             mean_of(all));
}

TEST_CASE("a saved diff keeps its sides") {
  Random random(1);
  const Profile difference = jeheap::diff(mean_of(fleet(random)), simulate(random_heap(random), random));
  check_same(difference, saved(difference));
  CHECK(jeheap::to_text(jeheap::changes(saved(difference))) == jeheap::to_text(jeheap::changes(difference)));
}

TEST_CASE("self values add up to the total, however rows are grouped") {
  Random random(GENERATE(range(0U, 10U)));
  const Profile one = simulate(random_heap(random), random);
  for (const Profile& profile :
       {one, mean_of(fleet(random)), jeheap::diff(one, simulate(random_heap(random), random))}) {
    for (const GroupBy by :
         {GroupBy::function, GroupBy::line, GroupBy::address, GroupBy::file, GroupBy::module, GroupBy::thread}) {
      double sum = 0;
      for (const auto& row : jeheap::top(profile, {.by = by})) sum += row.self.value;
      CHECK(sum == Approx(profile.total().value).epsilon(1e-9));
    }
  }
}

TEST_CASE("sum, mean and divisor") {
  const Heap heap = {{0, {{4096, 10}}}};
  jeheap::Merger merger;
  CHECK(error_of([&] { static_cast<void>(merger.mean()); }).code() == jeheap::ErrorCode::invalid_argument);
  for (std::uint64_t process = 1; process <= 3; ++process)
    merger.add(dump_of(heap, {.process = process, .interval = 1, .named = false}));
  CHECK(merger.sum().total().value == 3 * 40960);
  CHECK(merger.mean().total().value == 40960);
  CHECK(merger.divided_by(2).total().value == 61440);
  CHECK(jeheap::top(merger.mean()).size() == 3);  // the runs line up despite their addresses
  CHECK(error_of([&] { static_cast<void>(merger.divided_by(0)); }).code() == jeheap::ErrorCode::invalid_argument);
  CHECK(merger.mean().warnings().empty());
  merger.add(jeheap::load(data_file("real/5.3.0-libgcc.heap")));
  CHECK(contains(join(merger.mean().warnings()), "different programs (gen, server)"));
}

TEST_CASE("filters keep stacks, drop stacks and drop frames") {
  const Profile profile = exact_stacks({{"leaf", "walk", "walk", "main"}, {"leaf", "load", "main"}, {"load", "main"}});
  CHECK(row_named(jeheap::top(profile), "walk").cumulative.value == 1024);
  CHECK(jeheap::top(profile, {.focus = called("load")}).total.value == 2048);
  CHECK(jeheap::top(profile, {.ignore = called("load")}).total.value == 1024);
  CHECK(self_of(profile, "load", {.hide = called("leaf")}) == 2048);
  CHECK(jeheap::top(profile, {.limit = 1, .cumulative = true})[0].name == "main");
  CHECK(jeheap::top(profile, {.limit = 1}).omitted == 3);
  CHECK(contains(join(jeheap::top(profile, {.focus = called("nothing")}).warnings), "no stack passes"));
  CHECK(jeheap::serialize(jeheap::filter(profile, {.hide = called("leaf")}), jeheap::Format::folded) ==
        "main;load 2048\nmain;walk;walk 1024\n");
}

TEST_CASE("the allocator and the standard library are looked through, and nothing else") {
  const auto [stack, charged] = GENERATE(table<Words, std::string>({
      {{"prof_backtrace_impl", "je_prof_backtrace", "je_prof_tctx_create", "je_malloc_default",
        "operator new(unsigned long)", "f"},
       "f"},
      {{"_rjem_je_prof_backtrace", "_rjem_je_prof_tctx_create", "_rjem_mallocx", "__rust_alloc",
        "alloc::raw_vec::finish_grow", "app::f"},
       "app::f"},
      {{"acme_je_prof_backtrace", "acme_je_prof_tctx_create", "acme_calloc", "f"}, "f"},
      {{"prof_backtrace_impl", "my_hook", "je_prof_backtrace", "malloc", "f"}, "f"},
      {{"malloc", "strdup", "f"}, "f"},
      {{"malloc", "void std::vector<int>::push_back(int)", "__gnu_cxx::f()", "f", "std::thread::run"}, "f"},
      {{"malloc", "<T as alloc::string::ToString>::to_string", "<app::Name as core::clone::Clone>::clone"},
       "<app::Name as core::clone::Clone>::clone"},
      {{"je_prof_tctx_create", "malloc", "zmalloc", "f"}, "zmalloc"},
      {{"malloc", "je_parse", "f"}, "je_parse"},
      {{"malloc", "core::Engine::start()", "f"}, "core::Engine::start"},
      {{"malloc", "std::locale::classic()"}, "std::locale::classic"},
  }));
  CHECK(jeheap::top(exact_stacks({stack}))[0].name == charged);
}

TEST_CASE("short names keep the scope and drop the arguments") {
  const auto [full, expected] = GENERATE(table<std::string, std::string>({
      {"void ns::Box<std::pair<int, char> >::fill<int>(int const&) const", "ns::Box::fill"},
      {"std::ostream& ns::operator<< <int>(std::ostream&, int)", "ns::operator<<"},
      {"bool operator< <int>(A<int>, A<int>)", "operator<"},
      {"A::operator->() const", "A::operator->"},
      {"A::operator>>=(int)", "A::operator>>="},
      {"A::operator()(int) &&", "A::operator()"},
      {"A::operator[](unsigned long)", "A::operator[]"},
      {"operator new[](unsigned long, std::align_val_t)", "operator new[]"},
      {"A::operator std::vector<int>() const", "A::operator std::vector"},
      {"A::operator char const*() const", "A::operator char const*"},
      {"(anonymous namespace)::Cache::get[abi:cxx11](int) [clone .isra.0] [clone .cold]",
       "(anonymous namespace)::Cache::get"},
      {"auto A::run(int) const::{lambda(auto:1&&)#2}::operator()<int>(int&&) const", "A::run::{lambda#2}::operator()"},
      {"std::enable_if<((sizeof (int))>(2)), int>::type* f<int>(int)", "f"},
      {"std::enable_if<(sizeof (int))<=(2), int>::type f<void (int)>(int)", "f"},
      {"decltype ({parm#1}.size()) size_of<A>(A&)", "size_of"},
      {"void (*pick<int>(int))(char)", "pick"},
      {"Call<&(A::operator>(int))>::run()", "Call::run"},
      {"non-virtual thunk to A::~A()", "non-virtual thunk to A::~A"},
      {"operators::cooperator(int)", "operators::cooperator"},
      {"parse.constprop.0.isra.0", "parse"},
      {"<alloc::vec::Vec<T, A> as core::ops::Index<usize>>::index::h0123456789abcdef",
       "<alloc::vec::Vec as core::ops::Index>::index"},
      {"app::run::<fn() -> u8>::{closure#0}", "app::run::{closure#0}"},
      {"net/http.(*conn).serve", "net/http.(*conn).serve"},
      {"broken<(name", "broken<(name"},
  }));
  CHECK(jeheap::detail::short_name(full) == expected);
}

TEST_CASE("builds match by name, and without names that is an error") {
  const Heap heap = {{0, {{4096, 10}}}, {1, {{4096, 20}}}};
  const auto build = [&](std::uint64_t number, bool names) {
    return dump_of(heap, {.process = number + 1, .interval = 1, .build = number, .named = names});
  };
  const Profile difference = jeheap::diff(build(0, true), build(1, true));
  CHECK(jeheap::changes(difference).rows.size() == 2);
  CHECK(jeheap::top(difference).empty());
  CHECK(error_of([&] { jeheap::changes(difference, {.by = GroupBy::address}); }).code() ==
        jeheap::ErrorCode::different_builds);
  CHECK(error_of([&] { jeheap::diff(build(0, false), build(1, false)); }).code() ==
        jeheap::ErrorCode::different_builds);
  CHECK(error_of([&] { jeheap::diff(build(0, false), build(1, true)); }).code() == jeheap::ErrorCode::different_builds);
}

TEST_CASE("normalizing compares shares") {
  const auto heap = [](std::uint64_t a, std::uint64_t b) {
    return dump_of({{0, {{1024, a}}}, {1, {{1024, b}}}}, {.interval = 1});
  };
  const Profile difference = jeheap::diff(heap(10, 10), heap(10, 30), {.normalize = true});
  CHECK(difference.total().value == 0);
  CHECK(self_of(difference, "site1") == 5 * 1024);
}

TEST_CASE("text fits its width, and names stay text") {
  const std::string wild = "evil\x1b[2J\xff" + std::string(150, 'x') + "終わり";
  const auto rows = jeheap::top(exact_stacks({{"plain", wild}, {wild, "main"}}));
  const std::size_t width = GENERATE(40U, 80U, 120U);
  const std::string text = jeheap::to_text(rows, {.width = width});
  for (const std::string& line : split(text, '\n')) {
    CHECK(std::ranges::count_if(line, [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; }) <=
          static_cast<long>(width));
  }
  CHECK(contains(text, "終わり"));
  CHECK(text.find_first_of("\x1b\xff") == std::string::npos);
  CHECK(jeheap::to_json(rows).find_first_of("\x1b\xff") == std::string::npos);
}
