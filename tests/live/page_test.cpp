// How the page is used. page_figures_test.cpp checks what it says against the commands.

#include "support/awkward.hpp"
#include "support/pages.hpp"

using namespace test;
using Catch::Contains;

namespace {

// WebDriver's codes for keys.
constexpr const char* down = "\uE015";
constexpr const char* right = "\uE014";
constexpr const char* enter = "\uE007";
constexpr const char* escape = "\uE00C";
constexpr const char* tab = "\uE004";

/// An exact dump of these stacks, outermost frame first, and their bytes.
std::string named_dump(const std::vector<std::pair<Words, int>>& stacks) {
  std::map<std::string, std::size_t> addresses;
  std::string symbols = "--- symbol\nbinary=/opt/server\n";
  std::string records;
  int total = 0;
  for (const auto& [frames, bytes] : stacks) {
    total += bytes;
    records += '@';
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      const auto [known, added] = addresses.emplace(*frame, 0x1000 + 16 * addresses.size());
      if (added) symbols += fmt::format("{:#x} {}\n", known->second, *frame);
      records += fmt::format(" {:#x}", known->second);
    }
    records += fmt::format("\n  t*: 1: {} [0: 0]\n", bytes);
  }
  return fmt::format("{}---\n--- heap\nheap_v2/1\n  t*: {}: {} [0: 0]\n{}", symbols, stacks.size(), total, records);
}

}  // namespace

TEST_CASE_METHOD(Page, "it opens on the answer, and names stay text") {
  open({write_file(dir / "dump", awkward_dump()), "--title", "</title><i>"});
  CHECK(browser.text(".figure") == "21.2 MiB");
  CHECK_THAT(browser.text("#total"), Contains("95% interval"));
  CHECK_THAT(browser.text(".leader .name"),
             Catch::StartsWith("py::</script><img src=x") && Contains("|Sink::operator<<|"));
  CHECK(browser.evaluate("document.title + document.querySelectorAll('img, h1 i').length") ==
        "</title><i> heap report0");
  CHECK_THAT(browser.text("#thread option"), Contains("<b>\"io\"\\x01"));

  open({data_file("forms/clean.heap")});
  CHECK_THAT(browser.text("#warnings"), Contains("/opt/demo/server: 21.2 MiB (100.0%) cannot be named"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "the view follows the mouse and the keys, and lives in the URL") {
  open({data_file("forms/symbolized.heap")});
  browser.type("#flame", std::string(down) + down + right + enter);
  CHECK(browser.text(".frame") == "main|all|load_table");
  CHECK(browser.text("#details h2") == "load_table");
  browser.type("#flame", escape);
  CHECK_THAT(browser.text(".frame"), Contains("parse_header"));
  browser.back();
  CHECK(browser.text(".frame") == "main|all|load_table");

  browser.click("#bottom-up");
  CHECK_THAT(browser.text(".frame"), Catch::StartsWith("all|parse_header|load_table|"));
  browser.click("#sort-cumulative");
  CHECK_THAT(browser.text("#table .name"), Catch::StartsWith("main|"));
  browser.click("#table .name");
  CHECK_THAT(browser.text("#details"), Contains("CallersNoneCalleeshandle_request10.0 MiBload_table8.1 MiB"));
  browser.type("body", "/");
  CHECK(browser.evaluate("document.activeElement.id") == "search");
  browser.type("#search", "LOAD");
  CHECK(browser.text(".frame.match") == "load_table");
  CHECK(browser.text("#matches") == "38.5% matches");
  browser.click("#metric [value=inuse_objects]");
  browser.click("#thread [value=t0]");
  CHECK(browser.text(".figure") == "163,850");

  const std::string light = browser.evaluate("getComputedStyle(document.body).backgroundColor");
  browser.click("#theme [value=dark]");
  const std::string before = browser.text("main");
  browser.open(browser.evaluate("location.href"));
  CHECK(browser.text("main") == before);
  CHECK(browser.evaluate("getComputedStyle(document.body).backgroundColor") != light);
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "noise looks different from change, and a series gets its timeline") {
  const auto dump = [&](std::uint64_t process, std::uint64_t sequence, std::uint64_t leak, std::uint64_t pool) {
    return write_file(dir / ("dumps" + std::to_string(process) + "/p.1." + std::to_string(sequence) + ".m0.heap"),
                      dump_text({{0, {{1024, leak}}}, {1, {{1024, pool}}}}, {.process = process}));
  };
  open({"--base", dump(1, 0, 10, 100), dump(2, 0, 100, 104)});
  CHECK(browser.text(".leader .badge") == "grew|noise");
  CHECK(browser.text(".frame.noise") == "caller1|site1");
  const auto fill = [&](const std::string& selector) {
    return browser.evaluate("getComputedStyle(document.querySelector('" + selector + "')).background");
  };
  CHECK(fill(".frame.grew") != fill(".frame.noise"));
  CHECK(browser.evaluate("document.getElementById('timeline').hidden") == "true");

  for (std::uint64_t i = 1; i < 12; ++i) dump(1, i, 10 + 5 * i, 100);
  open({dir / "dumps1"});
  browser.click("#more-sites");
  CHECK(browser.text("#timeline td .name, #timeline td .badge") == "site0|growing|site1|steady");
  CHECK_THAT(browser.text("#total"), Contains("as it last was (dump 12)"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "Back undoes steps and not the theme, and a link opens on its frame") {
  Words deep;
  for (int i = 0; i < 80; ++i) deep.push_back(fmt::format("level{}", i));
  open({write_file(dir / "dump", named_dump({{deep, 3000}, {{"level0", "other"}, 1000}}))});
  const std::string entries = browser.evaluate("history.length");
  browser.type("#flame", std::string(escape) + escape);
  CHECK(browser.evaluate("history.length") == entries);

  const std::string status = browser.text("#status");
  browser.type("#flame", std::string(down) + down + right + enter);
  CHECK_THAT(browser.text("#status"), Catch::EndsWith("other"));
  browser.click("#theme [value=dark]");
  browser.back();
  CHECK(browser.text("#status") == status);
  CHECK(browser.evaluate("document.documentElement.dataset.theme + location.hash") == "dark#theme=dark");

  browser.resize(400, 700);
  browser.open(url() + "#zoom=70");
  CHECK(browser.text(".frame.cursor") == "level69");
  CHECK(is_in_sight(".frame.cursor"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "frames that a search dims can still be read") {
  open({data_file("forms/symbolized.heap")});
  const std::string contrast = R"(((style) => {
    const linear = (value) => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
    const light = (colour) => colour.match(/\d+/g).reduce((sum, value, i) => sum + linear(value) * [0.2126, 0.7152, 0.0722][i], 0.05);
    const ratio = light(style.color) / light(style.backgroundColor);
    return style.opacity * Math.max(ratio, 1 / ratio);
  })(getComputedStyle(document.querySelector('.frame:not(.match)'))))";
  for (const char* theme : {"light", "dark"}) {
    browser.open(url() + "#search=load&theme=" + theme);
    CHECK(std::stod(browser.evaluate(contrast)) >= 4.5);
  }
}

TEST_CASE_METHOD(Page, "long names stay apart, and keep their own part when they are shortened") {
  for (const std::size_t length : {500U, 3000U}) {
    const auto name = [&](const char* middle) {
      return fmt::format("db::fill<std::vector<{0}, {1}, {0}, std::allocator<char> > >(int)", std::string(length, 'x'),
                         middle);
    };
    open(
        {write_file(dir / "dump", named_dump({{{"main", "one", name("A")}, 3072}, {{"main", "two", name("B")}, 1024}})),
         "--full-names"});
    CHECK(browser.text(".frame") == "all|main|one|two|db::fill…|db::fill…");
    browser.click("#table tr:nth-child(2) .name");
    browser.open(browser.evaluate("location.href"));
    CHECK(browser.text("#details b, #details .name") == "1.0 KiB|1.0 KiB|two");
  }
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "every caller is in reach, by the keys too, and a path says how much it holds") {
  std::vector<std::pair<Words, int>> stacks = {{{"main", "usual", "grow"}, 77'000}};
  for (int i = 0; i < 23; ++i) stacks.push_back({{"main", fmt::format("rare{}", i), "grow"}, 1000});
  open({write_file(dir / "dump", named_dump(stacks)), "--ignore", "absent"});
  CHECK(browser.text(".leader .path") == "← usual (77%) ← main");
  CHECK_THAT(browser.text("#total"), Contains("filtered by --ignore absent"));
  browser.type("#table .name", std::string(tab) + tab);
  CHECK(browser.evaluate("document.activeElement.closest('section').id + ' ' + document.activeElement.textContent") ==
        "details usual");
  CHECK(browser.text("#more-Callers") == "and 14 more");
  browser.click("#more-Callers");
  CHECK(split(browser.text("#details .name"), '|').size() == 24);
  browser.type("#table .name", down);
  CHECK(browser.text("#details h2") == "main");
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "of many processes the leaker comes first, and every growing site is shown") {
  for (std::uint64_t pid = 101; pid <= 120; ++pid) Worker{pid, pid == 119 ? 5 : -1}.write(dir / "workers");
  open({dir / "workers"});
  CHECK(browser.text("#processes .name, #processes summary") == "server (pid 119)|19 more processes");
  browser.click("#more-processes");
  CHECK(split(browser.text("#processes .badge.steady"), '|').size() == 19);

  for (std::uint64_t dump = 0; dump < 8; ++dump) {
    Heap heap;
    for (int site = 0; site < 30; ++site) heap.push_back({site, {{4096, 1000 * (dump + 1)}}});
    write_file(dir / fmt::format("sites/p.1.{0}.i{0}.heap", dump), dump_text(heap, {.interval = 1}));
  }
  open({dir / "sites"});
  CHECK(browser.text("#more-sites") == "5 more functions, of which 5 rose");
  browser.click("#more-sites");
  CHECK(split(browser.text("#timeline .badge.growing"), '|').size() == 30);
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "a small row has its source line") {
  std::string source = "#include <stdlib.h>\nvoid* volatile kept;\n";
  std::string calls;
  for (int i = 0; i < 120; ++i) {
    source += fmt::format("void site{}(void) {{ kept = malloc({}); }}\n", i, i == 119 ? 8 : 4096);
    calls += fmt::format("site{}();", i);
  }
  must_run({"gcc", "-g", write_file(dir / "many.c", source + "int main(void) {" + calls + "}\n"), "-o", dir / "many"});
  open({take_dump(dir, {dir / "many"}, allocators()[0])});
  browser.open(url() + "#select=site119");
  CHECK_THAT(browser.text("#details .source"), Catch::EndsWith("many.c:122"));
}

TEST_CASE_METHOD(Page, "on a phone nothing overflows, and a row's details come into sight") {
  const std::vector<Worker> workers = {{11, 4}, {12}};
  for (const Worker& worker : workers) worker.write(dir / "dumps");
  const std::string name = "shop::inventory::Warehouse::reserve_stock_for_order";
  const std::string before = write_file(dir / "before", named_dump({{{"main", name}, 1000}}));
  const std::string after = write_file(dir / "after", named_dump({{{"main", name}, 900'000}}));
  browser.resize(400, 700);
  for (const Words& input : {Words{dir / "dumps"}, Words{"--base", before, after}}) {
    open(input);
    const std::string overflowing =
        "[...document.querySelectorAll('html, .card, .name')].filter((one) => one.scrollWidth > "
        "one.clientWidth).length";
    CHECK(browser.evaluate(overflowing) == "0");
    browser.click("#table .name");
    CHECK(is_in_sight("#details h2"));
  }
  CHECK(browser.text("#table tr:first-child .name") == name);
  CHECK(browser.text("#table .narrow") == "+877.9 KiB with its callees");
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "a large profile is pruned, and says so") {
  Random random(1);
  std::string dump = "heap profile: 200000: 12800000 [0: 0] @ heapprofile\n";
  for (int stack = 0; stack < 200'000; ++stack) {
    dump += "1: 64 [0: 0] @";
    for (int depth = 0; depth < 12; ++depth) dump += " 0x" + std::to_string(10000 + random() % 9000);
    dump += " 0x1\n";
  }
  open({write_file(dir / "dump", dump)});
  CHECK(fs::file_size(dir / "page.html") < 10'000'000);
  CHECK(browser.text(".figure") == "12.2 MiB");
  CHECK_THAT(browser.text("#pruned"), Contains("Pruned to the"));
  CHECK_THAT(browser.text("#rows-left-out"), Contains("smaller rows were pruned"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "the page of a series that 1.1 wrote still opens") {
  browser.open("file://" + source_file("tests/frozen/files/1.1/service.html").string());
  CHECK_THAT(browser.text("#verdict"), Contains("Memory is growing") && Contains("shop::remember_order"));
  CHECK(browser.console() == "[]");
}

TEST_CASE_METHOD(Page, "a page that a release wrote still opens, and a new one says the same") {
  const fs::path stored = source_file("tests/frozen/files/1.0");
  const auto findings = [&] { return browser.text(".figure, .leader .name, #table .name, .frame"); };
  browser.open("file://" + (stored / "one.html").string());
  const std::string then = findings();
  CHECK_THAT(then, Contains("shop::"));
  open({stored / "one.pb.gz"});
  CHECK(findings() == then);
  CHECK(browser.console() == "[]");
}
