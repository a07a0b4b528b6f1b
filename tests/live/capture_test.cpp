#include <httplib.h>

#include <catch2/catch.hpp>
#include <thread>

#include "support/builds.hpp"

using namespace test;
using jeheap::ErrorCode;

namespace {

std::string service() { return built_file("tests/service"); }

Launch under(const std::string& allocator, const std::string& options = "prof:true") {
  return {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", options}, {"ASAN_OPTIONS", "detect_leaks=0"}}};
}

// Runs the service under each jemalloc.
void with_each(const std::string& mode,
               const std::function<void(const std::string& out, const std::string& path)>& check,
               const std::string& options = "prof:true", const Words& builds = every_jemalloc()) {
  for (const std::string& allocator : builds) {
    CAPTURE(allocator);
    const TempDir dir;
    check(must_run({service(), mode, dir / "out"},
                   under(allocator, options + (contains(allocator, "5.3.1") ? ",prof_unbias:false" : ""))),
          dir / "out");
  }
}

struct Server {
  TempDir dir;
  Process process;
  std::string url;

  explicit Server(const std::string& allocator, const std::string& options = "prof:true")
      : process({built_file("examples/http_service")}, {.env = under(allocator, options).env, .directory = dir.path()}),
        url(split(split(process.await_output("\n"), '\n')[0]).back()) {}

  void work(const std::string& tenant = "acme") const { must_run({"curl", "-sf", url + "/work?tenant=" + tenant}); }
};

}  // namespace

TEST_CASE("a service compares its own heap, and its dump has what jemalloc's lacks") {
  with_each("grow", [](const std::string& out, const std::string& path) {
    CHECK(out == "32\n");
    const jeheap::Profile profile = jeheap::load(path);
    const jeheap::Metadata& metadata = profile.metadata();
    CHECK(profile.warnings().empty());
    CHECK(metadata.pid.has_value());
    CHECK(metadata.host + '\n' == must_run({"uname", "-n"}));
    CHECK(contains(metadata.labels.at("release"), "a b\n0040"));
    CHECK(metadata.labels.at("").empty());
    CHECK(contains(must_run({"readelf", "-n", service()}),
                   "Build ID: " + module_named(profile, "service").build_id + '\n'));
    CHECK(std::abs(jeprof_total({service(), path}) - jeheap::load(path, {.scale_first_sample = true}).total().value) <=
          1);
    CHECK(contains(must_run({"jeprof", "--text", service(), path}), " hold"));

    const auto report = jeheap::top(jeheap::parse(jeheap::serialize(profile, jeheap::Format::pprof), "saved"));
    const jeheap::RssBreakdown memory = report.memory.value_or(jeheap::RssBreakdown{});
    CHECK(memory.rss > 32 * mib);
    CHECK(memory.profiled + memory.unprofiled == Approx(32 * mib).epsilon(0.05));
    // One block was touched, and little else: a small program's gaps, tables and code are each far below that.
    CHECK(memory.fragmentation == Approx(mib).margin(mib));
    CHECK(memory.held == Approx(8 * mib).margin(8 * mib));
    CHECK(std::abs(memory.outside) < 16 * mib);
    CHECK(contains(jeheap::to_text(report), "fragmentation"));
  });
}

TEST_CASE("a snapshot needs no writable file system") {
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  const std::string script =
      R"(awk '$2 !~ "^/proc" { print $2 }' /proc/mounts | xargs -n 1 mount -o remount,bind,ro; exec "$@")";
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    const Outcome outcome = run({"unshare", "-rm", "sh", "-c", script, "sh", "env", "LD_PRELOAD=" + allocator,
                                 "MALLOC_CONF=prof:true", service(), "grow", dir / "out"});
    CHECK(outcome.out == "32\n");
    CHECK_THAT(outcome.err, Catch::Contains("cannot write: Read-only file system"));
  }
}

TEST_CASE("a static or a prefixed jemalloc is found") {
  const TempDir dir;
  CHECK(must_run({built_file("tests/service_static"), "grow", dir / "out"}, under("")) == "32\n");
  if (const std::string prefixed = jemalloc_variant("prefixed"); !prefixed.empty()) {
    CHECK(must_run({service(), "grow", dir / "out"},
                   {.env = {{"LD_PRELOAD", prefixed}, {"JE_MALLOC_CONF", "prof:true"}}}) == "32\n");
    CHECK(contains(join(jeheap::load(dir / "out").warnings()), "only memory from je_malloc"));
  }
}

TEST_CASE("the status, the error and the doctor tell each fault apart, in the same words") {
  struct Fault {
    ErrorCode code;
    Launch launch;
    std::string remedy;
    std::string path = "now.heap";
  };
  std::vector<Fault> faults = {{ErrorCode::no_jemalloc, {}, "LD_PRELOAD"}};
  for (const std::string& allocator : allocators()) {
    faults.push_back({ErrorCode::not_serving_malloc, under("libasan.so.8 " + allocator), "preload it first"});
    faults.push_back({ErrorCode::profiling_off, under(allocator, ""), " MALLOC_CONF=prof:true"});
    faults.push_back({ErrorCode::sampling_inactive, under(allocator, "prof:true,prof_active:false"), "prof_active"});
    faults.push_back(
        {ErrorCode::io, under(allocator, "prof:true,prof_prefix:absent/now.heap"), "is writable", "absent/now.heap"});
  }
  if (const std::string plain = jemalloc_variant("plain"); !plain.empty()) {
    faults.push_back({ErrorCode::built_without_profiling, under(plain, ""), "--enable-prof"});
    faults.push_back({ErrorCode::profiling_off, under(jemalloc_variant("prefixed")), " JE_MALLOC_CONF=prof:true"});
  }
  const TempDir dir;
  for (Fault& fault : faults) {
    CAPTURE(fault.remedy, fault.launch.env["LD_PRELOAD"]);
    fault.launch.directory = dir.path();
    const std::string status = must_run({service(), "status", fault.path}, fault.launch);
    CHECK(std::stoi(status) == static_cast<int>(fault.code));
    CHECK(contains(status, fault.remedy));
    const Process running({service(), "idle"}, fault.launch);
    static_cast<void>(running.await_output("ready"));
    for (const Outcome& doctor : {jeheap_tool({"doctor", service()}, fault.launch),
                                  jeheap_tool({"doctor", "--pid", std::to_string(running.pid())})}) {
      CHECK(doctor.code == 2);
      CHECK_THAT(doctor.out, Catch::Contains(status.substr(status.find(' ') + 1)));
    }
  }
  CHECK(files_in(dir.path()).empty());

  Launch launch = under(allocators()[0]);
  launch.directory = dir.path();
  CHECK(std::stoi(must_run({service(), "status", "limited"}, launch)) == static_cast<int>(ErrorCode::short_write));
  CHECK(contains(run({"prlimit", "--fsize=100000", built_file("tools/jeheap"), "doctor", service()}, launch).out,
                 "a short write"));
  CHECK(contains(must_run({service(), "status", "now.heap"}, launch), "0 jemalloc 5."));
  CHECK(jeheap_tool({"doctor", service()}, launch).code == 0);
  CHECK(jeheap_tool({"doctor", built_file("tests/service_static")},
                    {.env = {{"MALLOC_CONF", "prof:true"}}, .directory = dir.path()})
            .code == 0);
  CHECK(jeheap_tool({"doctor"}, {.directory = dir.path()}).code == 0);
}

TEST_CASE("a snapshot has ages on request, without what other threads have cached") {
  with_each(
      "ages",
      [](const std::string& out, const std::string&) {
        CHECK(split(out).at(0) == "1");
        CHECK(std::stod(split(out).at(1)) < 0.2);
      },
      "prof:true,lg_prof_sample:0");
}

TEST_CASE("sampling is switched for the process or a thread, and put back") {
  with_each("switch", [](const std::string& out, const std::string&) {
    CHECK_THAT(out, Catch::StartsWith("192 sampling is inactive"));
  });
}

TEST_CASE("our memory stays out of the profile, and a symbolizer gives its own back") {
  with_each(
      "own-memory",
      [](const std::string& out, const std::string&) {
        const Words figures = split(out);
        CHECK(std::stod(figures[0]) < 65536);
        CHECK(std::stod(figures[2]) < std::max(4.0, std::stod(figures[1]) / 4));
      },
      "prof:true,lg_prof_sample:0,dirty_decay_ms:0");
}

TEST_CASE("names survive the binary's replacement on disk") {
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    fs::copy(service(), dir / "service");
    Launch launch = under(allocator);
    launch.env["LD_LIBRARY_PATH"] = built_file("lib");
    CHECK(must_run({dir / "service", "replaced", dir / "service"}, launch) == "16\n");
  }
}

TEST_CASE("use_libunwind has our walker take the stacks, and leaves exceptions alone") {
  with_each(
      "unwinder",
      [](const std::string& out, const std::string&) {
        CHECK_THAT(out, Catch::Matches("16 .* with jeheap's stack walker.\n"));
      },
      "prof:true", allocators());
}

TEST_CASE("snapshots survive allocation, exceptions, dlopen and fork") {
  with_each(
      "stress", [](const std::string& out, const std::string&) { CHECK(out.empty()); }, "prof:true,lg_prof_sample:14");
}

TEST_CASE("ten thousand snapshots leave memory and descriptors flat") {
  with_each(
      "many",
      [](const std::string& out, const std::string&) {
        CHECK(std::stod(out) < 1);
        CHECK(split(out)[1] == "0\n");
      },
      "prof:true", allocators());
}

TEST_CASE("the monitor dumps once on each trigger") {
  with_each("triggers", [](const std::string& out, const std::string& path) {
    CHECK(out == "signal peak threshold threshold ");
    CHECK(files_in(path).size() == 4);
  });
}

TEST_CASE("the monitor keeps its limits, touches no other file, and outlives a short write") {
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    const fs::path earlier = write_file(dir / "jeheap.1.0.i0.heap", read_file(data_file("forms/clean.heap")));
    must_run({service(), "limits", dir.path()}, under(allocator));
    CHECK(fs::exists(earlier));
    CHECK(files_in(dir.path()).size() == 1 + 3 + 1);
    for (const fs::path& file : files_in(dir.path())) CHECK_NOTHROW(jeheap::load(file));
  }
}

TEST_CASE("the handler bounds requests, and changes nothing by default") {
  with_each("bounds", [](const std::string& out, const std::string&) {
    CHECK(out == "200 503 200 400 400 413 403 405 404 405 200 0\n");
  });
}

TEST_CASE("jeprof, pprof and jeheap read the example service") {
  for (const std::string& allocator : allocators()) {
    const Server server(allocator, "prof:true,lg_prof_sample:4");
    server.work();
    const TempDir dir;
    const Launch scratch{.env = {{"JEPROF_TMPDIR", dir.path()}, {"PPROF_TMPDIR", dir.path()}}};
    const auto row = [](const std::string& report) {
      const std::size_t end = report.find(" shop::remember_order");
      return report.substr(report.rfind('\n', end) + 1, end - report.rfind('\n', end));
    };
    const std::string jeprof = must_run({"jeprof", "--text", server.url + "/pprof/heap"}, scratch);
    CHECK_THAT(row(jeprof), Catch::Contains(" 16.0 "));
    CHECK(!contains(jeprof, "prof_backtrace"));
    CHECK_THAT(row(must_run({"go", "tool", "pprof", "-top", "-unit=MB", server.url + "/debug/pprof/heap"}, scratch)),
               Catch::Contains(" 16MB "));
    for (const char* path : {"", "/pprof/heap", "/debug/pprof/heap"}) {
      CHECK_THAT(split(jeheap_tool({"top", server.url + path}).out, '\n').at(4),
                 Catch::Contains("16.0 MiB  shop::remember_order"));
    }

    Process delta({"curl", "-sf", server.url + "/debug/pprof/heap?seconds=2"});
    must_run({"sleep", "1"});
    server.work();
    CHECK(self_of(jeheap::parse(delta.wait().out, "delta"), "shop::remember_order") == Approx(16 * mib).epsilon(0.01));
    CHECK(contains(must_run({"curl", "-sf", server.url + "/pprof/report"}), "shop::remember_order"));
    CHECK_THAT(row(jeheap_tool({"jeprof", "--text", server.url.substr(7)}).out), Catch::Contains(" 32.0 "));
    CHECK_THAT(jeheap_tool({server.url + "/absent"}).err, Catch::Contains("answered 404"));
  }
}

TEST_CASE("scrapers get Go's sample types, a delta's duration, and no series for each thread") {
  const Server server(allocators()[0]);
  server.work();
  const TempDir dir;
  const auto raw = [&](const std::string& route) {
    return must_run({"go", "tool", "pprof", "-raw", server.url + route}, {.env = {{"PPROF_TMPDIR", dir.path()}}});
  };
  const std::string allocs = raw("/debug/pprof/allocs");
  CHECK_THAT(allocs, Catch::Contains("PeriodType: space bytes") && Catch::Contains("inuse_objects/count") &&
                         Catch::Contains("inuse_space/bytes") && Catch::Contains("tenant:[acme]"));
  CHECK_THAT(allocs, !Catch::Contains("thread:[") && !Catch::Contains("thread_id:[") && !Catch::Contains("Duration"));
  CHECK_THAT(raw("/debug/pprof/heap"), Catch::Contains("thread_id:["));
  CHECK_THAT(raw("/debug/pprof/allocs?seconds=1"), Catch::Contains("Duration: 1s"));
}

TEST_CASE("promtool accepts the metrics, whatever the labels are") {
  const Server server(allocators()[0]);
  server.work();
  const std::string long_name(300, 'x');
  for (const std::string& tenant : Words{"a%22b%5C%0A%FF", long_name + "1", long_name + "2"}) server.work(tenant);
  for (int i = 0; i < 12; ++i) server.work(std::to_string(i));
  server.work("a%22b%5C%0A%FF");
  const std::string metrics = must_run({"curl", "-sf", server.url + "/pprof/metrics"});
  INFO(metrics);
  const Outcome check = run({"promtool", "check", "metrics"}, {.input = metrics});
  CHECK(check.code == 0);
  CHECK(check.err.empty());
  std::map<std::string, double> sums;
  std::map<std::string, int> counts;
  for (const std::string& line : split(metrics, '\n')) {
    if (!line.starts_with('#'))
      sums[split(line, '{')[0]] += std::stod(split(line).back()), ++counts[split(line, '{')[0]];
  }
  const double rss =
      4096 * std::stod(split(read_file("/proc/" + std::to_string(server.process.pid()) + "/statm")).at(1));
  CHECK(sums["jeheap_resident_bytes"] == Approx(rss).epsilon(0.25));
  CHECK(sums["jeheap_site_bytes"] == Approx(17 * 16 * mib).epsilon(0.02));
  CHECK(sums["jeheap_label_bytes"] == Approx(sums["jeheap_site_bytes"]).margin(20));
  CHECK(counts["jeheap_label_bytes"] == 11);
  CHECK_THAT(metrics, Catch::Contains("jeheap_site_bytes{site=\"shop::remember_order\"} 285212672\n") &&
                          Catch::Contains("value=\"a\\\"b") && !Catch::Contains("site=\"main\"} 0"));
}

TEST_CASE("the C interface works from Python's ctypes and from Rust") {
  const TempDir dir;
  must_run({"rustc", "-L", built_file("lib"), "-o", dir / "rust", program_source("c_api.rs")});
  Launch launch = under(allocators()[0]);
  launch.env["LD_LIBRARY_PATH"] = built_file("lib");
  for (const Words& command : {Words{dir / "rust"}, {"python3", program_source("c_api.py"), "libjeheap.so"}})
    CHECK_THAT(must_run(command, launch), Catch::StartsWith("acme 64\nNone absent.heap: "));
}

TEST_CASE("names come from a service that has moved") {
  using httplib::Request;
  using httplib::Response;
  httplib::Server server;
  const auto redirect = [](const Request& request, Response& response) {
    response.set_redirect("/new" + request.path, 301);
  };
  server.Get("/pprof/.*", redirect).Post("/pprof/.*", redirect);
  server.Get("/new/pprof/heap",
             [](const Request&, Response& response) { response.body = read_file(data_file("forms/clean.heap")); });
  server.Post("/new/pprof/symbol", [](const Request& request, Response& response) {
    for (const std::string& address : split(request.body, '+')) response.body += address + " named_by_the_service\n";
  });
  const int port = server.bind_to_any_port("127.0.0.1");
  std::thread listener([&] { server.listen_after_bind(); });
  const Outcome report = jeheap_tool({"jeprof", "--text", "127.0.0.1:" + std::to_string(port)});
  server.stop();
  listener.join();
  CHECK(contains(report.out, "named_by_the_service"));
}

TEST_CASE("a service that cannot be profiled, or is gone, gives a clear error") {
  std::string url;
  {
    const Server server(allocators()[0], "");
    url = server.url;
    CHECK_THAT(jeheap_tool({url}).err, Catch::Contains("answered 500") && Catch::Contains("MALLOC_CONF=prof:true"));
  }
  const Outcome gone = jeheap_tool({replaced(url, "//", "//user:secret@")});
  CHECK(gone.code == 2);
  CHECK_THAT(gone.err, Catch::Contains(url) && Catch::Contains("cannot fetch") && !Catch::Contains("secret"));
}
