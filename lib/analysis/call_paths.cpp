#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "analysis/rollup.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_path = 32;
// These keep a row's branches to a few lines that a reader can tell apart.
constexpr std::size_t deepest_fork = 6;
constexpr std::size_t most_branches = 4;
constexpr double least_branch_share = 0.1;

struct WeightedStack {
  StackId stack;
  double weight;
  std::span<const RowId> callers;
};

// The key with the most weight. Ties go to the one met first, so that the answer does not depend on hashing.
template <typename Key>
std::pair<std::uint64_t, double> heaviest(const std::vector<WeightedStack>& branches, Key key) {
  NumberMap<double> weights;
  std::vector<std::uint64_t> keys;
  for (const WeightedStack& branch : branches) {
    const auto [entry, added] = weights.try_emplace(key(branch), 0);
    entry.value() += branch.weight;
    if (added) keys.push_back(entry->first);
  }
  std::pair<std::uint64_t, double> best = {0, 0};
  for (const std::uint64_t one : keys) {
    if (const double weight = weights[one]; weight > best.second) best = {one, weight};
  }
  return best;
}

std::uint64_t caller_at(const WeightedStack& branch, std::size_t depth) {
  return depth < branch.callers.size() ? index_of(branch.callers[depth]) : 0;
}

// Adds the heaviest caller at each depth, from that one on, while it holds `least` of the row.
void descend(const View& view, std::vector<WeightedStack> branches, std::size_t depth, double least, CallPath& path) {
  for (;; ++depth) {
    const auto [caller, weight] =
        heaviest(branches, [&](const WeightedStack& branch) { return caller_at(branch, depth); });
    if (caller == 0 || weight < least) return;
    path.callers.emplace_back(view.name(static_cast<RowId>(caller)));
    path.shares.push_back(std::min(weight, 1.0));
    std::erase_if(branches,
                  [&, chosen = caller](const WeightedStack& branch) { return caller_at(branch, depth) != chosen; });
  }
}

// The main callers at the first place where the row's paths part, or none if they do not part near it.
std::vector<CallerBranch> main_branches(const View& view, std::vector<WeightedStack> branches) {
  CallPath trunk;
  for (std::size_t depth = 0; depth < deepest_fork; ++depth) {
    std::map<std::uint64_t, double> weights;
    for (const WeightedStack& branch : branches) weights[caller_at(branch, depth)] += branch.weight;
    std::erase_if(weights, [](const auto& one) { return one.first == 0 || one.second < least_branch_share; });
    if (weights.empty()) break;
    if (weights.size() == 1) {
      const std::uint64_t only = weights.begin()->first;
      trunk.callers.emplace_back(view.name(static_cast<RowId>(only)));
      std::erase_if(branches, [&](const WeightedStack& branch) { return caller_at(branch, depth) != only; });
      continue;
    }
    std::vector<CallerBranch> found;
    for (const auto& [caller, weight] : weights) {
      std::vector<WeightedStack> own;
      std::ranges::copy_if(branches, std::back_inserter(own), [&, chosen = caller](const WeightedStack& branch) {
        return caller_at(branch, depth) == chosen;
      });
      CallPath path = trunk;
      descend(view, std::move(own), depth, (1 - least_branch_share) * weight, path);
      found.push_back({std::move(path.callers), std::min(weight, 1.0)});
    }
    std::ranges::stable_sort(found, std::greater(), &CallerBranch::share);
    found.resize(std::min(found.size(), most_branches));
    return found;
  }
  return {};
}

CallPath follow(View& view, std::vector<WeightedStack> branches, double self) {
  const Query& query = view.query();
  const bool row_is_frame = query.by == GroupBy::function || query.by == GroupBy::line || query.by == GroupBy::address;
  NumberMap<std::uint64_t> lines;
  std::vector<SiteId> frames;
  // It never grows beyond this, so the branches can point into it.
  std::vector<RowId> callers;
  callers.reserve(branches.size() * longest_path);
  for (WeightedStack& branch : branches) {
    const std::size_t first = callers.size();
    branch.weight /= self;
    view.frames(branch.stack, frames);
    if (const Frame* frame = frames.empty() ? nullptr : view.sites()[frames[0]].frame) {
      lines[index_of(branch.stack)] = pair_key(frame->file, frame->line);
    }
    for (std::size_t i = row_is_frame ? 1 : 0; i < frames.size() && callers.size() - first < longest_path; ++i) {
      if (query.keep_std || !view.sites()[frames[i]].standard) callers.push_back(view.function_row(frames[i]));
    }
    branch.callers = std::span(callers).subspan(first);
  }

  CallPath path;
  const std::uint64_t line =
      heaviest(branches, [&](const WeightedStack& branch) { return lines[index_of(branch.stack)]; }).first;
  path.file = view.data().text(static_cast<StringId>(line >> 32U));
  path.line = static_cast<std::uint32_t>(line);
  path.branches = main_branches(view, branches);
  descend(view, std::move(branches), 0, 0, path);
  return path;
}

}  // namespace

std::vector<CallPath> heaviest_paths(View& view, const Rollup& rollup, const std::vector<RowId>& rows) {
  const ProfileData& data = view.data();
  NumberMap<std::vector<WeightedStack>> branches;
  for (const RowId row : rows) branches[index_of(row)] = {};
  for (const SampleId id : data.samples.ids()) {
    const Sample& sample = data.samples[id];
    const auto found = branches.find(index_of(rollup.row_of(view, sample)));
    if (found != branches.end())
      found.value().push_back({sample.stack, data.amount(id, view.query().metric).net(), {}});
  }

  std::vector<CallPath> paths;
  for (const RowId row : rows) {
    const double self = rollup.rows[row].self.net();
    paths.push_back(self == 0 ? CallPath{} : follow(view, std::move(branches[index_of(row)]), self));
  }
  return paths;
}

}  // namespace jeheap::detail
