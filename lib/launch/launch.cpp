#include "launch/launch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "launch/program_setup.hpp"
#include "launch/script_runtimes.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

fs::path own_file() { return fs::canonical("/proc/self/exe"); }

fs::path find_preload_library() {
  // As installed, and in the build directory.
  for (const char* relative : {JEHEAP_PRELOAD_DIR, "../lib/preload"}) {
    fs::path path = (own_file().parent_path() / relative / "libjeheap-preload.so").lexically_normal();
    if (is_elf_file(path)) return path;
  }
  fail(ErrorCode::io, "{}: libjeheap-preload.so is missing. Install jeheap again, and move its prefix only as a whole.",
       (own_file().parent_path() / JEHEAP_PRELOAD_DIR).lexically_normal().string());
}

// The loader splits LD_PRELOAD at blanks, but not its search path.
void add_preloaded(const fs::path& library, ProfilingVariables& variables) {
  if (library.native().find_first_of(":;$") != std::string::npos)
    fail(ErrorCode::unsupported, "{}: the loader cannot preload a path with : ; or $ in it. Move it.",
         library.string());
  const bool has_blank = contains(library.native(), " ");
  if (has_blank) variables.library_folders.push_back(library.parent_path());
  variables.preloaded.push_back(has_blank ? library.filename() : library);
}

/// A jemalloc to preload, or why it will not do.
struct Candidate {
  Candidate(const fs::path& library, Environment environment) {
    fs::path file = library;
    // Only the loader knows where a bare name leads.
    environment["LD_PRELOAD"] = library.native();
    for (const fs::path& loaded :
         library.has_parent_path() ? std::vector<fs::path>() : setup_for_program(own_file(), environment).libraries) {
      if (loaded.filename() == library) file = loaded;
    }
    const ElfPtr opened = file.has_parent_path() ? ElfFile::open(file).file : nullptr;
    const std::optional<JemallocBuild> found = opened && !opened->is_program ? JemallocBuild::in(opened) : std::nullopt;
    if (found) build = *found;
    fault = !found                  ? "it was not found, or is not jemalloc"
            : !build.has_profiler   ? "it was built without profiling"
            : !build.prefix.empty() ? "it has a prefix, and does not replace malloc"
                                    : "";
  }

  JemallocBuild build;
  std::string_view fault;
};

void add_jemalloc(const fs::path& program, const fs::path& given, const Environment& environment,
                  ProfilingVariables& variables) {
  std::vector<fs::path> candidates;
  if (!given.empty()) {
    candidates.push_back(given.has_parent_path() || fs::exists(given) ? fs::absolute(given) : given);
  } else {
    // The one that the program would have had goes first.
    for (const fs::path& library : setup_for_program(program, environment).libraries) {
      if (contains(library.filename().native(), "jemalloc")) candidates.push_back(library);
    }
    if (const fs::path own = default_jemalloc(); own.has_parent_path()) candidates.push_back(own);
    candidates.emplace_back("libjemalloc.so.2");
  }
  std::vector<std::string> faults;
  for (const fs::path& candidate : candidates) {
    const Candidate tried(candidate, environment);
    variables.jemalloc = tried.build;
    if (tried.fault.empty()) return add_preloaded(candidate, variables);
    faults.push_back(fmt::format("{}: {}", candidate.string(), tried.fault));
  }
  fail(ErrorCode::no_jemalloc,
       "there is no jemalloc that can profile ({}). Install one (on Debian, libjemalloc2) or build one with "
       "jeheap-build-jemalloc, and name it with {}.",
       fmt::join(faults, "; "), option("LaunchOptions::jemalloc"));
}

std::uint64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

}  // namespace

ProgramTraits judge_command(const fs::path& file, uid_t user, const Environment* environment) {
  const ElfPtr program = ElfFile::open(interpreter_of(file).file).file;
  if (!program) return {};
  const auto is_jemalloc = [](const std::string& name) { return contains(name, "jemalloc"); };
  const bool needs_libraries = environment != nullptr && std::ranges::any_of(program->needed, is_jemalloc);
  Environment search;
  if (needs_libraries && environment->contains("LD_LIBRARY_PATH"))
    search["LD_LIBRARY_PATH"] = environment->at("LD_LIBRARY_PATH");
  return judge_program(
      program, needs_libraries ? setup_for_program(program->path, search).libraries : std::vector<fs::path>(), user);
}

Launch plan_launch(const fs::path& program, const fs::path& directory, const std::vector<std::string>& command,
                   const LaunchOptions& run) {
  const Interpreter interpreter = interpreter_of(program);
  Launch launch;
  launch.command = command;
  launch.environment = own_environment();
  launch.limits = run.limits;
  launch.runtime = run.runtime.value_or(runtime_of(interpreter.name));

  ProfilingVariables& variables = launch.variables;
  add_preloaded(find_preload_library(), variables);
  add_jemalloc(interpreter.file, run.jemalloc, launch.environment, variables);
  for (const std::string& folder : variables.library_folders | std::views::take(1)) {
    launch.warnings.push_back(fmt::format(
        "{} has a blank in it, so LD_LIBRARY_PATH must lead there. If the command replaces that variable, what it "
        "starts with system or popen prints an error of the loader's, and is not profiled. Move it to a path without "
        "blanks.",
        folder));
  }
  variables.count_freed = run.count_freed;
  if (run.sample) variables.sample_bits = std::lround(std::log2(*run.sample));
  // The JVM uses SIGUSR2 itself.
  const int signal = run.signal.value_or(launch.runtime == Runtime::java ? SIGUSR1 : SIGUSR2);
  variables.settings = {.every_ms = run.every_ms,
                        .signal = static_cast<std::uint64_t>(signal),
                        .log = run.log ? 1U : 0U,
                        .runner = static_cast<std::uint64_t>(getpid()),
                        .socket_name = random_number(),
                        .guest_secret = random_number(),
                        .collector_secret = random_number(),
                        .directory = directory};

  ask_for_script_frames(launch.runtime == runtime_of(program.filename().native()), launch);
  launch.environment.erase(RunSettings::variable);
  const ProgramTraits traits = judge_command(program, getuid(), &launch.environment);
  if (const std::string cause = variables.apply(traits, launch.environment); !cause.empty()) {
    launch.cause = cause;
    launch.warnings.push_back(fmt::format("{} cannot be profiled: {}", interpreter.file.string(), cause));
  }
  return launch;
}

}  // namespace jeheap::detail
