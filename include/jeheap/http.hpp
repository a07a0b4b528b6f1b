#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <jeheap/capture.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace jeheap {
inline namespace v1 {

/// What a server has received. The texts need only outlive the call.
struct HttpRequest {
  std::string_view method = "GET";  ///< Such as `GET` or `POST`.
  /// The path with its query, such as `/debug/pprof/heap?seconds=30`. Routes match its end, so any prefix may precede.
  std::string_view target = {};
  std::string_view body = {};  ///< Only `POST /pprof/symbol` has one.
};

/// What to send to the client.
struct HttpResponse {
  int status = 200;          ///< Such as 200.
  std::string content_type;  ///< For the header of that name.
  std::string body;          ///< It may be binary.
};

/// What a handler may do, and its limits.
struct HttpOptions {
  /// Names frames, usually by calling `Symbolizer::symbolize`. Without it, clients need the binaries themselves.
  std::function<Profile(const Profile&)> symbolize = {};
  /// For each snapshot. With braces, GCC 12 warns falsely in callers.
  CaptureOptions capture = CaptureOptions();
  /// Answer the routes that turn sampling on and off.
  bool allow_control = false;
  std::size_t max_body_bytes = std::size_t{4} << 20U;  ///< A larger request gets status 413.
  /// The longest delta that `?seconds=N` may ask for.
  std::chrono::seconds max_seconds = std::chrono::seconds(300);
  /// How many requests may be at work at once, and apart from those, how many deltas. Any more get status 503.
  unsigned max_concurrent = 2;
  /// Whether the samples of `/debug/pprof/heap` say which thread allocated. Pyroscope makes a series of each.
  bool thread_labels = true;
};

/// Serves this process's heap to jeprof, pprof and their scrapers, through any HTTP server. Profiles reveal paths,
/// addresses and the command line, so keep it off public interfaces. docs/service.md lists the routes.
class JEHEAP_API HttpHandler {
 public:
  /// It starts no thread, and opens no socket. Copies share their limits.
  explicit HttpHandler(HttpOptions options = {});

  /// From any thread. It blocks for the length of a delta, and gives failures as responses, not exceptions.
  [[nodiscard]] HttpResponse handle(const HttpRequest& request) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
