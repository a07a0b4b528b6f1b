#include <algorithm>
#include <cmath>

#include "analysis/rollup.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_path = 32;

struct Branch {
  StackId stack;
  double weight;
  std::vector<RowId> callers;
};

// The key with the most weight. Ties go to the one met first, so that the answer does not depend on hashing.
template <typename Key>
std::pair<std::uint64_t, double> heaviest(const std::vector<Branch>& branches, Key key) {
  NumberMap<double> weights;
  for (const Branch& branch : branches) weights[key(branch)] += branch.weight;
  std::pair<std::uint64_t, double> best = {0, 0};
  for (const Branch& branch : branches) {
    if (const double weight = weights[key(branch)]; weight > best.second) best = {key(branch), weight};
  }
  return best;
}

CallPath follow(View& view, std::vector<Branch> branches, double self) {
  const Query& query = view.query();
  const bool row_is_frame = query.by == GroupBy::function || query.by == GroupBy::line || query.by == GroupBy::address;
  NumberMap<std::uint64_t> lines;
  std::vector<SiteId> frames;
  for (Branch& branch : branches) {
    branch.weight /= self;
    view.frames(branch.stack, frames);
    if (const Frame* frame = frames.empty() ? nullptr : view.sites()[frames[0]].frame) {
      lines[index_of(branch.stack)] = pair_key(frame->file, frame->line);
    }
    for (std::size_t i = row_is_frame ? 1 : 0; i < frames.size() && branch.callers.size() < longest_path; ++i) {
      if (query.keep_std || !view.sites()[frames[i]].standard) branch.callers.push_back(view.function_row(frames[i]));
    }
  }

  CallPath path;
  const std::uint64_t line =
      heaviest(branches, [&](const Branch& branch) { return lines[index_of(branch.stack)]; }).first;
  path.file = view.data().text(static_cast<StringId>(line >> 32U));
  path.line = static_cast<std::uint32_t>(line);
  for (std::size_t depth = 0;; ++depth) {
    const auto caller = [depth](const Branch& branch) {
      return depth < branch.callers.size() ? index_of(branch.callers[depth]) : 0;
    };
    const auto best = heaviest(branches, caller);
    if (best.first == 0) return path;
    path.callers.emplace_back(view.name(static_cast<RowId>(best.first)));
    path.shares.push_back(std::min(best.second, 1.0));
    std::erase_if(branches, [&](const Branch& branch) { return caller(branch) != best.first; });
  }
}

}  // namespace

std::vector<CallPath> heaviest_paths(View& view, const Rollup& rollup, const std::vector<RowId>& rows) {
  const ProfileData& data = view.data();
  NumberMap<std::vector<Branch>> branches;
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
