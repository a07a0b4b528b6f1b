#include "symbolize/perf_map.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>

#include "base/fail.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "model/frames/script_names.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_map = std::size_t{1} << 30U;
constexpr std::uint64_t largest_function = std::uint64_t{1} << 26U;

bool is_generated(const Location& location) { return location.module == ModuleId{} && location.chain == ChainId{}; }

// A runtime may free code and reuse its addresses, and neither the map nor the dump says when.
struct Candidates {
  ScriptFunction first;
  std::string second;
  bool more = false;

  void add(const ScriptFunction& function) {
    if (first.name.empty()) first = function;
    if (function.name == first.name || function.name == second) return;
    more = !second.empty();
    if (!more) second = function.name;
  }

  [[nodiscard]] Frame frame(ProfileBuilder& builder) const {
    if (second.empty()) return {builder.function(first.name, first.full_name, {}), builder.string(first.file), 0};
    const std::string either = fmt::format("{} or {}{}", first.name, second, more ? " or others" : "");
    return {builder.function(either, either, {}), {}, 0};
  }
};

void apply_file(const Descriptor& file, const fs::path& path, ProfileBuilder& builder) {
  apply_perf_map(read_all(file.get(), path.native(), largest_map).view(), path.native(), builder);
}

void apply_by_pid(std::uint64_t pid, ProfileBuilder& builder) {
  const Metadata& dump = builder.data.metadata;
  std::vector<fs::path> places;
  struct stat status = {};
  if (::stat(dump.source.c_str(), &status) == 0)
    places.push_back(perf_map_path(pid, fs::path(dump.source).parent_path()));
  if (const std::optional<ProcessView>& view = builder.data.view) {
    places = {perf_map_path(view->own_pid, view->root + "/tmp")};
    status.st_uid = view->user;
  } else if (utsname system = {}; dump.host.empty() || (uname(&system) == 0 && dump.host == system.nodename))
    places.push_back(perf_map_path(pid));
  for (const fs::path& path : places) {
    const FoundMap found = open_trusted_map(path, status.st_uid);
    if (found.file) return apply_file(found.file, path, builder);
    if (found.refusal.empty()) continue;
    builder.data.warnings.add("perf_map_untrusted", {{"file", path.native()}, {"cause", found.refusal}});
  }
}

}  // namespace

void apply_perf_map(std::string_view text, std::string_view name, ProfileBuilder& builder) {
  std::map<std::uint64_t, Candidates> calls;
  for (const Location& location : builder.data.locations) {
    if (is_generated(location)) calls[location.offset - 1];
  }
  std::size_t entries = 0;
  std::size_t others = 0;
  consume(text, "\xef\xbb\xbf");
  while (!text.empty()) {
    std::string_view line = trim(take_until(text, '\n'));
    if (line.empty()) continue;
    const auto start = to_number(take_word(line), 16);
    const auto size = to_number(take_word(line), 16);
    if (!start || !size || *size > largest_function || line.empty()) {
      ++others;
      continue;
    }
    ++entries;
    auto call = calls.lower_bound(*start);
    if (call == calls.end() || call->first - *start >= *size) continue;
    const ScriptFunction function = read_script_name(trim(line));
    for (; call != calls.end() && call->first - *start < *size; ++call) call->second.add(function);
  }
  if (others > 0) {
    builder.data.warnings.add(
        "perf_map_damaged",
        {{"file", name}, {"cause", entries == 0 ? "this is not a perf map" : "skipped " + plural(others, "line")}});
  }
  for (Location& location : builder.data.locations) {
    if (!is_generated(location)) continue;
    const Candidates& found = calls[location.offset - 1];
    if (!found.first.name.empty()) location.chain = builder.chain(std::array{found.frame(builder)});
  }
}

void name_generated_code(const std::vector<fs::path>& given, ProfileBuilder& builder) {
  if (std::ranges::none_of(builder.data.locations, is_generated)) return;
  for (const fs::path& path : given) apply_file(open_input(path), path, builder);
  if (const auto pid = builder.data.metadata.pid; pid && given.empty()) apply_by_pid(*pid, builder);
}

}  // namespace jeheap::detail
