#include "symbolize/elf/debug_files.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <memory>

#include "base/files.hpp"
#include "base/text.hpp"
#include "symbolize/elf/byte_reader.hpp"
#include "symbolize/elf/unpack.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

bool is_same_build(const ElfFile& binary, const ElfFile& candidate) {
  if (!binary.build_id.empty() && !candidate.build_id.empty()) return binary.build_id == candidate.build_id;
  const std::string check = binary.debug_link().check;
  if (check.empty()) return false;
  const std::uint32_t sum = crc32_of(candidate.bytes());
  candidate.release(candidate.bytes());
  return sum == ByteReader(check).fixed(4);
}

DebugFiles::DebugFiles(const SymbolizerOptions& options, const std::vector<ElfPtr>& given)
    : options_(options), given_(given), roots_(options.debug_dirs) {
  if (!options.sysroot.empty()) add_system(options.sysroot);
  add_system("/");
}

void DebugFiles::add_system(const fs::path& root) {
  if (std::ranges::count(roots_, root / "usr/lib/debug") == 0) roots_.push_back(root / "usr/lib/debug");
}

std::vector<fs::path> DebugFiles::build_id_paths(const std::string& id) const {
  std::vector<fs::path> paths;
  if (id.size() < 4) return paths;
  for (const char* suffix : {".debug", ""}) {
    const fs::path tail = fs::path(id.substr(0, 2)) / (id.substr(2) + suffix);
    for (const fs::path& root : roots_) paths.insert(paths.end(), {root / ".build-id" / tail, root / tail});
  }
  return paths;
}

std::vector<fs::path> DebugFiles::name_paths(const ElfFile& binary, const fs::path& home) const {
  const fs::path real = fs::canonical(binary.path, no_throw());
  std::vector<fs::path> paths;
  for (const fs::path& name :
       {fs::path(binary.debug_link().name), fs::path(home.filename()) += ".debug", home.filename()}) {
    if (name.empty()) continue;
    for (const fs::path& place : {real.parent_path(), binary.path.parent_path(), home.parent_path()}) {
      paths.insert(paths.end(), {place / name, place / ".debug" / name});
    }
    for (const fs::path& root : roots_)
      paths.insert(paths.end(), {root / name, root / home.parent_path().relative_path() / name});
  }
  return paths;
}

// The client library brings curl and a TLS stack with it, so it is loaded only when there is a server to ask.
ElfPtr DebugFiles::download(const std::string& id, const char* function) const {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (!options_.debuginfod || id.empty() || servers == nullptr || *servers == '\0') return nullptr;
  void* library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  lacks_client_ = library == nullptr;
  if (library == nullptr) return nullptr;
  const auto begin = reinterpret_cast<decltype(&debuginfod_begin)>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<decltype(&debuginfod_end)>(dlsym(library, "debuginfod_end"));
  const auto find = reinterpret_cast<decltype(&debuginfod_find_debuginfo)>(dlsym(library, function));
  dlclose(library);
  if (begin == nullptr || end == nullptr || find == nullptr) return nullptr;
  const std::unique_ptr<debuginfod_client, decltype(end)> client(begin(), end);
  char* path = nullptr;
  const Descriptor file(client ? find(client.get(), reinterpret_cast<const unsigned char*>(id.c_str()), 0, &path) : -1);
  const std::unique_ptr<char, FreeDeleter> owner(path);
  const ElfPtr found = file && path != nullptr ? ElfFile::open(path).file : nullptr;
  return found && found->build_id == id ? found : nullptr;
}

ElfPtr DebugFiles::debug_file(const ElfPtr& binary, const fs::path& home, std::string& problem) const {
  ElfPtr with_symbols;
  const auto serves = [&](const ElfPtr& file) {
    if (!with_symbols && file->has_symtab()) with_symbols = file;
    return file->has_dwarf();
  };
  for (const ElfPtr& file : given_) {
    if (is_same_build(*binary, *file) && serves(file)) return file;
  }
  if (serves(binary)) return binary;

  std::vector<fs::path> paths = build_id_paths(binary->build_id);
  const std::size_t by_id = paths.size();
  for (fs::path& path : name_paths(*binary, home)) paths.push_back(std::move(path));
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const ElfFile::Opened opened = ElfFile::open(paths[i]);
    const bool same = opened.file && is_same_build(*binary, *opened.file);
    if (same && serves(opened.file)) return opened.file;
    const bool expected =
        i < by_id || (paths[i].filename() == binary->debug_link().name && paths[i].filename() != home.filename());
    if (expected && !same && (opened.file || !opened.problem.empty())) {
      problem =
          "the debug file " + paths[i].string() + " " + (opened.file ? "belongs to another build" : opened.problem);
    }
  }
  const ElfPtr downloaded = download(binary->build_id, "debuginfod_find_debuginfo");
  return downloaded && serves(downloaded) ? downloaded : with_symbols;
}

ElfPtr DebugFiles::by_build_id(const std::string& id) const {
  for (const ElfPtr& file : given_) {
    if (!id.empty() && file->build_id == id) return file;
  }
  for (const fs::path& path : build_id_paths(id)) {
    if (ElfPtr file = ElfFile::open(path).file; file && file->build_id == id) return file;
  }
  const ElfPtr debug = download(id, "debuginfod_find_debuginfo");
  return debug ? debug : download(id, "debuginfod_find_executable");
}

ElfPtr DebugFiles::alternate_file(const ElfFile& debug) const {
  const ElfFile::Link link = debug.alternate_link();
  if (link.name.empty()) return nullptr;
  const std::string id = to_hex(link.check);
  const fs::path name = link.name;
  const fs::path directory = fs::canonical(debug.path, no_throw()).parent_path();
  std::vector<fs::path> paths = {directory / name, directory / name.filename(),
                                 options_.sysroot / name.relative_path()};
  // A debug package that was unpacked somewhere keeps its layout below /usr/lib/debug.
  const fs::path packaged = name.lexically_relative("/usr/lib/debug");
  paths.push_back(directory / "../.." / packaged);
  for (const fs::path& root : roots_) paths.insert(paths.end(), {root / packaged, root / name.filename()});
  for (fs::path above = directory; above.has_relative_path(); above = above.parent_path())
    paths.push_back(above / name.relative_path());
  for (const fs::path& path : paths) {
    if (ElfPtr file = ElfFile::open(path).file; file && file->build_id == id) return file;
  }
  return by_build_id(id);
}

SplitUnits::Places DebugFiles::split_places(const ElfFile& binary, const ElfFile& debug, const fs::path& home) const {
  SplitUnits::Places places{.packages = {}, .directories = options_.debug_dirs, .sysroot = options_.sysroot};
  for (const ElfPtr& file : given_) places.packages.push_back(file->path);
  for (const fs::path& path : {binary.path, debug.path, fs::path(debug.path).replace_extension(), home}) {
    places.packages.push_back(fs::path(path) += ".dwp");
    places.directories.push_back(path.parent_path());
  }
  for (const fs::path& root : roots_) places.packages.push_back(root / home.filename() += ".dwp");
  return places;
}

}  // namespace jeheap::detail
