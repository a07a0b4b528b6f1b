#include "launch/launch.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "launch/doctor.hpp"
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

std::optional<Finding> first_obstacle(const ProgramSetup& setup) {
  for (const Finding& finding : diagnose_profiling(setup)) {
    if (finding.code && finding.code != ErrorCode::io && finding.code != ErrorCode::short_write) return finding;
  }
  return std::nullopt;
}

// The loader splits LD_PRELOAD at blanks, but not its search path.
std::string preload_entry(const fs::path& library, Environment& environment) {
  if (library.native().find_first_of(":;$") != std::string::npos)
    fail(ErrorCode::unsupported, "{}: the loader cannot preload a path with : ; or $ in it. Move it.",
         library.string());
  if (!contains(library.native(), " ")) return library;
  prepend(environment, "LD_LIBRARY_PATH", library.parent_path().native(), ':');
  return library.filename();
}

// Why a jemalloc will not do, judged as if it were preloaded into this tool; empty if it will.
std::string fault_of(const fs::path& jemalloc, Environment environment) {
  environment["LD_PRELOAD"] = preload_entry(jemalloc, environment);
  environment["MALLOC_CONF"] = "prof:true";
  const ProgramSetup setup = setup_for_program(own_file(), environment);
  if (setup.libraries.empty()) return "the loader could not try it; check the file, and ulimit -f";
  const auto obstacle = first_obstacle(setup);
  if (!obstacle) return {};
  if (obstacle->code == ErrorCode::no_jemalloc) return "it was not found, or is not jemalloc";
  return obstacle->code == ErrorCode::built_without_profiling ? "it was built without profiling"
                                                              : "it has a prefix, and does not replace malloc";
}

fs::path find_jemalloc(const fs::path& program, const fs::path& given, const Environment& environment) {
  std::vector<fs::path> candidates;
  if (!given.empty()) {
    candidates.push_back(given.has_parent_path() || fs::exists(given) ? fs::absolute(given) : given);
  } else {
    // The one that the program would have had goes first.
    for (const fs::path& library : setup_for_program(program, environment).libraries) {
      if (contains(library.filename().native(), "jemalloc")) candidates.push_back(library);
    }
    const fs::path beside = (own_file().parent_path() / "../lib/libjemalloc.so.2").lexically_normal();
    if (is_elf_file(beside)) candidates.push_back(beside);
    candidates.emplace_back("libjemalloc.so.2");
  }
  std::vector<std::string> faults;
  for (const fs::path& candidate : candidates) {
    const std::string fault = fault_of(candidate, environment);
    if (fault.empty()) return candidate;
    faults.push_back(candidate.string() + ": " + fault);
  }
  fail(ErrorCode::no_jemalloc,
       "there is no jemalloc that can profile ({}). Install one (on Debian, libjemalloc2) or build one with "
       "jeheap-build-jemalloc, and name it with {}.",
       fmt::join(faults, "; "), option("LaunchOptions::jemalloc"));
}

bool gains_privileges(const fs::path& program) {
  struct stat status = {};
  return stat(program.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
          (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0));
}

bool is_sanitized(const ProgramSetup& setup) {
  return std::ranges::any_of(setup.libraries, [](const fs::path& library) {
    const std::string name = library.filename();
    return name.starts_with("libasan.") || name.starts_with("libtsan.") || name.starts_with("libclang_rt.");
  });
}

// Empty if nothing stands in the way.
std::string why_not_profiled(const ProgramSetup& setup) {
  if (gains_privileges(setup.program))
    return "it is setuid or otherwise privileged, so the loader preloads nothing. Run a plain copy, as the user it "
           "needs.";
  if (!is_dynamic(setup.program)) {
    return "it is static, or for another machine, so nothing can be preloaded. Link it dynamically, or link it with "
           "jemalloc and use MALLOC_CONF=prof:true,prof_final:true.";
  }
  if (setup.libraries.empty()) return {};  // one is missing, as the loader will say
  if (is_sanitized(setup)) return "it was built with a sanitizer, which has its own allocator. Build it without.";
  const auto obstacle = first_obstacle(setup);
  if (obstacle && obstacle->code == ErrorCode::not_serving_malloc)
    return "it has its own allocator, whose malloc cannot be replaced. Build it with the system's, or with jemalloc.";
  return obstacle ? obstacle->message : "";
}

}  // namespace

Launch plan_launch(const fs::path& program, const fs::path& directory, const std::vector<std::string>& command,
                   const LaunchOptions& run) {
  Launch launch{.command = command, .environment = own_environment(), .warnings = {}};
  Environment& environment = launch.environment;
  const Interpreter interpreter = interpreter_of(program);
  const fs::path jemalloc = find_jemalloc(interpreter.file, run.jemalloc, environment);
  const std::string ours = preload_entry(find_preload_library(), environment);
  prepend(environment, "LD_PRELOAD", ours + ':' + preload_entry(jemalloc, environment), ':');

  // The later of two options wins, so the user's own override our defaults, and a flag overrides them.
  prepend(environment, "MALLOC_CONF", "prof:true", ',');
  if (run.log) environment["MALLOC_CONF"] += ",prof_time_resolution:high";
  if (run.count_freed) environment["MALLOC_CONF"] += ",prof_accum:true";
  if (run.sample) environment["MALLOC_CONF"] += fmt::format(",lg_prof_sample:{}", std::lround(std::log2(*run.sample)));

  const Runtime runtime = run.runtime.value_or(runtime_of(interpreter.name));
  launch.asks_for_maps = runtime != Runtime::none;
  ask_for_script_frames(runtime, runtime == runtime_of(program.filename().native()), launch);
  RunSettings settings = run.settings;
  settings.log = run.log ? 1 : 0;
  // The JVM uses SIGUSR2 itself.
  settings.signal = static_cast<std::uint64_t>(run.signal.value_or(runtime == Runtime::java ? SIGUSR1 : SIGUSR2));
  settings.runner = static_cast<std::uint64_t>(getpid());
  settings.directory = directory;
  environment[RunSettings::variable] = settings.encoded();

  if (!is_elf_file(interpreter.file)) return launch;
  const ProgramSetup setup = setup_for_program(interpreter.file, environment);
  if (const std::string reason = why_not_profiled(setup); !reason.empty()) {
    launch.profiled = false;
    launch.warnings.push_back(fmt::format("{} cannot be profiled: {}", interpreter.file.string(), reason));
    if (is_sanitized(setup)) environment = own_environment();  // or it would refuse to start
  }
  return launch;
}

}  // namespace jeheap::detail
