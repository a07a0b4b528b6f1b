#include "launch/program_traits.hpp"

#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/text.hpp"
#include "runtime/jemalloc.hpp"
#include "runtime/setup_problems.hpp"

extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier): the linker's name for our own header

namespace jeheap::detail {
namespace {

using namespace std::string_view_literals;

// A build that is not optimised keeps the profiler's text regardless, but only the profiler needs logarithms.
bool holds_profiler(const ElfFile& file) {
  const ElfFile::Section* imports = file.section(".dynstr");
  const bool needs_logarithm =
      imports == nullptr || imports->bytes.size() <= 1 || contains(imports->bytes, "log\0"sv) || file.defines("log");
  return contains(file.read_only_data(), "heap_v2/%") && needs_logarithm;
}

std::int32_t int_at(std::string_view bytes, std::size_t at) {
  std::int32_t value = 0;
  if (at + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

// Even a stripped program has jemalloc's code for printing statistics, which calls mallctl with names that nothing else
// uses. This finds the x86-64 instructions that make each the first argument, and the call that comes next. A wrong
// address would crash the host, so several must agree.
std::uint64_t find_control_by_its_callers(const ElfFile& program) {
  constexpr std::array names = {"arenas.quantum\0"sv, "arenas.tcache_max\0"sv,      "arenas.nlextents\0"sv,
                                "arenas.nhbins\0"sv,  "config.cache_oblivious\0"sv, "config.utrace\0"sv,
                                "config.xmalloc\0"sv, "config.lazy_lock\0"sv};
  constexpr std::string_view load_into_rdi = "\x48\x8d\x3d";
  constexpr std::size_t load_size = 7;
  constexpr std::size_t call_size = 5;
  constexpr std::size_t longest_gap = 48;
  constexpr std::size_t least_votes = 6;
  const ElfFile::Section* const data = program.section(".rodata");
  const ElfFile::Section* const text = program.section(".text");
  if (program.header.e_machine != EM_X86_64 || data == nullptr || text == nullptr) return 0;
  const std::string_view code = text->bytes;
  const auto target = [&](std::size_t end) {
    return text->address + end + static_cast<std::uint64_t>(int_at(code, end - 4));
  };
  std::map<std::uint64_t, std::size_t> votes;
  for (std::size_t at = code.find(load_into_rdi); at != std::string_view::npos; at = code.find(load_into_rdi, at + 1)) {
    const std::string_view name =
        data->bytes.substr(std::min<std::uint64_t>(target(at + load_size) - data->address, data->bytes.size()));
    if (std::ranges::none_of(names, [&](std::string_view one) { return name.starts_with(one); })) continue;
    // The byte of a call may also be part of another instruction, but then leads nowhere in the code.
    for (std::size_t call = at + load_size; call < std::min(at + longest_gap, code.size()); ++call) {
      if (code[call] != '\xe8' || target(call + call_size) - text->address >= code.size()) continue;
      ++votes[target(call + call_size)];
      break;
    }
  }
  const auto best = std::ranges::max_element(votes, {}, [](const auto& one) { return one.second; });
  return best != votes.end() && best->second >= least_votes ? best->first : 0;
}

bool gains_privileges(const ElfFile& program, uid_t user) {
  struct stat status = {};
  return stat(program.path.c_str(), &status) == 0 &&
         (((status.st_mode & S_ISUID) != 0 && status.st_uid != user) ||
          ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
          (user != 0 && getxattr(program.path.c_str(), "security.capability", nullptr, 0) > 0));
}

bool has_sanitizer(const ElfFile& program) {
  const auto is_runtime = [](std::string_view name) {
    return std::ranges::any_of(std::array{"libasan.", "libtsan.", "liblsan.", "libclang_rt."},
                               [&](const char* start) { return name.starts_with(start); });
  };
  return std::ranges::any_of(program.needed, is_runtime) || program.defines("__sanitizer_get_allocated_size");
}

std::optional<Obstacle> find_obstacle(const ElfFile& program, const ProgramTraits& traits, uid_t user) {
  const ElfFile::Section* const loader = program.section(".interp");
  if (program.header.e_machine != __ehdr_start.e_machine ||
      program.header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
      (loader != nullptr && contains(loader->bytes, "ld-musl"))) {
    return Obstacle{ErrorCode::unsupported,
                    "it is for another machine or C library, so ours cannot be preloaded. Link it with jemalloc, and "
                    "use MALLOC_CONF=prof:true,prof_final:true.",
                    true};
  }
  if (gains_privileges(program, user)) {
    return Obstacle{ErrorCode::unsupported,
                    "it is setuid or otherwise privileged, so the loader preloads nothing. Run a plain copy, as the "
                    "user it needs."};
  }
  if (has_sanitizer(program))
    return Obstacle{ErrorCode::not_serving_malloc,
                    "it was built with a sanitizer, which has its own allocator. Build it without.", true};
  const std::optional<JemallocBuild>& own = traits.own_jemalloc;
  const bool jemalloc_is_malloc = own && own->prefix.empty();
  if (jemalloc_is_malloc && !own->has_profiler) {
    return Obstacle{ErrorCode::built_without_profiling,
                    "it has its own jemalloc, which was built without profiling. Build that with --enable-prof.", true};
  }
  if (traits.is_static) {
    return Obstacle{ErrorCode::no_jemalloc,
                    "it is static, so nothing can be preloaded. Link it dynamically, or link it with jemalloc and use "
                    "MALLOC_CONF=prof:true,prof_final:true."};
  }
  // jeheap-testing's malloc passes every call on to jemalloc's.
  if (!jemalloc_is_malloc && program.defines("malloc") &&
      !contains(program.read_only_data(), leak_check_configuration)) {
    return Obstacle{
        ErrorCode::not_serving_malloc,
        "it has its own allocator, whose malloc cannot be replaced. Build it with the system's, or with jemalloc.",
        // jemalloc would otherwise supply the calls that it lacks, and be handed the other's objects.
        !program.defines("realloc") || !program.defines("calloc")};
  }
  return std::nullopt;
}

}  // namespace

std::optional<JemallocBuild> JemallocBuild::in(const ElfPtr& file) {
  const std::string_view data = file->read_only_data();
  // Programs that only call jemalloc, or have a stand-in for its mallctl, lack its messages.
  // The message's first character is tested apart, or jeheap itself would seem to have them.
  const std::size_t message = data.find("jemalloc>: Error in");
  if (message == std::string_view::npos || message == 0 || data[message - 1] != '<') return std::nullopt;
  JemallocBuild build{.prefix = {},
                      .has_profiler = holds_profiler(*file),
                      .has_hook = contains(data, "prof_backtrace"),
                      .has_fine_clock = contains(data, "prof_time_resolution"),
                      .has_fine_sizes = contains(data, "disable_large_size_classes"),
                      .is_in_program = file->is_program};
  // It reads the variable of its prefix, so that name is there even if it is stripped.
  for (const std::string_view prefix : jemalloc_prefixes) {
    if (contains(data, configuration_variable(prefix))) build.prefix = prefix;
  }
  for (const std::string_view prefix : jemalloc_prefixes) {
    if (const auto address = file->address_of(std::string(prefix) + "mallctl")) {
      build.prefix = prefix;
      build.control = *address;
      return build;
    }
  }
  // Otherwise it is stripped, or has a prefix that we do not know, as libraries give a jemalloc that is private to
  // them.
  const bool is_malloc = build.prefix.empty() && (file->defines("malloc") || file->needed.empty());
  if (!file->is_program || (build.prefix.empty() && !is_malloc)) return std::nullopt;
  build.control = find_control_by_its_callers(*file);
  return build;
}

ProgramTraits judge_program(const ElfPtr& program, const std::vector<std::filesystem::path>& libraries, uid_t user) {
  ProgramTraits traits{.obstacle = {},
                       .is_static = program->needed.empty() && !program->soname.starts_with("ld-"),
                       .own_jemalloc = JemallocBuild::in(program)};
  if (struct stat status = {}; stat(program->path.c_str(), &status) == 0) traits.inode = status.st_ino;
  for (const std::filesystem::path& path : libraries) {
    if (traits.own_jemalloc || !contains(path.filename().native(), "jemalloc")) continue;
    const ElfPtr library = ElfFile::open(path).file;
    if (const auto build = library ? JemallocBuild::in(library) : std::nullopt; build && !build->prefix.empty()) {
      traits.own_jemalloc = build;
      traits.has_namesake = library->soname == "libjemalloc.so.2";
    }
  }
  traits.obstacle = find_obstacle(*program, traits, user);
  return traits;
}

}  // namespace jeheap::detail
