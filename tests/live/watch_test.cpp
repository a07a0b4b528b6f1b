#include "support/targets.hpp"

using namespace test;
using Catch::Contains;

namespace {

/// `jeheap watch` in a terminal of its own.
class Terminal {
 public:
  explicit Terminal(const Words& arguments) {
    tmux(Words{"new-session", "-d", "-x", "120", "-y", "30", "sh", "-c", R"("$@"; echo "ended with $?"; sleep 60)",
               "sh", built_file("tools/jeheap"), "watch"} +
         arguments);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { run({"tmux", "-S", dir_ / "socket", "kill-server"}); }

  std::string tmux(const Words& command) {
    return must_run(Words{"tmux", "-u", "-f", "/dev/null", "-S", dir_ / "socket"} + command);
  }

  /// The screen, once it has the text.
  std::string showing(const std::string& text) {
    std::string screen;
    for (int i = 0; i < 400 && !contains(screen = tmux({"capture-pane", "-p"}), text); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    REQUIRE_THAT(screen, Contains(text));
    return screen;
  }

  std::string after(const Words& keys, const std::string& text) {
    return tmux(Words{"send-keys"} + keys), showing(text);
  }

 private:
  TempDir dir_;
};

}  // namespace

TEST_CASE("on a terminal, watch follows the keys, and survives resizing and its target's end") {
  ReadyProcess target({read_target(), "age"});
  Terminal terminal({target.input(), "--every", "200ms"});
  const std::string first = terminal.showing("Memory is growing: read_target");
  CHECK_THAT(first,
             Contains("RSS ") && Contains("fragmentation") && Contains("old    load_at_start") && !Contains("\n← "));
  CHECK(first.find("even   leak") < first.find("fill_cache"));
  CHECK_THAT(terminal.after({"Down", "Enter"}, "← main\n"), Catch::Matches("[^]*load_at_start .*\n +← [^]*"));
  const std::string by_name = terminal.after({"Enter", "s", "s"}, "sort: name");
  CHECK(by_name.find("fill_cache") < by_name.find("even   leak"));
  CHECK_THAT(terminal.after({"/", "fill_q", "BSpace", "Enter"}, "filter: fill_ "),
             Contains("fill_cache") && !Contains("load_at_start"));
  terminal.after({"Escape"}, "load_at_start");
  terminal.after({"b"}, "Since the baseline: Memory is growing");

  terminal.tmux({"resize-window", "-x", "12", "-y", "3"});
  terminal.showing("q quit");
  terminal.tmux({"resize-window", "-x", "70", "-y", "20"});
  CHECK_THAT(terminal.showing("load_at_start"), Contains("q quit"));
  kill(target.process.pid(), SIGKILL);
  CHECK_THAT(terminal.showing("has ended"), Contains("leak"));
  terminal.after({"q"}, "ended with 0");
}

TEST_CASE("off a terminal it prints a summary for each look, and keeps the dumps") {
  const ReadyProcess target({read_target(), "age"});
  const Outcome outcome =
      jeheap_tool({"watch", target.input(), "--every", "150ms", "--count", "8", "--out", target.dir / "kept"});
  CHECK(outcome.code == 0);
  CHECK(split(replaced(outcome.out, "stopped for", "\1"), '\1').size() == 9);
  CHECK_THAT(outcome.out, Contains("Memory is growing") && !Contains("\x1b"));
  const nlohmann::json trend = json_of({"trend", target.dir / "kept"});
  CHECK(trend["inputs"] == 8);
  CHECK(trend["rows"][0]["name"] == "leak");

  Process watch({built_file("tools/jeheap"), "watch", target.input(), "--every", "50ms"});
  static_cast<void>(watch.await_output("leak"));
  kill(target.process.pid(), SIGKILL);
  const Outcome ended = watch.wait();
  CHECK(ended.code == 0);
  CHECK_THAT(ended.err, Contains("has ended"));
  CHECK(jeheap_tool({"watch", target.input()}).code == 2);
  CHECK(jeheap_tool({"watch", read_target()}).code == 2);
}

TEST_CASE("it follows a directory that run is filling, and a URL") {
  const TempDir dir;
  fs::create_directory(dir / "dumps");
  const Process watch({built_file("tools/jeheap"), "watch", dir / "dumps", "--every", "100ms"});
  static_cast<void>(watch.await_output("There is no dump yet"));
  must_run(run_command(dir, {"--every", "100ms", built_file("tests/guest_host"), "grow"}));
  CHECK_THAT(watch.await_output("Memory is growing: guest_host"), Contains("leak  guest_host.cpp"));

  const Process server({built_file("examples/http_service")},
                       {.env = {{"LD_PRELOAD", allocators()[0]}, {"MALLOC_CONF", "prof:true"}}});
  const std::string url = split(split(server.await_output("\n"), '\n')[0]).back();
  CHECK_THAT(jeheap_tool({"watch", url, "--every", "50ms", "--count", "6", "--out", dir / "fetched"}).out,
             Contains("(http_service)") && Contains("RSS "));
  CHECK(files_in(dir / "fetched").size() == 6);
}
