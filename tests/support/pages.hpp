#pragma once

#include <fmt/format.h>

#include "support/browser.hpp"
#include "support/simulation.hpp"
#include "support/targets.hpp"

namespace test {

/// A report in a browser. Starting one is slow, so all tests share it.
struct Page {
  Page() { browser.resize(1300, 900); }

  static Chromium& shared_browser() {
    static Chromium chromium;
    return chromium;
  }

  [[nodiscard]] std::string url() const { return "file://" + dir / "page.html"; }

  void open(const Words& arguments) {
    const Outcome outcome = jeheap_tool(Words{"report", "-o", dir / "page.html"} + arguments);
    INFO(outcome.err);
    REQUIRE(outcome.code == 0);
    browser.open(url());
  }

  /// Whether the top of the first match is on the screen.
  bool is_in_sight(const std::string& selector) {
    return browser.evaluate(fmt::format(
               "((one, box = one.getBoundingClientRect()) => one.contains(document.elementFromPoint(box.left + "
               "box.width / 2, box.top + 8)))(document.querySelector('{}'))",
               selector)) == "true";
  }

  TempDir dir;
  Chromium& browser = shared_browser();
};

/// A process of a made-up service. It dumps every ten seconds, and as many milliseconds later as its pid.
struct Worker {
  std::uint64_t pid;
  int leaking_site = -1;  ///< It gains 6 MiB with each dump.
  int dumps = 8;
  std::string program = "server";
  double cache = 8 * mib;

  [[nodiscard]] std::string file(const fs::path& directory, int dump) const {
    return directory / fmt::format("p.{}.{}.i{}.heap", pid, dump, dump);
  }

  void write(const fs::path& directory) const {
    Random random(pid);
    // Site 0 is on one thread and the others on another. Site 1 churns, and the rest stay.
    Heap kept = sample({{0, {bytes_of(cache, 256)}, 0}, {2, {bytes_of(3 * mib, mib)}, 1}}, random);
    if (leaking_site >= 0) kept.push_back({leaking_site, {{4096, 0}}, 1});
    for (int dump = 0; dump < dumps; ++dump) {
      if (leaking_site >= 0)
        kept.back().objects[0].count += sample({{0, {bytes_of(6 * mib, 4096)}}}, random)[0].objects[0].count;
      Heap heap = kept;
      heap.push_back(sample({{1, {bytes_of(4 * mib, 64)}, 1}}, random)[0]);
      const double live = cache + (leaking_site >= 0 ? 13 + 6 * dump : 7) * mib;
      write_file(
          file(directory, dump),
          replaced(dump_text(heap, {.process = pid, .accumulates = true}), "/opt/server", "/opt/" + program) +
              fmt::format("\nJEHEAP_NOTES: 1\ntime_ns {}\npid {}\nhost h\nmemory {:.0f} {:.0f} {:.0f} {:.0f}\nend\n",
                          (1'700'000'000'000 + 10'000 * static_cast<std::uint64_t>(dump) + pid) * 1'000'000, pid, live,
                          live + mib, live + 3 * mib, live + 7 * mib));
    }
  }
};

}  // namespace test
