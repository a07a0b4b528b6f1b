#pragma once

#include <functional>
#include <jeheap/jeheap.hpp>
#include <optional>

#include "support/process.hpp"

namespace test {

constexpr double mib = 1 << 20;

#ifdef __x86_64__
constexpr bool is_x86_64 = true;
#else
constexpr bool is_x86_64 = false;
#endif

fs::path source_file(const fs::path& relative);
fs::path built_file(const fs::path& relative);
inline std::string data_file(const fs::path& name) { return source_file("tests/data" / name); }
inline std::string program_source(const fs::path& name) { return source_file("tests/programs" / name); }

/// The shared jemallocs to run live tests against: the system's, which unwinds with libgcc, and the reference build.
const Words& allocators();

/// A jemalloc that is `prefixed` with `je_`, `plain`, without profiling, or of version `5.2.1` or `5.3.1`. Empty if it
/// has not been built.
std::string jemalloc_variant(const std::string& name);
constexpr std::string_view needs_other_versions =
    "it needs jemalloc 5.2.1 and 5.3.1, which tools/dev builds from JEHEAP_SOURCES";

/// `allocators()`, and the other versions.
Words every_jemalloc();

/// Runs a program with jemalloc preloaded, unless `allocator` is empty, and returns the dump that it leaves at exit.
std::string take_dump(const TempDir& directory, const Words& command, const std::string& allocator,
                      const std::string& options = "lg_prof_sample:0");

/// Records that the running test, or a part of it, cannot be done here. tools/dev counts such a test as skipped.
void skip(std::string_view reason);

/// Ends the test as skipped unless the condition holds.
#define SKIP_UNLESS(condition, reason)           \
  do {                                           \
    if (!(condition)) return test::skip(reason); \
  } while (false)

/// A file that tools/dev fetches from conda-forge; empty if it is not there.
std::string conda_file(const fs::path& relative);
constexpr std::string_view needs_conda = "it needs a package that tools/dev fetches from conda-forge, with micromamba";

/// Whether `unshare -rm` works here.
bool has_namespaces();
constexpr std::string_view needs_namespaces = "this machine allows no user namespaces";

Outcome jeheap_tool(const Words& arguments, const Launch& launch = {});
/// jeprof's total, from the figure that it prints to the byte.
double jeprof_total(const Words& arguments);

/// The row of that name. Throws, listing the rows, if there is none.
template <typename Rows>
auto row_named(const Rows& rows, std::string_view name) {
  std::string names;
  for (const auto& row : rows) {
    if (row.name == name) return row;
    names += "\n  " + row.name;
  }
  throw std::runtime_error("no row is named " + std::string(name) + names);
}

inline double self_of(const jeheap::Profile& profile, std::string_view name, const jeheap::Query& query = {}) {
  return row_named(jeheap::top(profile, query), name).self.value;
}

jeheap::ModuleInfo module_named(const jeheap::Profile& profile, std::string_view part);

/// The `Error` that the call throws. Throws something else if there is none.
jeheap::Error error_of(const std::function<void()>& call);

}  // namespace test
