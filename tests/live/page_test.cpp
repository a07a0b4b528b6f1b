#include <catch2/catch.hpp>

#include "support/awkward.hpp"
#include "support/browser.hpp"
#include "support/simulation.hpp"

using namespace test;
using Catch::Contains;

namespace {

struct Page {
  TempDir dir;
  Browser browser;

  void open(const Words& arguments) {
    REQUIRE(jeheap_tool(Words{"report", "-o", dir / "page.html"} + arguments).code == 0);
    browser.open("file://" + dir / "page.html");
  }
};

// WebDriver's codes for keys.
constexpr const char* down = "\uE015";
constexpr const char* right = "\uE014";
constexpr const char* enter = "\uE007";
constexpr const char* escape = "\uE00C";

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
  CHECK(browser.text("#timeline td .name, #timeline td .badge") == "site0|growing|site1|steady");
  CHECK_THAT(browser.text("#total"), Contains("the mean of 12 dumps"));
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
