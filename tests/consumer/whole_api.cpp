// Names every public type, function, field and route of the first release, as a user would. Usage: whole_api LOG

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <jeheap/annotate.hpp>
#include <jeheap/doctor.hpp>
#include <jeheap/each_test.hpp>
#include <jeheap/leak_check.hpp>
#include <jeheap/symbolize.hpp>
#include <source_location>

namespace fs = std::filesystem;
using namespace jeheap;
using namespace std::chrono_literals;

void* volatile kept;

[[gnu::noinline]] void hold() { kept = std::malloc(1 << 20); }

namespace {

void expect(bool condition, std::source_location where = std::source_location::current()) {
  if (!condition) throw std::runtime_error("line " + std::to_string(where.line()) + " no longer holds");
}

template <typename... Values>
void mention(const Values&... /*values*/) {}

bool is_hold(std::string_view name) { return name == "hold"; }

void check_codes() {
  int number = 0;
  for (const ErrorCode code :
       {ErrorCode::invalid_argument, ErrorCode::io, ErrorCode::not_a_profile, ErrorCode::malformed,
        ErrorCode::truncated, ErrorCode::too_large, ErrorCode::missing_metric, ErrorCode::different_builds,
        ErrorCode::unsupported, ErrorCode::no_jemalloc, ErrorCode::not_serving_malloc,
        ErrorCode::built_without_profiling, ErrorCode::profiling_off, ErrorCode::sampling_inactive,
        ErrorCode::short_write, ErrorCode::blind}) {
    expect(static_cast<int>(Error(code, "why").code()) == ++number);
  }
  mention(Metric::inuse_objects, Metric::alloc_objects, SymbolStatus::missing, SymbolStatus::mismatch,
          SymbolStatus::symbols, GroupBy::line, GroupBy::address, GroupBy::file, GroupBy::module, GroupBy::thread,
          Verdict::shrank, Verdict::unsure, Verdict::noise, TrendVerdict::growing, TrendVerdict::shrinking,
          TrendVerdict::stepped, CallOrder::offset, CallOrder::count, Finding::Level::good, Finding::Level::note,
          Top::rows_with_callers);
}

void check_leak_checks() {
  std::ofstream("known.supp") << "leak:nothing_here\n";
  const Suppressions known = Suppressions().add("^hold$").add_file("known.supp");
  LeakCheck check({.budget = Budget::nothing(), .count_freed = false, .suppressions = known, .skip_if_blind = false});
  hold();
  expect(check.finish().clean() && known.unused().size() == 1);
  const LeakReport report = check_leaks(hold);
  expect(report.objects() == 1 && report.bytes() == 1 << 20 && report.skipped().empty() && !report.profile().empty());
  expect(check_allocations(hold, {.objects = 1, .bytes = 1 << 20}).clean());
  expect(check_leaks([] {
           const IgnoreLeaks ignore;
           hold();
         }).clean());
  std::ostringstream() << report;
  mention(each_test_options().budget);
  skip_leak_check();
}

void check_service() {
  const Status state = status("now.heap");
  expect(state && status() && !state.problem && state.sample_interval == 1);
  mention(state.message, state.jemalloc_version);
  expect(set_sampling(true, SamplingScope::thread));
  Monitor monitor({.directory = "dumps",
                   .prefix = "api",
                   .capture = {},
                   .every = 0s,
                   .signal = SIGUSR2,
                   .peak_step = 0,
                   .threshold_bytes = 0,
                   .threshold_share = 0,
                   .min_gap = 1s,
                   .poll = 1s,
                   .keep_files = 2,
                   .keep_bytes = 0,
                   .on_dump = [](const fs::path&) {},
                   .on_error = [](const Error&) {}});
  expect(monitor.dump_now() != monitor.dump_now());
  const HttpHandler handler({.symbolize = [](const Profile& profile) { return profile; },
                             .capture = {},
                             .allow_control = true,
                             .max_body_bytes = 99,
                             .max_seconds = 1s,
                             .max_concurrent = 1});
  for (const char* route : {"/pprof/heap", "/pprof/symbol", "/pprof/cmdline", "/pprof/report", "/debug/pprof/heap",
                            "/debug/pprof/heap?seconds=1"}) {
    const HttpResponse response = handler.handle({.method = "GET", .target = route, .body = {}});
    expect(response.status == 200 && !response.content_type.empty() && !response.body.empty());
  }
  for (const char* route : {"/pprof/symbol", "/pprof/stop", "/pprof/start"})
    expect(handler.handle({"POST", route, "0x1"}).status == 200);
}

void check_reports(const Profile& profile) {
  const Query query{.metric = Metric::inuse_space,
                    .by = GroupBy::function,
                    .limit = 1,
                    .cumulative = false,
                    .keep_std = false,
                    .full_names = false,
                    .focus = is_hold,
                    .ignore = {},
                    .hide = {},
                    .thread = ""};
  const Top held = top(filter(profile, query), query);
  const TopRow& row = held[0];
  expect(row.name == "hold" && row.self.low == 1 << 20 && row.cumulative.high == 1 << 20 && row.line > 0 &&
         held.size() == 1);
  mention(row.callers, row.caller_shares, row.file, held.profile, held.metric, held.cumulative, held.total,
          held.unnamed, held.rows, held.omitted, held.warnings, held.empty(), held.begin(), held.end());
  const RssBreakdown rss = top(profile).memory.value_or(RssBreakdown{});
  expect(rss.rss > 0);
  mention(rss.profiled, rss.unprofiled, rss.fragmentation, rss.held, rss.outside);

  Merger merger;
  merger.add(profile), merger.add(profile), merger.warn("note");
  expect(merger.inputs() == 2 && merger.mean().inputs() == 2 && !merger.divided_by(4).warnings().empty());
  const Changes grown = changes(diff(profile, merger.sum(), {.normalize = false}), query);
  const ChangeRow& change = grown.rows.at(0);
  expect(to_string(change.verdict) == "grew" && grown.verdict == Verdict::grew && change.change.value == 1 << 20);
  mention(change.name, change.before, change.after, change.callers, change.caller_shares, change.file, change.line,
          grown.profile, grown.metric, grown.before, grown.after, grown.change, grown.same_process, grown.omitted,
          grown.warnings);

  Series series(query);
  load_each({"dumps"}, [&](const Profile& dump) { series.add(dump); },
            {.load = {},
             .threads = 2,
             .on_unreadable = [](const Error&) {},
             .on_other_file = [](const fs::path&) {},
             .on_progress = [](std::size_t, std::size_t) {}});
  series.add(profile);
  const Trend trend = series.trend();
  const TrendProcess& process = trend.processes.at(0);
  expect(series.has_trend() && process.dumps.size() == 3 && process.total.values.size() == 3 &&
         to_string(TrendVerdict::steady) == "steady");
  mention(trend.metric, trend.rows, trend.omitted, trend.warnings, process.program, process.total.name,
          process.total.process, process.total.per_dump, process.total.verdict);

  for (const std::string& text :
       {to_text(held, {.width = 80, .color = false}), to_text(grown), to_text(trend), to_json(held), to_json(grown),
        to_json(trend), to_json(std::vector<Top>{held}), to_svg(profile, query), to_dot(profile, query),
        to_callgrind(profile, query), to_trace(series, TraceFormat::json).content}) {
    expect(text.find("hold") != std::string::npos);
  }
  expect(!to_html(profile, {.query = query, .title = "title", .trend = trend}).empty());
}

void check_listings(const Profile& profile) {
  const AnnotateOptions options{
      .function = is_hold, .query = {}, .source_map = {{"/from", "/to"}}, .order = CallOrder::bytes, .symbols = {}};
  const SourceListing source = annotate_source(profile, options);
  const AnnotatedFunction& function = source.functions.at(0);
  const AnnotatedLine& line = function.lines.at(0);
  mention(source.metric, source.warnings, function.name, function.file, function.self, function.cumulative, line.number,
          line.text, line.self, line.cumulative, to_text(source), to_json(source));
  const CallListing calls = annotate_calls(profile, options);
  const AnnotatedCall& call = calls.calls.at(0);
  mention(calls.metric, calls.warnings, call.function, call.file, call.line, call.offset, call.instruction,
          call.objects, call.bytes, call.cumulative_objects, call.cumulative_bytes, to_text(calls), to_json(calls));
  const SourceFrame frame = Symbolizer().lookup(call.module, std::vector{call.address}).at(0).at(0);
  expect(frame.symbol == "_Z4holdv" && frame.demangled == "hold()" && frame.file == call.file &&
         frame.line == call.line);
  const Finding finding =
      diagnose({.program = "/bin/true", .libraries = {}, .environment = {}, .working_directory = "."}, {}).at(0);
  expect(finding.level == Finding::Level::problem && finding.code == ErrorCode::no_jemalloc &&
         !finding.message.empty());
}

void check_log(const fs::path& path) {
  const AllocationLog log = load_log(path, {.load = {}, .maps_from = {}, .symbolize = {}, .keep_objects = true});
  const Lifetimes lives = lifetimes(log, {});
  const LifetimeRow& row = lives.rows.at(0);
  expect(row.samples == 1 && row.size.mean == 48 && row.lifetime_ns.percentiles.at(99.9) == 20e6 &&
         log.profile().has(Metric::alloc_space));
  mention(row.name, row.objects, row.bytes, row.churns, lives.total, lives.omitted, lives.warnings, to_text(lives),
          to_json(lives), to_trace(log, TraceFormat::fuchsia, {}).warnings);
}

Profile take_profile() {
  hold();
  dump("now.heap", {.labels = {{"key", "value"}}});
  const LoadOptions limits{
      .allow_truncated = false, .max_bytes = 1 << 30, .max_line_bytes = 1 << 20, .max_depth = 999, .max_nesting = 9};
  expect(!parse(dump_to_string(), "text", limits).empty() && !snapshot({}).empty());
  Symbolizer symbols({.binaries = {},
                      .debug_dirs = {},
                      .sysroot = {},
                      .perf_maps = {},
                      .cache_dir = "cache",
                      .cache_bytes = 1 << 20,
                      .debuginfod = false,
                      .symbols_only = false,
                      .ignore_mismatch = false,
                      .threads = 1,
                      .on_progress = [](std::string_view, std::size_t, std::size_t) {}});
  save(symbols.symbolize(load("now.heap", limits), {}), "now.pb.gz", Format::pprof, {.metric = Metric::inuse_space});
  const Profile profile = load("now.pb.gz");
  const Metadata& facts = profile.metadata();
  const MemoryUse use = facts.memory.value_or(MemoryUse{});
  const ModuleInfo module = profile.modules().at(0);
  expect(facts.labels.at("key") == "value" && facts.pid && facts.time && use.allocated > 0 &&
         profile.sample_interval() == 1);
  expect(module.path == profile.program() && module.status == SymbolStatus::dwarf &&
         to_string(module.status) == "dwarf");
  mention(facts.source, facts.sequence, facts.host, use.active, use.resident, use.rss, module.build_id,
          profile.total(Metric::inuse_space), to_string(Metric::inuse_space), serialize(profile, Format::folded),
          serialize(profile, Format::symbolized, {}));
  return profile;
}

}  // namespace

int main(int argc, char** argv) try {
  check_codes();
  check_log(argv[argc - 1]);
  {
    const SamplingGuard sampling(true, SamplingScope::process);
    use_libunwind();
    const Profile profile = take_profile();
    check_service();
    check_reports(profile);
    check_listings(profile);
  }
  check_leak_checks();
  std::cout << "all is as it was\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
