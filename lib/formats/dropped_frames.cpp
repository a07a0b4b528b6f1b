#include "formats/dropped_frames.hpp"

#include <algorithm>
#include <regex>

namespace jeheap::detail {
namespace {

// The file chooses both the pattern and the names. The matcher recurses, and pprof's own pattern is under 1 KiB.
constexpr std::size_t longest_pattern = 4096;
constexpr std::size_t longest_matched_name = 512;

std::regex compile(std::string_view pattern) {
#ifdef __GLIBCXX__
  return {pattern.begin(), pattern.end(), std::regex::nosubs | std::regex_constants::__polynomial};
#else
  return {pattern.begin(), pattern.end(), std::regex::nosubs};
#endif
}

Table<FunctionId, bool> find_dropped(const ProfileData& data, std::string_view drop, std::string_view keep) {
  const std::regex dropped = compile(drop);
  const std::regex kept = compile(keep);
  Table<FunctionId, bool> result(data.functions.size());
  for (const FunctionId id : data.functions.ids()) {
    const std::string_view name = data.text(data.functions[id].name).substr(0, longest_matched_name);
    result[id] =
        std::regex_match(name.begin(), name.end(), dropped) && !std::regex_match(name.begin(), name.end(), kept);
  }
  return result;
}

}  // namespace

bool drop_frames(ProfileBuilder& builder, std::string_view drop, std::string_view keep) try {
  ProfileData& data = builder.data;
  if (drop.size() + keep.size() > longest_pattern) return false;
  const Table<FunctionId, bool> dropped = find_dropped(data, drop, keep);
  const auto is_dropped = [&](const Frame& frame) { return dropped[frame.function]; };
  const auto has_dropped = [&](LocationId id) {
    return std::ranges::any_of(data.chains[data.locations[id].chain], is_dropped);
  };
  for (Sample& sample : data.samples) {
    // A program's outermost frames may match too, as Go's runtime does, and nothing would be left.
    const std::span<const LocationId> whole = data.stacks[sample.stack];
    const auto cut =
        std::find_if(std::find_if_not(whole.rbegin(), whole.rend(), has_dropped), whole.rend(), has_dropped);
    if (cut == whole.rend()) continue;
    std::vector<LocationId> stack(cut.base(), whole.end());
    // The function may have been inlined into one that stays.
    Location last = data.locations[*cut];
    const std::span<const Frame> chain = data.chains[last.chain];
    const std::vector<Frame> outer(std::find_if(chain.rbegin(), chain.rend(), is_dropped).base(), chain.end());
    last.chain = builder.chain(outer);
    if (!outer.empty()) stack.insert(stack.begin(), builder.location(last));
    sample.stack = builder.stack(stack);
  }
  return std::ranges::count(data.locations, ChainId{}, &Location::chain) == 0;
} catch (const std::regex_error&) {
  return false;
}

}  // namespace jeheap::detail
