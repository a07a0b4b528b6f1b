#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "analysis/rollup.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_path = 32;
// These keep a row's branches to a few lines that a reader can tell apart.
constexpr std::size_t deepest_fork = 6;
constexpr std::size_t most_branches = 4;
constexpr double least_branch_share = 0.1;

/// Sums by key. They are kept in the order met, so that no answer depends on hashing.
struct KeyWeights {
  void add(std::uint64_t key, double weight) {
    const auto [place, is_new] = places.try_emplace(key, in_order.size());
    if (is_new) in_order.emplace_back(key, 0);
    in_order[place->second].second += weight;
  }

  /// Both are 0 if no sum is above that.
  [[nodiscard]] std::pair<std::uint64_t, double> heaviest() const {
    std::pair<std::uint64_t, double> best = {0, 0};
    for (const auto& one : in_order) best = one.second > best.second ? one : best;
    return best;
  }

  NumberMap<std::size_t> places;
  std::vector<std::pair<std::uint64_t, double>> in_order;
};

/// The stacks of one row, which thin out as a path is followed from callee to caller.
class RowStacks {
 public:
  RowStacks(View& view, const Rollup& rollup, std::span<const SampleId> samples, double self)
      : view_(&view), rollup_(&rollup) {
    stacks_.reserve(samples.size());
    for (const SampleId id : samples)
      stacks_.push_back({view.data().amount(id, view.query().metric).net() / self, view.data().samples[id].stack});
    load_callers(0);
  }

  /// The weight of each of their callers at that depth, in the order met. 0 stands for none.
  KeyWeights callers_at(std::size_t depth) {
    if (depth >= loaded_from_ + window) load_callers(depth);
    KeyWeights weights;
    for (const Stack& stack : stacks_) weights.add(index_of(stack.callers[depth - loaded_from_]), stack.weight);
    return weights;
  }

  /// Those with that caller, at the depth that was asked for last.
  [[nodiscard]] RowStacks through(std::uint64_t caller, std::size_t depth) const {
    RowStacks chosen(view_, rollup_, loaded_from_);
    std::ranges::copy_if(stacks_, std::back_inserter(chosen.stacks_),
                         [&](const Stack& stack) { return index_of(stack.callers[depth - loaded_from_]) == caller; });
    return chosen;
  }

 private:
  // Most stacks are left behind within a few callers, so the outer ones are looked up only when they are reached.
  static constexpr std::size_t window = 3;

  struct Stack {
    double weight;
    StackId id;
    std::array<RowId, window> callers = {};
  };

  RowStacks(View* view, const Rollup* rollup, std::size_t loaded_from)
      : view_(view), rollup_(rollup), loaded_from_(loaded_from) {}

  /// It may say fewer than there are.
  [[nodiscard]] std::size_t frames_in_common(StackId earlier, StackId later) const {
    const bool is_known = index_of(earlier) + 1 == index_of(later) && rollup_->shared_frames.size() != 0;
    return is_known ? rollup_->shared_frames[later] : 0;
  }

  void load_callers(std::size_t from) {
    const Query& query = view_->query();
    const bool row_is_frame =
        query.by == GroupBy::function || query.by == GroupBy::line || query.by == GroupBy::address;
    std::vector<SiteId> frames;
    std::size_t frames_needed = SIZE_MAX;  // By the last stack whose frames were looked up, to fill its window.
    for (const Stack* last = nullptr; Stack & stack : stacks_) {
      const Stack* const before = std::exchange(last, &stack);
      if (before != nullptr && frames_in_common(before->id, stack.id) >= frames_needed) {
        stack.callers = before->callers;
        continue;
      }
      view_->frames(stack.id, frames);
      stack.callers = {};
      frames_needed = SIZE_MAX;
      for (std::size_t i = row_is_frame ? 1 : 0, depth = 0; i < frames.size() && depth < from + window; ++i) {
        if (!query.keep_std && view_->sites()[frames[i]].standard) continue;
        if (depth >= from) stack.callers[depth - from] = view_->function_row(frames[i]);
        if (++depth == from + window) frames_needed = i + 1;
      }
    }
    loaded_from_ = from;
  }

  View* view_;
  const Rollup* rollup_;
  std::vector<Stack> stacks_;
  std::size_t loaded_from_ = 0;
};

// Adds the heaviest caller at each depth, from that one on, while it holds `least` of the row.
void descend(const View& view, RowStacks branches, std::size_t depth, double least, CallPath& path) {
  for (; depth < longest_path; ++depth) {
    const auto [caller, weight] = branches.callers_at(depth).heaviest();
    if (caller == 0 || weight < least) return;
    path.callers.emplace_back(view.name(static_cast<RowId>(caller)));
    path.shares.push_back(std::min(weight, 1.0));
    branches = branches.through(caller, depth);
  }
}

// The main callers at the first place where the row's paths part, or none if they do not part near it.
std::vector<CallerBranch> main_branches(const View& view, RowStacks& all) {
  CallPath trunk;
  std::optional<RowStacks> along_trunk;
  for (std::size_t depth = 0; depth < deepest_fork; ++depth) {
    RowStacks& branches = along_trunk ? *along_trunk : all;
    auto weights = branches.callers_at(depth).in_order;
    std::erase_if(weights, [](const auto& one) { return one.first == 0 || one.second < least_branch_share; });
    if (weights.empty()) break;
    if (weights.size() == 1) {
      trunk.callers.emplace_back(view.name(static_cast<RowId>(weights[0].first)));
      along_trunk = branches.through(weights[0].first, depth);
      continue;
    }
    std::vector<CallerBranch> found;
    for (const auto& [caller, weight] : weights) {
      CallPath path = trunk;
      descend(view, branches.through(caller, depth), depth, (1 - least_branch_share) * weight, path);
      found.push_back({std::move(path.callers), std::min(weight, 1.0)});
    }
    std::ranges::stable_sort(found, std::greater(), &CallerBranch::share);
    found.resize(std::min(found.size(), most_branches));
    return found;
  }
  return {};
}

// Sets the source line at which most of the samples are charged.
void find_line(const View& view, const Rollup& rollup, std::span<const SampleId> samples, double self, CallPath& path) {
  const ProfileData& data = view.data();
  KeyWeights lines;
  for (const SampleId id : samples) {
    const SiteId site = rollup.charged[data.samples[id].stack];
    const Frame* const frame = site == Rollup::no_frames ? nullptr : view.sites()[site].frame;
    lines.add(frame != nullptr ? pair_key(frame->file, frame->line) : 0,
              data.amount(id, view.query().metric).net() / self);
  }
  const std::uint64_t line = lines.heaviest().first;
  path.file = data.text(static_cast<StringId>(line >> 32U));
  path.line = static_cast<std::uint32_t>(line);
}

}  // namespace

std::vector<CallPath> heaviest_paths(View& view, const Rollup& rollup, const std::vector<RowId>& rows,
                                     std::size_t with_callers) {
  const ProfileData& data = view.data();
  NumberMap<std::vector<SampleId>> samples;
  for (const RowId row : rows) samples[index_of(row)] = {};
  for (const SampleId id : data.samples.ids()) {
    const auto found = samples.find(index_of(rollup.row_of(view, data.samples[id])));
    if (found != samples.end()) found.value().push_back(id);
  }

  std::vector<CallPath> paths;
  for (const RowId row : rows) {
    const double self = rollup.rows[row].self.net();
    CallPath& path = paths.emplace_back();
    if (self == 0) continue;
    find_line(view, rollup, samples[index_of(row)], self, path);
    if (paths.size() > with_callers) continue;
    RowStacks stacks(view, rollup, samples[index_of(row)], self);
    path.branches = main_branches(view, stacks);
    descend(view, std::move(stacks), 0, 0, path);
  }
  return paths;
}

}  // namespace jeheap::detail
