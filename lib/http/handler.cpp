#include <atomic>
#include <jeheap/diff.hpp>
#include <jeheap/http.hpp>
#include <jeheap/io.hpp>
#include <jeheap/report.hpp>
#include <thread>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/scoped.hpp"
#include "base/text.hpp"
#include "http/metrics.hpp"
#include "http/scraped_profile.hpp"
#include "http/symbol_page.hpp"
#include "runtime/jemalloc.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

constexpr std::size_t longest_target = 8192;

constexpr std::string_view routes = R"(GET  /pprof/heap                  a dump, for jeprof and jeheap
GET  /debug/pprof/heap            a pprof file, with names
GET  /debug/pprof/heap?seconds=N  the change over N seconds
GET  /debug/pprof/allocs          the same two without threads, for Parca and Alloy
GET  /pprof/metrics               RSS, sites and labels, for Prometheus
GET  /pprof/report                a page for a browser; it takes ?seconds=N too
GET  /pprof/cmdline               the command line
POST /pprof/symbol                names for addresses
POST /pprof/start, /pprof/stop    sampling on and off, if allowed
)";

HttpResponse text(int status, std::string body) { return {status, "text/plain; charset=utf-8", std::move(body)}; }

}  // namespace

struct HttpHandler::State {
  const HttpOptions options;
  std::atomic<unsigned> busy = 0;
  std::atomic<unsigned> deltas = 0;  ///< They mostly wait, and so are counted apart.

  explicit State(HttpOptions chosen) : options(std::move(chosen)) {}

  [[nodiscard]] std::chrono::seconds duration_in(std::string_view query) const {
    const auto given = find_value(query, "seconds", '&', '=');
    const std::uint64_t seconds = given ? to_number(*given).value_or(0) : 0;
    if (given && (seconds == 0 || seconds > static_cast<std::uint64_t>(options.max_seconds.count()))) {
      fail(ErrorCode::invalid_argument, "seconds must be a whole number from 1 to {}.", options.max_seconds.count());
    }
    return std::chrono::seconds(seconds);
  }

  [[nodiscard]] Profile named_profile(std::chrono::seconds duration) const {
    Profile profile = snapshot(options.capture);
    if (duration.count() != 0) {
      std::this_thread::sleep_for(duration);
      DiffOptions with_labels;
      for (const auto& [key, value] : options.capture.labels) {
        if (!key.empty()) with_labels.keep_labels.push_back(key);
      }
      profile = diff(profile, snapshot(options.capture), with_labels);
    }
    return options.symbolize ? options.symbolize(profile) : profile;
  }

  template <typename Work>
  HttpResponse limited(Work work, std::chrono::seconds duration = {}) {
    std::atomic<unsigned>& count = duration.count() != 0 ? deltas : busy;
    const AtScopeExit leave([&] { --count; });
    return ++count <= options.max_concurrent ? work()
                                             : text(503, "too many profiles are being taken. Try again shortly.\n");
  }

  HttpResponse read_pprof(std::chrono::seconds duration, bool keeps_threads) {
    return limited(
        [&] {
          return HttpResponse{200, "application/octet-stream",
                              serialize(for_scraper(named_profile(duration), duration, keeps_threads), Format::pprof)};
        },
        duration);
  }

  HttpResponse read(std::string_view path, std::string_view query) {
    if (path.ends_with("/debug/pprof/heap")) return read_pprof(duration_in(query), options.thread_labels);
    if (path.ends_with("/debug/pprof/allocs")) return read_pprof(duration_in(query), false);
    if (path.ends_with("/pprof/report")) {
      const std::chrono::seconds duration = duration_in(query);
      return limited([&] { return HttpResponse{200, "text/html; charset=utf-8", to_html(named_profile(duration))}; },
                     duration);
    }
    if (path.ends_with("/pprof/metrics")) {
      return limited(
          [&] { return HttpResponse{200, "text/plain; version=0.0.4; charset=utf-8", to_metrics(named_profile({}))}; });
    }
    if (path.ends_with("/pprof/heap")) {
      if (find_value(query, "seconds", '&', '='))
        return text(400, "a dump cannot hold a change. Ask /debug/pprof/heap for that.\n");
      return limited([&] { return text(200, dump_to_string(options.capture)); });
    }
    if (path.ends_with("/pprof/symbol")) return text(200, options.symbolize ? "num_symbols: 1\n" : "num_symbols: 0\n");
    std::string command = read_if_present("/proc/thread-self/cmdline").value_or("");
    if (command.ends_with('\0')) command.pop_back();  // jeprof would take it for part of the name
    return text(200, std::move(command));
  }

  HttpResponse route(const HttpRequest& request) {
    if (request.target.size() > longest_target) return text(414, "the URL is too long.\n");
    if (request.body.size() > options.max_body_bytes)
      return text(413, "the request is too large. Send fewer addresses at a time.\n");
    std::string_view query = request.target;
    const std::string_view path = take_until(query, '?');
    const bool post = request.method == "POST";
    const bool get = request.method == "GET" || request.method == "HEAD";

    if (const bool start = path.ends_with("/pprof/start"); start || path.ends_with("/pprof/stop")) {
      if (!options.allow_control)
        return text(403, "changing the sampling is turned off. The service can set allow_control.\n");
      if (!post) return text(405, "use POST.\n");
      set_sampling(start);
      return text(200, start ? "sampling is on.\n" : "sampling is off.\n");
    }
    if (post && path.ends_with("/pprof/symbol")) {
      if (!options.symbolize) return text(501, "the service has no symbolize function. Use the binaries instead.\n");
      return limited([&] { return text(200, name_addresses(request.body, options.symbolize)); });
    }
    for (const std::string_view known :
         {"/pprof/heap", "/debug/pprof/allocs", "/pprof/metrics", "/pprof/report", "/pprof/symbol", "/pprof/cmdline"}) {
      if (path.ends_with(known)) return get ? read(path, query) : text(405, "use GET.\n");
    }
    return text(path.ends_with("/pprof") || path.ends_with("/pprof/") ? 200 : 404, std::string(routes));
  }
};

HttpHandler::HttpHandler(HttpOptions options)
    : state_(unprofiled([&] { return std::make_shared<State>(std::move(options)); })) {}

HttpResponse HttpHandler::handle(const HttpRequest& request) const {
  const Unprofiled own_work;
  try {
    return state_->route(request);
  } catch (const Error& error) {
    return text(error.code() == ErrorCode::invalid_argument ? 400 : 500, std::string(error.what()) + '\n');
  } catch (const std::exception& error) {
    return text(500, printable(error.what()) + '\n');
  }
}

}  // namespace jeheap::inline v1
