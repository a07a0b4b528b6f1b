// Each figure and verdict that the page shows, against the command's JSON for the same selection.

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/data.hpp"
#include "support/firefox.hpp"
#include "support/pages.hpp"

using namespace test;
using Catch::Contains;
using jeheap::Metric;
using nlohmann::json;

namespace {

/// Figures as the tool's text has them, with the page's minus sign.
struct Figures {
  Metric metric = Metric::inuse_space;
  bool is_change = false;

  explicit Figures(const json& report, bool signs = false) : is_change(signs) {
    for (const Metric one : jeheap::detail::all_metrics) metric = report["metric"] == to_string(one) ? one : metric;
  }

  [[nodiscard]] std::string plain(double value) const {
    return replaced(jeheap::detail::format_value(value, metric), "-", "−");
  }
  std::string operator()(const json& value) const {
    const double number = value.is_object() ? value["value"] : value;
    return (is_change && number > 0 ? "+" : "") + plain(number);
  }
  [[nodiscard]] std::string interval(const json& estimate) const {
    const std::string low = (*this)(estimate["low"]);
    const std::string high = (*this)(estimate["high"]);
    if (estimate["high"].get<double>() - estimate["low"].get<double>() < 0.5) return "exact";
    return low == high ? "all but exact" : low + " to " + high;
  }
};

/// The cells of each row, by the name in it.
json rows_of(Browser& browser, const std::string& table) {
  return json::parse(browser.evaluate("JSON.stringify(Object.fromEntries([...document.querySelectorAll('" + table +
                                      " tbody tr')].map((row) => [row.querySelector('.name').textContent, "
                                      "[...row.cells].map((cell) => cell.textContent)])))"));
}

void check_total(Browser& browser, const json& total, const Figures& figure) {
  CHECK(browser.text(".figure") == figure(total));
  CHECK_THAT(browser.text("#total .interval"), Catch::EndsWith(figure.interval(total)));
  CHECK_THAT(browser.text("#status"), Contains(figure(total)) && Contains(figure.interval(total)));
}

void check_top(Browser& browser, const Words& arguments) {
  CAPTURE(arguments);
  const json top = json_of(Words{"top"} + arguments);
  const Figures figure(top);
  check_total(browser, top["total"], figure);
  json shown = rows_of(browser, "#table");
  CHECK(shown.size() == top["rows"].size());
  for (const json& row : top["rows"]) {
    const json& cells = shown[row["name"].get<std::string>()];
    CAPTURE(row["name"], cells);
    REQUIRE(cells.is_array());
    CHECK(cells[1] == figure(row["self"]));
    CHECK(cells[2] == (row["self"]["value"] == 0 ? "" : figure.interval(row["self"])));
    CHECK(cells[4] == figure(row["cumulative"]));
  }
  if (!top["memory"].is_null()) {
    Words parts;
    for (const char* part : {"profiled", "unprofiled", "fragmentation", "held", "outside"})
      parts.push_back(figure(top["memory"][part]));
    CHECK(browser.text("#memory .number") == join(parts, "|"));
    CHECK_THAT(browser.text("#memory h2"), Catch::EndsWith(figure(top["memory"]["rss"])));
  }
}

/// A change that the reader dragged has no verdicts.
void check_diff(Browser& browser, const Words& arguments, bool is_judged) {
  CAPTURE(arguments);
  const json diff = json_of(Words{"diff"} + arguments);
  const Figures figure(diff, true);
  check_total(browser, diff["change"], figure);
  CHECK(browser.text("#total .sides") == fmt::format("{} → {} {}", figure.plain(diff["before"]["value"]),
                                                     figure.plain(diff["after"]["value"]),
                                                     is_judged ? diff["verdict"].get<std::string>() : ""));
  json shown = rows_of(browser, "#table");
  for (const json& row : diff["rows"]) {
    const json& cells = shown[row["name"].get<std::string>()];
    CAPTURE(row["name"], cells);
    REQUIRE(cells.size() == (is_judged ? 7 : 6));
    CHECK(cells[1] == figure(row["change"]));
    CHECK(cells[2] == (row["change"]["value"] == 0 ? "" : figure.interval(row["change"])));
    CHECK(cells[3] == figure.plain(row["before"]["value"]));
    CHECK(cells[4] == figure.plain(row["after"]["value"]));
    if (is_judged) CHECK(cells[6] == row["verdict"]);
  }
  const json cumulative = json_of(Words{"diff", "--cum"} + arguments)["rows"];
  CHECK(shown.size() == cumulative.size());
  for (const json& row : cumulative) CHECK(shown[row["name"].get<std::string>()][5] == figure(row["change"]));
}

void check_trend(Browser& browser, const Words& arguments) {
  CAPTURE(arguments);
  const json trend = json_of(Words{"trend"} + arguments);
  const Figures figure(trend, true);
  CHECK(browser.evaluate("document.getElementById('verdict').className") ==
        "card " + trend["verdict"].get<std::string>());
  if (std::ranges::count(arguments, "--process") == 0)
    CHECK(browser.text("#verdict p:not(.whole)") == join(trend["summary"], "|"));
  for (const json& warning : trend["warning_details"]) {
    if (warning["code"] != "several_processes") CHECK_THAT(browser.text("#warnings"), Contains(warning["message"]));
  }
  json shown = rows_of(browser, "#timeline .sites >  table");
  std::size_t rises = 0;
  for (const json& row : trend["rows"]) {
    if (row["verdict"] != "growing") continue;
    ++rises;
    const json& cells = shown[row["name"].get<std::string>()];
    CAPTURE(row["name"], cells);
    CHECK(cells[2] == figure(row["change"]));
    CHECK(cells[3] == figure(row["per_hour"]));
  }
  CHECK(split(browser.text("#timeline .sites .badge.growing"), '|').size() == rises);
}

struct Service : Page {
  /// The second leaks, and the last ends early.
  std::vector<Worker> workers = {{11}, {12, 4}, {13}, {14, -1, 3}};
  std::string dumps = dir / "dumps";

  Service() {
    for (const Worker& worker : workers) worker.write(dumps);
  }

  /// A directory with each process's dump of that number.
  [[nodiscard]] std::string round(int dump) const {
    const std::string directory = dir / fmt::format("round{}", dump);
    for (const Worker& worker : workers) {
      if (dump < worker.dumps) write_file(worker.file(directory, dump), read_file(worker.file(dumps, dump)));
    }
    return directory;
  }

  void check_main_views(Browser& any) const {
    check_top(any, {"--latest", dumps});
    check_trend(any, {dumps});
    CHECK(any.text("#chart polygon") == "||||");
    // The first 66 pixels have the scale.
    any.drag("#chart", 0.33, 0.87);
    check_diff(any, {"--latest", round(2), round(6)}, false);
    any.click("#timeline .name");
    CHECK(any.evaluate("location.hash") == "#process=12&select=site4");
    CHECK(any.text("#details h2, #details .name") == "site4|caller1");
    check_top(any, {workers[1].file(dumps, 7)});
  }
};

}  // namespace

TEST_CASE_METHOD(Service, "a service opens as it last was, and a drag or a click selects part of it") {
  open({dumps});
  check_main_views(browser);
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Service, "Firefox shows the same") {
  open({dumps});
  Firefox firefox;
  firefox.open(url());
  check_main_views(firefox);
  const Words sides = {workers[1].file(dumps, 0), workers[1].file(dumps, 7)};
  open({"--base", sides[0], sides[1]});
  firefox.open(url());
  check_diff(firefox, sides, true);
  firefox.click(".frame.grew:not(:first-child)");
  CHECK(firefox.text(".frame.outer") == "all");
}

TEST_CASE_METHOD(Service, "the process, the time, the thread and the metric apply to every section") {
  open({dumps});
  for (const char* metric : {"inuse_space", "inuse_objects", "alloc_space", "alloc_objects"}) {
    const Words measure = {"--metric", metric};
    const auto show = [&](const char* selection) {
      browser.open(fmt::format("{}#metric={}&{}", url(), metric, selection));
    };
    show("");
    check_top(browser, measure + Words{"--latest", dumps});
    check_trend(browser, measure + Words{dumps});
    show("thread=t1");
    check_top(browser, measure + Words{"--latest", dumps, "--thread", "t1"});
    check_trend(browser, measure + Words{dumps, "--thread", "t1"});
    const json last = json_of(Words{"top", "--latest", dumps, "--thread", "t1"} + measure);
    CHECK_THAT(browser.evaluate("document.querySelector('#chart svg').ariaLabel"),
               Catch::EndsWith(" to " + Figures(last)(last["total"])));
    show("process=12&time=mean");
    check_top(browser, measure + Words{dumps, "--process", "12"});
    check_trend(browser, measure + Words{dumps, "--process", "12"});
    show("process=12&from=10.001&time=50.001");
    check_diff(browser, measure + Words{workers[1].file(dumps, 1), workers[1].file(dumps, 5)}, false);
  }
  browser.open(url() + "#time=mean");
  check_top(browser, {dumps});
  browser.click("#time [value='10.003']");
  check_top(browser, {"--latest", round(1)});
  browser.click("#process [value='14']");
  check_top(browser, {workers[3].file(dumps, 2)});

  // A quiet process or thread is no all-clear for the service.
  for (const char* selection : {"#process=13", "#thread=t0"}) {
    browser.open(url() + selection);
    CHECK_THAT(browser.text("#verdict p:first-child"), Contains("was steady"));
    CHECK_THAT(browser.text("#verdict .whole"), Contains("Memory is growing: server (pid 12)"));
  }
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "too few dumps are no all-clear, and the page says why") {
  Worker{11, -1, 3}.write(dir / "dumps");
  open({dir / "dumps"});
  check_trend(browser, {dir / "dumps"});
  CHECK_THAT(browser.text("#verdict.unknown"), Contains("too few dumps"));
  CHECK_THAT(browser.text("#warnings"), Contains("Warning on the verdict"));
}

TEST_CASE_METHOD(Page, "each program has its own figures, and the one that grew comes first") {
  const std::vector<Worker> workers = {{21, 3, 8, "small"}, {22, -1, 8, "large", 500 * mib}};
  for (const Worker& worker : workers) worker.write(dir / "dumps");
  open({dir / "dumps"});
  CHECK(browser.text("#program option") == "small|large");
  check_top(browser, {workers[0].file(dir / "dumps", 7)});
  check_trend(browser, {dir / "dumps"});
  browser.click("#process-22");
  check_top(browser, {workers[1].file(dir / "dumps", 7)});
  CHECK_THAT(browser.text("#timeline"), !Contains("site3"));
  CHECK_THAT(browser.text("#warnings"), !Contains("programs"));
  for (const char* link : {"#process=22", "#program=large"}) {
    browser.open("about:blank");
    browser.open(url() + link);
    check_top(browser, {workers[1].file(dir / "dumps", 7)});
  }
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "the page of a run has every program") {
  must_run(run_command(dir, {"--every", "0.2s", "--report", dir / "page.html", "sh", "-c",
                             built_file("tests/growth").string() + " workers; :"}));
  browser.open(url());
  CHECK_THAT(browser.text("#program option"), Catch::StartsWith("growth|") && Contains("sh"));
  CHECK_THAT(browser.text("#verdict"), Catch::StartsWith(json_of({"trend", dir / "dumps"})["summary"][0]));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "a program that freed its heap on the way out opens on its largest dump") {
  const Worker worker{11, 4};
  worker.write(dir / "dumps");
  write_file(dir / "dumps/p.11.8.f.heap",
             dump_text({{0, {{256, 1}}}}, {.process = 11}) +
                 "\nJEHEAP_NOTES: 1\ntime_ns 1700000080000000000\npid 11\nhost h\nlabel trigger exit\nend\n");
  open({dir / "dumps"});
  CHECK_THAT(browser.text("#total"), Contains("at its largest"));
  double most = 0;
  for (int dump = 0; dump < worker.dumps; ++dump)
    most = std::max(most, jeheap::load(worker.file(dir / "dumps", dump)).total().value);
  CHECK(browser.text(".figure") == jeheap::detail::format_bytes(most));
  browser.click("#time [value=latest]");
  check_top(browser, {dir / "dumps/p.11.8.f.heap"});
}

TEST_CASE_METHOD(Service, "a trend is shown beside a diff, and without its series") {
  open({"--base", workers[1].file(dumps, 0), dumps, "--latest"});
  check_diff(browser, {"--latest", workers[1].file(dumps, 0), dumps}, true);
  check_trend(browser, {dumps});

  jeheap::Series series;
  for (const fs::path& file : files_in(dumps)) series.add(jeheap::load(file));
  write_file(dir / "page.html", jeheap::to_html(jeheap::load(workers[1].file(dumps, 7)), {.trend = series.trend()}));
  browser.open(url());
  check_top(browser, {workers[1].file(dumps, 7)});
  check_trend(browser, {dumps});
  CHECK(browser.text("#chart polygon") == "||||");
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "separate runs open on their mean, and a diff across builds has the command's verdicts") {
  Random random(3);
  for (std::uint64_t run = 0; run < 6; ++run) {
    const bool is_new = run >= 3;
    const Heap heap = {{0, {bytes_of(40 * mib)}},
                       {1, {bytes_of((is_new ? 90 : 20) * mib, 64)}, 1},
                       {is_new ? 2 : 5, {bytes_of(30 * mib)}}};
    write_file(dir / fmt::format("{}/p.{}.0.f.heap", is_new ? "new" : "old", run + 1),
               dump_text(sample(heap, random), {.process = run + 1, .build = is_new ? 1U : 0U, .accumulates = true}));
  }
  open({dir / "old"});
  check_top(browser, {dir / "old"});
  CHECK_THAT(browser.text("#total"), Contains("the mean of 3 dumps"));

  open({"--base", dir / "old", dir / "new"});
  CHECK_THAT(browser.text("#total"), Contains("from " + dir / "old" + " to " + dir / "new"));
  for (const std::string metric : {"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"}) {
    browser.click("#metric [value=" + metric + ']');
    check_diff(browser, {"--metric", metric, dir / "old", dir / "new"}, true);
  }
  browser.click("#thread [value=t1]");
  check_diff(browser, {"--thread", "t1", dir / "old", dir / "new"}, true);
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "a real process's labels can be combined, and its ages are shown") {
  const std::string dump = dir / "now.heap";
  must_run({built_file("tests/labelled"), "ages", dump},
           {.env = {{"LD_PRELOAD", allocators()[0]}, {"MALLOC_CONF", "prof:true"}}});
  open({dump});
  const json row = entry_named(json_of({"top", dump})["rows"], "hold");
  CHECK(rows_of(browser, "#table")["hold"][5] == (row["age_shape"].is_null() ? "" : row["age_shape"]));
  CHECK_THAT(browser.text("#details"), Contains("Ages show when the live bytes were allocated"));
  Words shares;
  for (const double share : row["ages"]) shares.push_back(fmt::format("{:.1f}%", std::round(1000 * share) / 10));
  CHECK_THAT(browser.evaluate("document.querySelector('#details .ages').title"),
             Catch::EndsWith(": " + join(shares, ", ")));

  browser.click("[id='label.tenant'] [value=globex]");
  const json tenant = json_of({"top", dump, "--label", "tenant=globex"});
  check_total(browser, tenant["total"], Figures(tenant));
  browser.click("[id='label.query'] option:nth-child(2)");
  const json both = json_of({"top", dump, "--label", "tenant=globex", "--label", "query=a \"b\"\n<c>"});
  check_total(browser, both["total"], Figures(both));
  CHECK_THAT(browser.text("#total h2"), Contains("tenant globex") && Contains("query a \"b\"\\x0a<c>"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "an inspection's holders are a tree that opens") {
  const ReadyProcess target({built_file("tests/known_holders"), "everything", "2000"}, "");
  const json found = json_of({"inspect", target.input(), "-o", dir / "page.html"});
  browser.open(url());
  const std::string tree = browser.text("#holders summary");
  for (const char* name : {"shop::sessions", "shop::server"}) {
    const json holder = entry_named(found["holders"], name);
    CHECK_THAT(tree,
               Contains(fmt::format("{} global {} objects{}", name, jeheap::detail::format_count(holder["objects"]),
                                    jeheap::detail::format_bytes(holder["bytes"]))));
  }
  CHECK_THAT(tree, Contains("nothing lost " + jeheap::detail::format_count(found["lost"]["objects"])) &&
                       !Contains("in cycles"));
  browser.click("#holders summary:has(.lost)");
  CHECK_THAT(browser.text("#holders [open] summary"), Contains("objects in cycles"));
  CHECK(browser.text("#table-heading, #details h3") == "Holders and types|Held by|Holds");
  CHECK(browser.console() == "[]");
}
