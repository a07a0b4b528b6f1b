// A service that labels its memory by tenant, dumps its heap before it runs out, and serves profiles and metrics on
// loopback.
//
//   MALLOC_CONF=prof:true http_service 8080 &
//   curl 'localhost:8080/work?tenant=acme'
//   jeheap top http://localhost:8080 --by label:tenant
//   curl localhost:8080/pprof/metrics

#include <httplib.h>

#include <iostream>
#include <jeheap/symbolize.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace shop {

[[gnu::noinline]] std::size_t remember_order() {
  static std::mutex mutex;
  static std::vector<std::string> orders;
  const std::lock_guard lock(mutex);
  orders.emplace_back((16 << 20) - 1, 'o');
  return orders.size();
}

}  // namespace shop

int main(int argc, char** argv) try {
  std::optional<jeheap::Monitor> monitor;
  if (const jeheap::Status status = jeheap::status(); status) {
    monitor.emplace(jeheap::MonitorOptions{
        .directory = "heap-dumps",
        .every = std::chrono::minutes(10),
        .threshold_share = 0.9,
        .on_error = [](const jeheap::Error& error) { std::cerr << error.what() << '\n'; },
        .thin_history = true,
        .on_trigger = [](const std::filesystem::path& dump,
                         std::string_view trigger) { std::cerr << trigger << ": wrote " << dump << '\n'; },
    });
  } else {
    std::cerr << "no heap profiles: " << status.message << '\n';
  }

  jeheap::Symbolizer symbols;
  const jeheap::HttpHandler profiles(
      {.symbolize = [&](const jeheap::Profile& profile) { return symbols.symbolize(profile); }});
  const auto forward = [&](const httplib::Request& request, httplib::Response& response) {
    const jeheap::HttpResponse answer = profiles.handle({request.method, request.target, request.body});
    response.status = answer.status;
    response.set_content(answer.body, answer.content_type);
  };

  httplib::Server server;
  server.set_payload_max_length(jeheap::HttpOptions().max_body_bytes);
  server.Get("(/debug)?/pprof.*", forward);
  // Read by hand: jeprof posts addresses as a form, and cpp-httplib refuses a form above 8 KiB.
  server.Post("(/debug)?/pprof.*",
              [&](httplib::Request request, httplib::Response& response, const httplib::ContentReader& read) {
                if (read([&](const char* data, std::size_t size) { return request.body.append(data, size), true; }))
                  forward(request, response);
              });
  server.Get("/work", [](const httplib::Request& request, httplib::Response& response) {
    const jeheap::Label tenant("tenant", request.get_param_value("tenant"));
    response.set_content(std::to_string(shop::remember_order()) + " orders\n", "text/plain");
  });

  int port = argc > 1 ? std::stoi(argv[1]) : 0;
  if (port == 0)
    port = server.bind_to_any_port("127.0.0.1");
  else if (!server.bind_to_port("127.0.0.1", port))
    throw std::runtime_error("cannot listen on that port");
  std::cout << "listening on http://127.0.0.1:" << port << '\n' << std::flush;
  return server.listen_after_bind() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
