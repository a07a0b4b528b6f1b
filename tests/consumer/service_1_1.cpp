// Uses what release 1.1 added for a service, as C++17. Run it under jemalloc, with MALLOC_CONF=prof:true.

#include <cstring>
#include <future>
#include <iostream>
#include <jeheap/jeheap.hpp>

namespace {

void* volatile kept;

void expect(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

void label_and_walk() {
  const jeheap::Label tenant("tenant", "acme");
  std::async(std::launch::async, [labels = jeheap::Labels::current().with("query", "7")] {
    const jeheap::Label handed(labels);
    kept = std::malloc(64 << 20);
  }).get();
  const jeheap::Labels outer = jeheap::Labels().apply();
  outer.apply();

  double bytes = 0;
  for (const jeheap::Sample& sample : jeheap::samples(jeheap::snapshot())) {
    if (sample.label("query") != "7") continue;
    bytes += sample.value(jeheap::Metric::inuse_space).value;
    expect(sample.labels().count("tenant") == 1, "a sample's labels");
    const jeheap::Frame frame = sample.frames().at(0);
    expect(!frame.module().empty() && frame.offset() != 0, "a frame's place");
  }
  expect(bytes == 64 << 20, "the labelled bytes");
}

void build() {
  jeheap::ProfileBuilder builder(1, jeheap::Metadata());
  builder.add(jeheap::NewSample{{jeheap::NewFrame{"grow", "arena.cpp", 7}}, 100, 2, {{"tenant", "acme"}}});
  const jeheap::Frame frame = jeheap::samples(builder.build()).at(0).frames().at(0);
  expect(frame.function() == "grow" && frame.full_name() == "grow", "a built frame's name");
  expect(frame.file() == "arena.cpp" && frame.line() == 7, "a built frame's line");
  expect(jeheap::parse("main;grow 100\n", "folded").total().value == 100, "folded stacks");
}

void serve() {
  jeheap::HttpOptions options;
  options.thread_labels = false;
  const jeheap::HttpHandler handler(options);
  for (const char* route : {"/debug/pprof/allocs", "/pprof/metrics"})
    expect(handler.handle({"GET", route}).status == 200, route);

  std::promise<std::string> trigger;
  jeheap::MonitorOptions watching;
  watching.threshold_bytes = 1;
  watching.on_trigger = [&](const std::filesystem::path&, std::string_view name) {
    trigger.set_value(std::string(name));
  };
  const jeheap::Monitor monitor(watching);
  expect(trigger.get_future().get() == "threshold", "the trigger");
}

}  // namespace

int main() try {
  label_and_walk();
  build();
  serve();
  std::cout << "all is as it was\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
