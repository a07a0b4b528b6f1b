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

struct HttpRequest {
  std::string_view method = "GET";
  /// The path with its query, such as `/debug/pprof/heap?seconds=30`. Routes match its end, so any prefix may precede.
  std::string_view target = {};
  std::string_view body = {};
};

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
};

struct HttpOptions {
  /// Names frames, usually by calling `Symbolizer::symbolize`. Without it, clients need the binaries themselves.
  std::function<Profile(const Profile&)> symbolize = {};
  CaptureOptions capture = CaptureOptions();  // With braces, GCC 12 warns falsely in callers.
  /// Answer the routes that turn sampling on and off.
  bool allow_control = false;
  std::size_t max_body_bytes = std::size_t{4} << 20U;
  /// The longest delta that `?seconds=N` may ask for.
  std::chrono::seconds max_seconds = std::chrono::seconds(300);
  /// How many requests may be at work at once. Any more get status 503.
  unsigned max_concurrent = 2;
};

/// Serves this process's heap to jeprof, pprof and their scrapers, through any HTTP server. Profiles reveal paths,
/// addresses and the command line, so keep it off public interfaces. docs/service.md lists the routes.
class JEHEAP_API HttpHandler {
 public:
  explicit HttpHandler(HttpOptions options = {});

  /// From any thread. It blocks for the length of a delta, and gives failures as responses, not exceptions.
  [[nodiscard]] HttpResponse handle(const HttpRequest& request) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
