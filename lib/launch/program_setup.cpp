#include "launch/program_setup.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launch/doctor.hpp"
#include "process/pause.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

// The absolute path on each line, up to any remark in parentheses.
std::vector<fs::path> paths_in(std::string_view listing, const fs::path& root) {
  std::set<fs::path> paths;
  for (const std::string_view line : Split(listing, '\n')) {
    const std::size_t start = line.find('/', line.find("=>") == std::string_view::npos ? 0 : line.find("=>"));
    if (start == std::string_view::npos) continue;
    const std::size_t word = line.find_last_of(" \t", start) + 1;
    const fs::path path = line.substr(word, line.rfind(" (") - word);
    paths.insert(root.empty() ? path : root / path.relative_path());
  }
  return {paths.begin(), paths.end()};
}

// Ours, and not the one that the program names, which could be anything.
std::string own_loader() {
  std::string path;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* result) {
        if (module->dlpi_addr == getauxval(AT_BASE)) *static_cast<std::string*>(result) = module->dlpi_name;
        return 0;
      },
      &path);
  return path;
}

}  // namespace

ProgramSetup setup_for_program(const fs::path& program, const Environment& environment) {
  ProgramSetup setup{.program = program, .environment = environment};
  Environment tracing = environment;
  tracing["LD_TRACE_LOADED_OBJECTS"] = "1";
  try {
    setup.libraries = paths_in(filter_through({own_loader(), "--list", fs::weakly_canonical(program)}, tracing), {});
  } catch (const Error&) {
    // The loader refuses a static program, or one that is no program; the diagnosis tells those apart.
    setup.libraries.clear();
  }
  return setup;
}

fs::path default_jemalloc() {
  const fs::path beside = fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/libjemalloc.so.2";
  return is_elf_file(beside) ? beside : beside.filename();
}

MachineCheck diagnose_machine() {
  Environment environment = own_environment();
  const bool configured = environment.contains("MALLOC_CONF") || contains(environment["LD_PRELOAD"], "jemalloc");
  if (!configured) environment["MALLOC_CONF"] = "prof:true,prof_final:true";
  if (const fs::path jemalloc = default_jemalloc(); !configured) {
    // The loader splits LD_PRELOAD at blanks, but not its search path.
    const bool has_blank = contains(jemalloc.native(), " ");
    environment["LD_PRELOAD"] = has_blank ? jemalloc.filename() : jemalloc;
    if (has_blank) environment["LD_LIBRARY_PATH"] = jemalloc.parent_path();
  }
  std::vector<Finding> findings = diagnose_profiling(setup_for_program(fs::canonical("/proc/self/exe"), environment));
  if (!configured && findings[0].code == ErrorCode::no_jemalloc)
    findings[0].message =
        "there is no jemalloc on this machine. Install it (on Debian, libjemalloc2), or build it with "
        "jeheap-build-jemalloc.";
  return {std::move(environment), std::move(findings)};
}

ProgramSetup setup_of_process(std::uint64_t pid) {
  const fs::path process = ProcFolder(static_cast<pid_t>(pid)).path("maps").parent_path();
  const auto maps = read_if_present(process / "maps");
  const auto environment = read_if_present(process / "environ");
  if (!maps || !environment) fail_to_reach(static_cast<pid_t>(pid), fmt::format("pid {}", pid), EACCES);
  // Through its root, so that a process in a container is judged by its own files.
  const bool shares_root = fs::equivalent(process / "root", "/", no_throw());
  return {.program = process / "exe",
          .libraries = paths_in(*maps, shares_root ? "" : process / "root"),
          .environment = parse_environment(*environment),
          .working_directory = shares_root ? fs::read_symlink(process / "cwd", no_throw()) : process / "cwd"};
}

}  // namespace jeheap::detail
