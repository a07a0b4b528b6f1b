#include "launch/doctor.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launch/program_traits.hpp"
#include "process/live_settings.hpp"
#include "runtime/run_settings.hpp"
#include "runtime/setup_problems.hpp"
#include "symbolize/elf/debug_files.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

namespace {

using Level = Finding::Level;

struct Allocator {
  ElfPtr file;
  JemallocBuild build;
};

class Doctor {
 public:
  /// For a running process, `live` is its configuration, and is empty if that could not be read.
  explicit Doctor(const ProgramSetup& setup, std::optional<std::string> live = {})
      : setup_(setup), live_(std::move(live)) {
    const ElfFile::Opened opened = ElfFile::open(setup.program);
    if (!opened.file) {
      fail(ErrorCode::invalid_argument, "{} {}. Name the program itself; for a script, its interpreter.",
           setup.program.string(), opened.problem.empty() ? "was not found" : opened.problem);
    }
    program_ = opened.file;
    files_.push_back(program_);
    for (const fs::path& path : setup.libraries) {
      if (ElfPtr library = ElfFile::open(path).file) files_.push_back(std::move(library));
    }
  }

  std::vector<Finding> run(const SymbolizerOptions* symbols) && {
    check_profiling();
    if (symbols != nullptr) check_symbols(*symbols);
    return std::move(findings_);
  }

 private:
  void say(Level level, std::string_view message, std::optional<ErrorCode> code = {}) {
    findings_.push_back({level, code, printable(message)});
  }
  void report(ErrorCode code, std::string_view prefix) { say(Level::problem, explain_setup(code, prefix), code); }

  [[nodiscard]] std::string variable(const std::string& name) const {
    const auto found = setup_.environment.find(name);
    return found == setup_.environment.end() ? "" : found->second;
  }

  // The file whose `malloc` the loader finds first: the program's, a preloaded one's, or a direct dependency's.
  [[nodiscard]] ElfPtr malloc_provider() const {
    if (program_->defines("malloc")) return program_;
    std::string names = variable("LD_PRELOAD");
    std::ranges::replace(names, ':', ' ');
    for (const std::string& name : program_->needed) names += ' ' + name;
    for (std::string_view rest = names, name = take_word(rest); !name.empty(); name = take_word(rest)) {
      for (const ElfPtr& file : files_) {
        const bool named =
            file->soname == file_name(name) || file->path.filename().native().starts_with(file_name(name));
        if (named && file->defines("malloc")) return file;
      }
    }
    return nullptr;
  }

  [[nodiscard]] Allocator find_allocator() const {
    std::vector<ElfPtr> candidates = files_;
    // A program that has its own keeps its data there, whatever serves its libraries' malloc.
    if (const ElfPtr provider = malloc_provider()) candidates.insert(candidates.begin() + 1, provider);
    for (const ElfPtr& file : candidates) {
      // Any large library would otherwise be searched for jemalloc's messages.
      const auto has_control = [&](std::string_view prefix) { return file->defines(std::string(prefix) + "mallctl"); };
      if (file != program_ && std::ranges::none_of(jemalloc_prefixes, has_control)) continue;
      if (const std::optional<JemallocBuild> build = JemallocBuild::in(file)) return {file, *build};
    }
    return {};
  }

  // jemalloc takes the last value that it reads: from the program's `malloc_conf`, the system's link, the environment.
  [[nodiscard]] std::string configuration(std::string_view prefix) const {
    if (live_) return *live_;
    std::string text;
    if (const std::string_view data = program_->read_only_data();
        program_->defines(std::string(prefix) + "malloc_conf")) {
      for (std::size_t at = data.find("prof:true"); at != std::string_view::npos; at = data.find("prof:true", at + 1)) {
        const std::size_t start = data.rfind('\0', at) + 1;
        const std::string_view candidate = data.substr(start, data.find('\0', at) - start);
        if (!contains(candidate, " ")) text = candidate;
      }
    }
    // jeheap-testing turns sampling on when it finds itself under `run`.
    if (text == leak_check_configuration && !variable(RunSettings::variable).empty()) text += ",prof_active:true";
    return text + ',' + fs::read_symlink(fmt::format("/etc/{}malloc.conf", prefix), no_throw()).string() + ',' +
           variable(configuration_variable(prefix));
  }

  void check_profiling() {
    const auto [file, build] = find_allocator();
    const std::string_view prefix = build.prefix;
    // With jemalloc linked in, a program needs nothing preloaded.
    const std::optional<Obstacle> obstacle = judge_program(program_, setup_.libraries, getuid()).obstacle;
    if (obstacle && file != program_ && obstacle->code != ErrorCode::unsupported)
      return say(Level::problem, "the program cannot be profiled: " + obstacle->cause, obstacle->code);
    if (obstacle && obstacle->code == ErrorCode::unsupported)
      say(Level::note, "`jeheap run` cannot profile the program: " + obstacle->cause);
    if (!file) return report(ErrorCode::no_jemalloc, prefix);
    say(Level::good, file == program_ ? "jemalloc is linked into the program."
                                      : fmt::format("jemalloc is loaded from {}.", file->path.string()));
    if (!prefix.empty()) say(Level::note, explain_prefix(prefix));
    const bool is_unreadable = live_ && live_->empty();
    if (prefix.empty() && file != program_ && file != malloc_provider() && !is_unreadable)
      return report(ErrorCode::not_serving_malloc, prefix);
    if (!build.has_profiler) return report(ErrorCode::built_without_profiling, prefix);
    say(Level::good, "it was built with profiling.");

    if (is_unreadable) return;
    const std::string options = configuration(prefix);
    if (jemalloc_option(options, "prof") != "true") return report(ErrorCode::profiling_off, prefix);
    if (jemalloc_option(options, "prof_active") == "false" ||
        jemalloc_option(options, "prof_thread_active_init") == "false") {
      report(ErrorCode::sampling_inactive, prefix);
    } else {
      const std::uint64_t bits = to_number(jemalloc_option(options, "lg_prof_sample")).value_or(64);
      say(Level::good, live_ && bits < 64
                           ? fmt::format("it is taking one sample per {}, which `jeheap top pid:N` reads.",
                                         format_bytes(std::exp2(bits)))
                           : "profiling is on from start-up.");
    }
    check_dumps(options, prefix);
  }

  void check_dumps(const std::string& options, std::string_view prefix) {
    const std::string run_directory = RunSettings::decode(variable(RunSettings::variable)).directory;
    const auto is_guest = [](const ElfPtr& file) { return file->path.filename() == "libjeheap-preload.so"; };
    if (live_ && run_directory.empty() && std::ranges::any_of(files_, is_guest))
      return say(Level::good, "it is under `jeheap run`, which writes its dumps.");
    const fs::path path = run_directory.empty()
                              ? setup_.working_directory / jemalloc_option(options, "prof_prefix", "jeprof")
                              : fs::path(run_directory) / "jeheap";
    try {
      try_writing(path, 1U << 20U);
      say(Level::good, fmt::format("dumps can be written as {}.*.heap.", path.lexically_normal().string()));
    } catch (const Error& error) {
      say(Level::problem, error.what(), error.code());
    }
    if (run_directory.empty() && jemalloc_option(options, "prof_final") != "true" &&
        jemalloc_option(options, "prof_gdump") != "true" &&
        jemalloc_option(options, "lg_prof_interval", "-1") == "-1") {
      say(Level::note,
          fmt::format("nothing is dumped unless the program asks. For a dump at exit, add prof_final:true to {}.",
                      configuration_variable(prefix)));
    }
  }

  void check_symbols(const SymbolizerOptions& symbols) {
    std::string rejected;
    const std::vector<ElfPtr> given;
    const ElfPtr debug =
        DebugFiles(symbols, given).debug_file(program_, fs::canonical(setup_.program, no_throw()), rejected);
    if (!rejected.empty()) say(Level::note, rejected + '.');
    if (debug && debug->has_dwarf()) {
      say(Level::good, debug == program_ ? "the program has debug information."
                                         : fmt::format("its debug information is in {}.", debug->path.string()));
    } else if (debug || program_->section(".gnu_debugdata") != nullptr) {
      say(Level::note, "the program has function names, but no lines or inline frames. For those, build it with -g.");
    } else {
      say(Level::note, fmt::format("the program is stripped, so only its exported functions have names. Install its "
                                   "debug package, set DEBUGINFOD_URLS, or pass its debug file with {} or {}.",
                                   option("SymbolizerOptions::binaries"), option("SymbolizerOptions::debug_dirs")));
    }
  }

  const ProgramSetup& setup_;
  std::optional<std::string> live_;

  ElfPtr program_;
  std::vector<ElfPtr> files_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> diagnose_profiling(const ProgramSetup& setup) { return Doctor(setup).run(nullptr); }

std::vector<Finding> diagnose_process(ProgramSetup setup, pid_t pid, const SymbolizerOptions& symbols) {
  try {
    const LiveSettings live = read_live_settings(pid);
    setup.environment["LD_PRELOAD"] = fmt::format("{}", fmt::join(live.libraries, ":"));
    return Doctor(setup, live.configuration).run(&symbols);
  } catch (const Error& error) {
    std::vector<Finding> findings = Doctor(setup, "").run(&symbols);
    if (error.code() != ErrorCode::no_jemalloc)
      findings.push_back({Level::problem, error.code(), fmt::format("its settings are unknown. {}", error.what())});
    return findings;
  }
}

std::vector<Finding> diagnose_program(const ProgramSetup& setup, const SymbolizerOptions& symbols) {
  return Doctor(setup).run(&symbols);
}

}  // namespace jeheap::detail
