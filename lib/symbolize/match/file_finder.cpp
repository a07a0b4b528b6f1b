#include "symbolize/match/file_finder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

// Whether the user evidently meant this file for this module.
bool is_meant_for(const ElfFile& file, const Module& module) {
  const std::string_view name = file_name(module.path);
  if (file.path.filename() == name || (!file.soname.empty() && name.starts_with(file.soname))) return true;
  return file.is_program && (module.main || module.path.empty());
}

}  // namespace

ElfFile::Opened OpenFiles::open(const fs::path& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) return ElfFile::open(path);
  ElfPtr& known = files_[{status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec}];
  if (known) return {known, {}};
  ElfFile::Opened opened = ElfFile::open(path);
  known = opened.file;
  return opened;
}

ElfPtr OpenFiles::with_build_id(const std::string& id) const {
  for (const auto& [key, file] : files_) {
    // One that was overwritten in place is still mapped, and has changed under us.
    if (file && file->build_id == id && file->is_intact()) return file;
  }
  return nullptr;
}

// The first is where the module should be. The others are worth a look, and are checked like any file.
std::vector<fs::path> FileFinder::paths_for(const Module& module) const {
  const fs::path recorded = module.path;
  std::vector<fs::path> paths;
  if (module.path.empty()) return paths;
  if (!options.sysroot.empty()) paths.push_back(options.sysroot / recorded.relative_path());
  if (profile.view && !profile.view->root.empty()) paths.push_back(profile.view->root / recorded.relative_path());
  paths.push_back(recorded);
  if (const auto pid = profile.metadata.pid; pid && !module.build_id.empty()) {
    // A process that is still running holds its files, even if they were replaced.
    if (module.main) paths.emplace_back(fmt::format("/proc/{}/exe", *pid));
    paths.emplace_back(
        fmt::format("/proc/{}/map_files/{:x}-{:x}", *pid, module.code_address, module.code_address + module.code_size));
  }
  if (!profile.metadata.source.empty())
    paths.push_back(fs::path(profile.metadata.source).parent_path() / recorded.filename());
  for (const fs::path& directory : options.debug_dirs) paths.push_back(directory / recorded.filename());
  return paths;
}

bool FileFinder::belongs_elsewhere(const ElfFile& file, const Module& module) const {
  return std::ranges::any_of(profile.modules, [&](const Module& other) {
    return !other.path.empty() && other.path != module.path && is_meant_for(file, other);
  });
}

Choice FileFinder::choose(const Module& module, const std::vector<ReturnAddress>& returns) const {
  // The first file that is verified wins, or else the first of the best grade.
  BuildCheck best;
  const auto won = [&] { return best.grade == BuildCheck::Grade::verified; };
  // A file that is `expected` to be the module is reported as a mismatch if nothing fits.
  const auto consider = [&](const ElfPtr& file, bool expected) {
    if (!file || won() || file->code_segments.empty()) return;
    BuildCheck check = check_build(module, returns, file, options.ignore_mismatch);
    if (check.grade == BuildCheck::Grade::unverified) examine(module, check);
    if ((expected || check.grade != BuildCheck::Grade::wrong) && (!best.file || check.grade > best.grade))
      best = std::move(check);
  };

  std::string problem;
  for (const ElfPtr& file : given) {
    if (file->has_code && is_meant_for(*file, module)) consider(file, !module.path.empty());
  }
  const std::vector<fs::path> paths = paths_for(module);
  for (std::size_t i = 0; i < paths.size() && !won(); ++i) {
    const ElfFile::Opened opened = open_files.open(paths[i]);
    if (i == 0 && !opened.problem.empty())
      problem = (options.sysroot.empty() ? "the file" : paths[i].string()) + ' ' + opened.problem;
    consider(opened.file, i == 0);
  }
  // Files under other names, and debug files, which can be checked less well and so come last.
  for (const bool with_code : {true, false}) {
    for (const ElfPtr& file : given) {
      if (file->has_code != with_code || module.path.empty()) continue;
      const bool meant = is_meant_for(*file, module);
      const bool plausible =
          !module.build_id.empty() || (has_layout_of(module, *file) && !belongs_elsewhere(*file, module));
      if (meant ? !with_code : plausible) consider(file, meant);
    }
  }
  if (!module.build_id.empty() && !won()) consider(open_files.with_build_id(module.build_id), false);
  if (!module.build_id.empty() && !won()) consider(debug_files.by_build_id(module.build_id), false);

  if (problem.empty())
    problem = module.deleted ? "the file was deleted while the program ran" : "the file was not found";
  return {std::move(best), std::move(problem)};
}

}  // namespace jeheap::detail
