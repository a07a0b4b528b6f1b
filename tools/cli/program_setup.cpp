#include "program_setup.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace jeheap::tool {
namespace {

namespace fs = std::filesystem;

// The absolute path on each line, up to any remark in parentheses.
std::vector<fs::path> paths_in(std::string_view listing, const fs::path& root) {
  std::set<fs::path> paths;
  while (!listing.empty()) {
    const std::string_view line = detail::take_until(listing, '\n');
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

bool is_dynamic(const fs::path& program) try {
  filter_through({own_loader(), "--verify", fs::absolute(program)}, {});
  return true;
} catch (const Error&) {
  return false;
}

ProgramSetup setup_of_process(std::uint64_t pid) {
  const fs::path process = fmt::format("/proc/{}", pid);
  const auto maps = detail::read_if_present(process / "maps");
  const auto environment = detail::read_if_present(process / "environ");
  if (!maps || !environment)
    detail::fail(ErrorCode::io, "cannot read process {}. Check that it is running, and run this as its user.", pid);
  // Through its root, so that a process in a container is judged by its own files.
  std::error_code unknown;
  const bool shares_root = fs::equivalent(process / "root", "/", unknown);
  return {.program = process / "exe",
          .libraries = paths_in(*maps, shares_root ? "" : process / "root"),
          .environment = parse_environment(*environment),
          .working_directory = shares_root ? fs::read_symlink(process / "cwd", unknown) : process / "cwd"};
}

}  // namespace jeheap::tool
