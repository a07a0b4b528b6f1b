// Every output draws the same figures and verdicts, for every metric.

#include <fmt/ranges.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include <set>

#include "analysis/series.hpp"
#include "report/page_samples.hpp"
#include "report/phrases.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace test;
using jeheap::Estimate;
using jeheap::Metric;
using jeheap::Profile;
using jeheap::Query;
using nlohmann::json;

namespace {

// The page keeps whole numbers, and folded stacks and callgrind round each line.
Approx rounded(double value, double lines = 1) { return Approx(value).margin(0.51 * lines).epsilon(1e-9); }

Profile sampled(const Heap& heap, Random& random, std::uint64_t process) {
  return dump_of(sample(heap, random), {.process = process, .accumulates = true});
}

// Some sites stay, some go, and others change by too little or by enough to be sure of.
Heap changed(Heap heap, Random& random) {
  for (Stack& stack : heap) {
    const double factor = std::array{0.0, 0.5, 1.0, 1.0, 2.0, 5.0}[random() % 6];
    for (Objects& objects : stack.objects)
      objects.count = static_cast<std::uint64_t>(static_cast<double>(objects.count) * factor);
  }
  return heap;
}

/// The page's data for all threads and the query's metric.
struct Page {
  json data;
  json view;

  Page(const Profile& profile, const Query& query) {
    const std::string html = jeheap::to_html(profile, {.query = query});
    const std::size_t start = html.find('>', html.find("id=\"data\"")) + 1;
    data = json::parse(html.substr(start, html.find('<', start) - start));
    for (const json& one : data["views"]) {
      if (one["metric"] == jeheap::to_string(query.metric) && one["label"].is_null()) view = one;
    }
  }

  [[nodiscard]] json row(const std::string& name) const {
    return find("rows", name, [](const json& row) { return row["name"]; });
  }
  /// Each site has one stack, and so one node in each tree with its name.
  [[nodiscard]] json node(const char* tree, const std::string& name) const {
    return find(tree, name, [](const json& node) { return node[1]; });
  }

  template <typename NameOf>
  json find(const char* list, const std::string& name, NameOf name_of) const {
    for (const json& one : view[list]) {
      if (data["names"][name_of(one).template get<std::size_t>()] == name) return one;
    }
    throw std::runtime_error("the page lacks " + name);
  }
};

std::string line_with(const std::string& text, const std::string& part) {
  for (const std::string& line : split(text, '\n')) {
    if (contains(line, part)) return line;
  }
  return "no line has " + part;
}

void check_estimate(const json& drawn, const Estimate& estimate) {
  CHECK(drawn["value"].get<double>() == Approx(estimate.value));
  CHECK(drawn["low"].get<double>() == Approx(estimate.low));
  CHECK(drawn["high"].get<double>() == Approx(estimate.high));
}

void check_figures(const Profile& profile, const Query& query, bool is_change) {
  const jeheap::Top top = jeheap::top(profile, query);
  const auto shown = [&](double value) {
    return (is_change ? jeheap::detail::format_change : jeheap::detail::format_value)(value, query.metric);
  };
  const json object = json::parse(jeheap::to_json(top));
  const std::string text = jeheap::to_text(top);
  const std::string svg = jeheap::to_svg(profile, query);
  Query every_node = query;
  every_node.limit = 1000;
  const std::string dot = jeheap::to_dot(profile, every_node);
  const std::string folded = jeheap::serialize(jeheap::filter(profile, query), jeheap::Format::folded, {query.metric});
  const jeheap::Top reread =
      jeheap::top(jeheap::parse(jeheap::serialize(profile, jeheap::Format::pprof), "saved"), query);
  const Page page(profile, query);

  const std::string total = jeheap::detail::with_interval(top.total, query.metric, is_change);
  for (const std::string* drawing : {&text, &svg, &dot}) CHECK(contains(*drawing, ": " + total));
  check_estimate(object["total"], top.total);
  CHECK(page.view["total"][0].get<double>() == rounded(top.total.value));
  for (std::size_t i = 0; i < top.size(); ++i) {
    const jeheap::TopRow& row = top[i];
    CAPTURE(row.name);
    check_estimate(object["rows"][i]["self"], row.self);
    check_estimate(object["rows"][i]["cumulative"], row.cumulative);
    CHECK(row_named(reread, row.name).cumulative.high == Approx(row.cumulative.high));
    CHECK(
        contains(dot, fmt::format("\"{}\\n{} of {}\"", row.name, shown(row.self.value), shown(row.cumulative.value))));
    const json node = page.node("down", row.name);
    CHECK(node[is_change ? 6 : 2].get<double>() == rounded(row.cumulative.value));
    CHECK(node[4].get<double>() == rounded(row.cumulative.low));
    CHECK(node[5].get<double>() == rounded(row.cumulative.high));
    if (const std::string title = "<title>" + row.name + ": "; contains(svg, title))
      CHECK(contains(svg, title + jeheap::detail::with_interval(row.cumulative, query.metric, is_change)));
    if (std::abs(row.self.value) < 1) continue;
    CHECK(contains(line_with(replaced(text, "\n", "$\n"), "  " + row.name + '$'), shown(row.self.value)));
    CHECK(page.row(row.name)["self"][0].get<double>() == rounded(row.self.value));
    CHECK(std::stod(split(line_with(folded, ';' + row.name + ' ')).back()) == rounded(row.self.value));
  }
}

void check_verdicts(const Profile& difference, const Query& query, std::set<jeheap::Verdict>& seen) {
  const jeheap::Changes changes = jeheap::changes(difference, query);
  const json object = json::parse(jeheap::to_json(changes));
  const std::string text = replaced(jeheap::to_text(changes), "\n", "$\n");
  const std::string svg = jeheap::to_svg(difference, query);
  const Page page(difference, query);
  CHECK(page.view["verdict"] == to_string(changes.verdict));
  for (const char* tree : {"down", "up"}) CHECK(page.view[tree][0][7] == changes.verdict);
  CHECK(contains(line_with(svg, "<title>all: "), fmt::format(", {}<", to_string(changes.verdict))));
  for (std::size_t i = 0; i < changes.rows.size(); ++i) {
    const jeheap::ChangeRow& row = changes.rows[i];
    const std::string verdict(to_string(row.verdict));
    CAPTURE(row.name, verdict);
    seen.insert(row.verdict);
    CHECK(object["rows"][i]["verdict"] == verdict);
    CHECK(line_with(text, "  " + row.name + '$').starts_with(verdict));
    CHECK(page.row(row.name)["verdict"] == verdict);
    for (const char* tree : {"down", "up"}) CHECK(page.node(tree, row.name)[7] == row.verdict);
    if (const std::string title = "<title>" + row.name + ": "; contains(svg, title))
      CHECK(contains(line_with(svg, title), ", " + verdict + '<'));
  }
}

}  // namespace

TEST_CASE("text, JSON, graphs, files and the page agree on every figure and verdict") {
  const Metric metric =
      GENERATE(Metric::inuse_space, Metric::inuse_objects, Metric::alloc_space, Metric::alloc_objects);
  Random random(7);
  std::set<jeheap::Verdict> seen;
  for (std::uint64_t trial = 0; trial < 6; ++trial) {
    CAPTURE(metric, trial);
    const Heap heap = random_heap(random);
    const Profile before = sampled(heap, random, 1);
    const Profile after = sampled(changed(heap, random), random, trial % 3 == 0 ? 1 : 2);
    const Query query{.metric = metric, .thread = trial == 5 ? "1" : ""};
    jeheap::Merger both;
    both.add(before), both.add(after);
    check_figures(trial % 2 == 0 ? before : both.mean(), query, false);
    check_figures(jeheap::diff(before, after), query, true);
    check_verdicts(jeheap::diff(before, after), query, seen);
  }
  CHECK(seen.size() == 4);
}

TEST_CASE("the page gives each row the callers that the text does, in sorted stacks that start alike") {
  Random random(11);
  for (int trial = 0; trial < 20; ++trial) {
    std::set<std::vector<unsigned>> stacks;
    for (int i = 0; i < 300; ++i) {
      std::vector<unsigned> stack(1 + random() % 12);
      // Most calls go one way, so that long paths hold much of a row.
      for (unsigned depth = 0; unsigned& frame : stack) frame = 0x100 * ++depth + (random() % 5 == 0 ? 0x10 : 0);
      stacks.insert(stack);
    }
    std::string dump = "heap profile: 0: 0 [0: 0] @ heapprofile\n";
    for (const std::vector<unsigned>& stack : stacks)
      dump += fmt::format("1: {} [0: 0] @ {:#x}\n", 8 << random() % 12, fmt::join(stack, " "));
    const Profile profile = jeheap::parse(dump + "MAPPED_LIBRARIES:\n", "made-up.heap");
    const jeheap::Top top = jeheap::top(profile);
    const Page page(profile, {});
    Words in_text;
    for (const std::string& line : split(jeheap::to_text(top), '\n')) {
      if (contains(line, "←")) in_text.push_back(line.substr(line.find_first_not_of(' ')));
    }
    Words in_page;
    for (const jeheap::TopRow& row : top) {
      for (const json& line : page.row(row.name).value("paths", json::array()))
        in_page.push_back(page.data["names"][line.get<std::size_t>()]);
    }
    CHECK(!in_text.empty());
    CHECK(in_page == in_text);
  }
}

TEST_CASE("a page that is short of room thins out a quiet process first, and keeps the last dump of each") {
  using namespace jeheap::detail;
  Random random(9);
  jeheap::Series series;
  series.keep_samples();
  std::array<DumpChain, 2> chains = {DumpChain{.dumps = {}, .is_growing = true}, DumpChain{}};
  for (std::size_t dump = 0; dump < 80; ++dump) {
    series.add(sampled(random_heap(random), random, 1 + dump / 40));
    chains.at(dump / 40).dumps.push_back(dump);
  }
  const auto pack = [&](std::size_t room) {
    PageNames names;
    return pack_samples(*SeriesAccess::data(series).history, chains, std::array{Metric::inuse_space}, {}, room, names);
  };
  const PackedSamples all = pack(largest_page_data);
  CHECK(all.dumps.size() == 80);
  const std::size_t room = all.tables.dump().size() / 2;
  const PackedSamples some = pack(room);
  const auto of_growing = std::ranges::count_if(some.dumps, [](const auto& one) { return one.first < 40; });
  CHECK(some.tables.dump().size() < room);
  CHECK(2 * of_growing > std::ssize(some.dumps));
  CHECK((some.dumps.contains(39) && some.dumps.contains(79)));
  CHECK(pack(10).dumps.empty());
}

TEST_CASE("a page refuses a series that did not keep its samples") {
  Random random(10);
  const Profile dump = sampled(random_heap(random), random, 1);
  jeheap::Series series;
  series.add(dump);
  CHECK(contains(error_of([&] { jeheap::to_html(dump, {.series = &series}); }).what(), "keep_samples"));
  CHECK(contains(error_of([&] { series.keep_samples(); }).what(), "before adding the first"));
}

TEST_CASE("callgrind's self costs add up to the total") {
  Random random(8);
  const Profile profile = sampled(random_heap(random), random, 1);
  for (const Metric metric : {Metric::inuse_space, Metric::inuse_objects, Metric::alloc_space, Metric::alloc_objects}) {
    const Words lines = split(jeheap::to_callgrind(profile, {.metric = metric}), '\n');
    double sum = 0;
    for (std::size_t i = 1; i < lines.size(); ++i) {
      if (lines[i - 1].starts_with("fn=") && !lines[i].starts_with('c')) sum += std::stod(split(lines[i]).at(1));
    }
    CHECK(sum == rounded(profile.total(metric).value, 30));
  }
}

TEST_CASE("each part of RSS is the gap between two of the recorded figures") {
  const Profile dump = jeheap::parse(
      "heap profile: 1: 90 [0: 0] @ heapprofile\n1: 90 [0: 0] @ 0x10\n\nJEHEAP_NOTES: 1\nmemory 100 130 200 "
      "1000\nend\n",
      "x");
  CHECK(
      json::parse(jeheap::to_json(jeheap::top(dump)))["memory"] ==
      json{{"rss", 1000}, {"profiled", 90}, {"unprofiled", 10}, {"fragmentation", 30}, {"held", 70}, {"outside", 800}});
}
