// A service whose descriptors, signals, directory and heap jeheap must share with it. Its first argument picks what it
// does, and it prints facts for the test to check.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sys/syscall.h>
#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>
#include <jeheap/annotate.hpp>
#include <jeheap/doctor.hpp>
#include <thread>

namespace fs = std::filesystem;
using namespace std::chrono_literals;

void* volatile kept;

// Each depth touches stack pages that an unwinder has not seen.
[[gnu::noinline]] void allocate_deep(int depth) {
  std::array<char, 9000> pad;
  kept = pad.data();
  if (depth > 0) allocate_deep(depth - 1);
  kept = std::malloc(4 << 20);
  std::free(kept);
}

[[gnu::noinline]] void hold() { kept = std::malloc(1 << 20); }

namespace {

template <typename Condition>
void await(Condition condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(10ms);
  if (!condition()) throw std::runtime_error("what was awaited did not happen");
}

// As a daemon does, it closes every descriptor, and its next two files get the numbers that a library may have kept.
void reuse_descriptors(const fs::path& directory) {
  std::ofstream(directory / "in") << std::string(100, 'x');
  jeheap::use_libunwind();
  allocate_deep(1);
  closefrom(3);
  const int in = open((directory / "in").c_str(), O_RDONLY);
  const int out = open((directory / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  allocate_deep(20);
  std::cout << lseek(in, 0, SEEK_CUR) << ' ' << lseek(out, 0, SEEK_END) << '\n';
}

// One keeps everything, and the other only its last two. They take turns, and then race.
void share_directory(const fs::path& directory) {
  jeheap::Monitor all({.directory = directory, .capture = {.labels = {{"by", "all"}}}, .keep_files = 0});
  jeheap::Monitor two({.directory = directory, .capture = {.labels = {{"by", "two"}}}, .keep_files = 2});
  for (jeheap::Monitor* monitor : {&all, &all, &two, &two, &two, &all, &two}) monitor->dump_now();
  const std::jthread racer([&] {
    for (int i = 0; i < 50; ++i) two.dump_now();
  });
  for (int i = 0; i < 47; ++i) all.dump_now();
}

// Both watch one signal, and it is the host's again only once both are gone.
void share_signal(const fs::path& directory) {
  std::atomic<int> dumps = 0;
  const jeheap::MonitorOptions options{
      .directory = directory, .signal = SIGUSR2, .min_gap = 0ms, .poll = 5ms, .on_dump = [&](const fs::path&) {
        ++dumps;
      }};
  std::optional<jeheap::Monitor> first(options);
  std::optional<jeheap::Monitor> second(options);
  std::raise(SIGUSR2);
  await([&] { return dumps == 2; });
  first.reset();
  std::raise(SIGUSR2);
  await([&] { return dumps == 3; });
  second.reset();
  // `jeheap run` hides its handler from the host's calls, so the kernel is asked. Its first field is the handler.
  std::array<std::uintptr_t, 4> action = {};
  syscall(SYS_rt_sigaction, SIGUSR2, nullptr, action.data(), sizeof(std::uint64_t));
  std::cout << (action[0] == 0 ? "restored\n" : "still watched\n");
  std::signal(SIGUSR2, [](int) {});
  try {
    first.emplace(options);
  } catch (const jeheap::Error& error) {
    std::cout << error.what() << '\n';
  }
}

void destroy_in_callback(const fs::path& directory) {
  const auto threads = [] { return std::distance(fs::directory_iterator("/proc/self/task"), {}); };
  const auto before = threads();
  std::atomic<jeheap::Monitor*> monitor = nullptr;
  std::atomic<int> calls = 0;
  const auto destroy = [&, text = std::string(100, 'x')](const auto&) {
    await([&] { return monitor != nullptr; });
    delete monitor.exchange(nullptr);
    calls += text.back() == 'x' ? 1 : 100;
  };
  for (const bool failing : {false, true}) {
    fs::create_directories(directory / "own");
    monitor = new jeheap::Monitor({.directory = directory / "own",
                                   .every = 50ms,
                                   .signal = SIGUSR1,
                                   .min_gap = 0ms,
                                   .on_dump = destroy,
                                   .on_error = destroy});
    if (failing) fs::remove_all(directory / "own");
    await([&] { return monitor == nullptr && threads() == before; });
  }
  std::cout << calls << ' ' << (std::signal(SIGUSR1, SIG_DFL) == SIG_DFL) << '\n';
}

// Every allocation is sampled, and every result is kept. It prints the calls after which the profile had grown.
void keep_results(const fs::path& directory) {
  using namespace jeheap;
  hold();
  const fs::path file = directory / "now.heap";
  const std::vector<fs::path> paths = {file, file};
  const std::vector<std::string> inputs = {file, file};
  const ProgramSetup setup{.program = "/proc/self/exe"};
  const fs::path log_file = std::getenv("LOG");
  dump(file);
  const auto check = [](const char* name, auto call) {
    const double before = snapshot().total().value;
    auto result = call();
    if (const double growth = snapshot().total().value - before; growth != 0)
      std::cout << name << ' ' << growth << '\n';
    return result;
  };
#define KEPT(...) check(#__VA_ARGS__, [&] { return __VA_ARGS__; })
  Symbolizer symbols = KEPT(Symbolizer());
  const Profile profile = KEPT(symbols.symbolize(load(file)));
  const Profile difference = KEPT(diff(profile, profile));
  const AllocationLog log = KEPT(load_log(log_file, {.keep_objects = true}));
  Merger merger = KEPT(Merger());
  Series series = KEPT(Series());
  KEPT(merger.add(profile), merger.warn("a warning that is too long for a small string"), merger.mean());
  KEPT(series.add(profile), series.add(profile), to_trace(series, TraceFormat::json));
  const auto in_each_form = [&](const auto& result) { KEPT(to_text(result)), KEPT(to_json(result)); };
  in_each_form(KEPT(top(profile)));
  in_each_form(KEPT(changes(difference)));
  in_each_form(KEPT(series.trend()));
  in_each_form(KEPT(lifetimes(log)));
  in_each_form(KEPT(annotate_source(profile)));
  in_each_form(KEPT(annotate_calls(profile)));
  KEPT(to_html(profile)), KEPT(to_svg(profile)), KEPT(to_dot(profile)), KEPT(to_callgrind(profile));
  KEPT(to_trace(log, TraceFormat::fuchsia)), KEPT(filter(profile, {})), KEPT(profile.modules()),
      KEPT(profile.program());
  KEPT(profile.name());
  KEPT(parse(serialize(profile, Format::pprof), "saved")), KEPT(dump_to_string()), KEPT(status()),
      KEPT(jeheap::status(file));
  KEPT(load_programs(inputs, {.threads = 2})), KEPT(load_subject(inputs)), KEPT(load_merged(inputs)),
      KEPT(load_series(inputs));
  KEPT(diagnose(setup)), KEPT(symbols.lookup(setup.program, std::array<std::uint64_t, 1>{0x3000}));
  const HttpHandler handler = KEPT(HttpHandler());
  KEPT(handler.handle({.target = "/pprof/report"}));
  std::cout << "done\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const fs::path&)> modes = {{"descriptors", reuse_descriptors},
                                                                  {"directory", share_directory},
                                                                  {"signal", share_signal},
                                                                  {"callback", destroy_in_callback},
                                                                  {"results", keep_results}};
  if (argc != 3) return 2;
  modes.at(argv[1])(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
