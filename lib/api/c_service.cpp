// The C interface: labels, the monitor and the HTTP handler.

#include <bit>
#include <jeheap/http.hpp>
#include <jeheap/label.hpp>
#include <jeheap/monitor.hpp>

#include "api/c_handles.hpp"

struct jeheap_monitor {
  jeheap::Monitor monitor;
};

struct jeheap_http {
  jeheap::HttpHandler handler;
};

namespace jeheap::detail {
namespace {

struct OwnedResponse : jeheap_http_response {
  explicit OwnedResponse(HttpResponse answer) : jeheap_http_response(), texts(std::move(answer)) {
    static_cast<jeheap_http_response&>(*this) = {texts.status, texts.content_type.c_str(), texts.body.c_str(),
                                                 texts.body.size()};
  }

  HttpResponse texts;
};

MonitorOptions monitor_options_from(const jeheap_monitor_options& given) {
  MonitorOptions options{.every = std::chrono::milliseconds(given.every_ms),
                         .signal = given.signal,
                         .peak_step = given.peak_step,
                         .threshold_bytes = given.threshold_bytes,
                         .threshold_share = given.threshold_share,
                         .keep_bytes = given.keep_bytes,
                         .thin_history = given.thin_history != 0};
  if (given.directory != nullptr) options.directory = given.directory;
  if (given.prefix != nullptr) options.prefix = given.prefix;
  if (given.keep_files != 0) options.keep_files = given.keep_files;
  if (given.on_dump != nullptr) {
    options.on_trigger = [given](const std::filesystem::path& path, std::string_view trigger) {
      given.on_dump(given.context, path.c_str(), std::string(trigger).c_str());
    };
  }
  if (given.on_error != nullptr)
    options.on_error = [given](const Error& error) {
      given.on_error(given.context, static_cast<int>(error.code()), error.what());
    };
  return options;
}

}  // namespace
// Inside a namespace, only these two lines make them the functions that the header declares.
#pragma GCC visibility push(default)
extern "C" {

jeheap_labels jeheap_label(const char* key, const char* value) {
  return std::bit_cast<jeheap_labels>(
      Labels::current().with(key != nullptr ? key : "", value != nullptr ? value : "").apply());
}

jeheap_labels jeheap_labels_current() { return std::bit_cast<jeheap_labels>(Labels::current()); }

jeheap_labels jeheap_labels_apply(jeheap_labels labels) {
  return std::bit_cast<jeheap_labels>(std::bit_cast<Labels>(labels).apply());
}

jeheap_monitor* jeheap_monitor_new(const jeheap_monitor_options* options) {
  return handle_from([&] { return new jeheap_monitor{Monitor(monitor_options_from(sized_copy(options)))}; });
}

void jeheap_monitor_free(jeheap_monitor* monitor) { delete monitor; }

jeheap_http* jeheap_http_new(const jeheap_http_options* options) {
  return handle_from([&] {
    const jeheap_http_options given = sized_copy(options);
    HttpOptions chosen{.allow_control = given.allow_control != 0, .thread_labels = given.no_thread_labels == 0};
    if (given.symbolizer != nullptr) chosen.symbolize = given.symbolizer->symbolize;
    return new jeheap_http{HttpHandler(std::move(chosen))};
  });
}

jeheap_http_response* jeheap_http_handle(const jeheap_http* http, const char* method, const char* target,
                                         const char* body, size_t body_size) {
  return handle_from([&] {
    return new OwnedResponse(given(http, "handler")
                                 ->handler.handle({given(method, "method"),
                                                   given(target, "target"),
                                                   {body_size != 0 ? given(body, "body") : "", body_size}}));
  });
}

void jeheap_http_response_free(jeheap_http_response* response) { delete static_cast<OwnedResponse*>(response); }

void jeheap_http_free(jeheap_http* http) { delete http; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace jeheap::detail
