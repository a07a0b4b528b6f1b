#include <fmt/chrono.h>
#include <unistd.h>

#include <thread>

#include "commands.hpp"
#include "fetch.hpp"
#include "terminal.hpp"
#include "watch/dump_feed.hpp"
#include "watch_screen.hpp"

namespace jeheap::tool {
namespace {

using namespace detail;

class Watch {
 public:
  explicit Watch(const Arguments& arguments)
      : arguments_(arguments),
        input_(is_url(arguments.inputs[0]) ? public_url(arguments.inputs[0]) : arguments.inputs[0]),
        symbolizer_(arguments.symbols),
        feed_(input_, feed_options()),
        service_(arguments.query),
        view_(service_, input_),
        timer_(std::chrono::milliseconds(arguments.launch.every_ms)) {
    // An input that cannot be read at all is an error, and one that fails later may recover.
    look(true);
  }

  void show_on_terminal() {
    WatchScreen screen(service_, view_);
    while (screen.show_until(feed_.has_ended() && !arguments_.count ? Clock::time_point::max() : timer_.next(), status_,
                             problem_) &&
           !is_done())
      look(false);
  }

  void print_summaries() {
    for (std::set<std::string> said; !feed_.has_ended(); look(false)) {
      const WatchView::Screen page = view_.draw(text_options(), status_, arguments_.query.limit);
      for (const auto* lines : {&page.head, &page.body}) {
        for (const std::string& line : *lines) print(line + '\n');
      }
      print("\n");
      if (!problem_.empty()) print_warnings({problem_});
      // Each has figures that change with every look, so it is known by its end, which is the remedy.
      for (const std::string& warning : service_.warnings) {
        if (said.insert(warning.substr(warning.size() - std::min<std::size_t>(warning.size(), 40))).second)
          print_warnings({warning});
      }
      if (is_done()) return;
      std::this_thread::sleep_until(timer_.next());
    }
    print_note(input_ + " has ended.");
  }

 private:
  FeedOptions feed_options() {
    FeedOptions options{
        arguments_.reading, process_options(arguments_), {}, arguments_.run_directory, arguments_.launch.limits};
    options.reading.query = arguments_.query;
    options.reading.symbolize = [this](const Profile& dump, const auto& /*binaries*/) {
      return arguments_.no_symbolize ? dump : symbolizer_.symbolize(dump);
    };
    if (is_url(input_))
      options.fetch = [this] { return fetch(arguments_.inputs[0], arguments_.reading.load.max_bytes); };
    return options;
  }

  [[nodiscard]] bool is_done() const { return arguments_.count && (looks_ >= *arguments_.count || feed_.has_ended()); }

  void look(bool is_first) {
    timer_.fires();
    ++looks_;
    problem_.clear();
    try {
      feed_.poll([this](const Profile& dump) { service_.add(dump); },
                 [this](const Error& error) { problem_ = error.what(); });
      service_.update();
    } catch (const Error& error) {
      if (is_first) throw;
      problem_ = fmt::format("this look failed, so the figures are from an earlier one. {}", error.what());
    }
    // A look that took long must not be followed at once by the next.
    timer_.fires();
    const std::time_t now = std::time(nullptr);
    std::tm local = {};
    status_ = fmt::format("{:%T}", *localtime_r(&now, &local));
    if (feed_.has_ended())
      status_ += ", has ended; this is how it last was";
    else if (const std::optional<double> pause = feed_.paused_seconds())
      status_ += fmt::format(", stopped for {:.1f} ms", 1000 * *pause);
  }

  const Arguments& arguments_;
  std::string input_;
  Symbolizer symbolizer_;
  DumpFeed feed_;
  WatchedService service_;
  WatchView view_;
  Timer timer_;
  std::size_t looks_ = 0;
  std::string status_;
  std::string problem_;
};

}  // namespace

int run_watch(const Arguments& arguments) {
  Watch watch(arguments);
  if (is_terminal(STDOUT_FILENO) && is_terminal(STDIN_FILENO))
    watch.show_on_terminal();
  else
    watch.print_summaries();
  return 0;
}

}  // namespace jeheap::tool
