#include "analysis/flame_tree.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <queue>
#include <utility>

namespace jeheap::detail {
namespace {

/// Sums of these tell sets of paths apart, whatever the order of adding.
std::uint64_t fingerprint_of(PathId path) {
  return std::hash<std::string_view>{}(as_bytes(std::span<const PathId>(&path, 1)));
}

struct Branch {
  std::size_t parent = 0;
  RowId row = {};
  ChangeJudge::Part part = {};
  std::uint64_t fingerprint = 0;  ///< Of its paths.
  Amount ending = {};
};

/// Grows a tree from its heaviest tip, so that the light branches of a large profile are never built.
class TreeGrower {
 public:
  /// The room has the members, and after them a copy to sort from. Its huge pages spare most page faults.
  static Pages make_room(const Paths& paths) {
    Pages room = Pages::zeroed(2 * paths.rows.size() * sizeof(Member));
    if (room.data() == nullptr) throw std::bad_alloc();
    return room;
  }

  TreeGrower(const Paths& paths, std::size_t row_count, bool bottom_up, const Pages& room)
      : paths_(paths),
        bottom_up_(bottom_up),
        members_(reinterpret_cast<Member*>(room.data()), paths.rows.size() - 1),
        tallies_(row_count),
        owners_(paths.rows.size()) {
    for (std::size_t next = 1; Member & member : members_) {
      const auto id = static_cast<PathId>(next++);
      member = {id, static_cast<float>(weight_of(paths.amounts[id]))};
    }
    tips_.push({.end = members_.size()});
  }

  /// The branches have no figures yet.
  std::vector<Branch> grow(std::size_t most) {
    while (!tips_.empty() && branches_.size() < most) {
      const Tip tip = tips_.top();
      tips_.pop();
      branches_.push_back({tip.parent, tip.row});
      split(tip);
    }
    for (; !tips_.empty(); tips_.pop()) {
      for (const Member& member : members_of(tips_.top()))
        owners_[member.path] = {tips_.top().parent & largest_branch, false};
    }
    return std::move(branches_);
  }

  /// The last branch of the grown tree that a path runs along.
  struct Owner {
    std::uint32_t branch : 31 = 0;
    bool ends_there : 1 = false;
  };
  [[nodiscard]] Owner owner_of(PathId path) const { return owners_[path]; }

 private:
  // Looking up a path is a cache miss, so each member carries its next few rows.
  static constexpr std::size_t window = 6;
  static constexpr std::uint32_t largest_branch = INT32_MAX;

  struct Member {
    PathId path;
    float weight;  ///< It only ranks the tips.
    std::array<RowId, window> rows = {};
  };

  /// A branch that is not in the tree yet. Its paths are the members from `begin` to `end`.
  struct Tip {
    std::uint32_t parent = 0;
    RowId row = {};
    double weight = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t depth = 0;

    bool operator<(const Tip& other) const {
      return std::tuple(weight, other.depth, other.begin) < std::tuple(other.weight, depth, begin);
    }
  };

  /// Of the members that go on to one row.
  struct Tally {
    double weight = 0;
    std::size_t count = 0;
    std::size_t next_place = 0;
  };

  std::span<Member> members_of(const Tip& tip) { return members_.subspan(tip.begin, tip.end - tip.begin); }

  void load_windows(std::span<Member> members, std::size_t from) const {
    constexpr std::size_t ahead = 8;
    for (const Member* last = nullptr; Member & member : members) {
      if (static_cast<std::size_t>(&members.back() - &member) > 2 * ahead) {
        paths_.rows.prefetch_place((&member)[2 * ahead].path);
        __builtin_prefetch(paths_.rows.own((&member)[ahead].path).data());
      }
      const bool is_next = last != nullptr && index_of(last->path) + 1 == index_of(member.path);
      if (bottom_up_ && is_next && paths_.rows.shared(member.path) >= from + window)
        member.rows = last->rows;
      else
        load_window(member, from);
      last = &member;
    }
  }

  void load_window(Member& member, std::size_t from) const {
    const std::size_t length = paths_.rows.length(member.path);
    const std::span rows = std::span(member.rows = {}).first(std::min(window, length - from));
    paths_.rows.copy(member.path, bottom_up_ ? from : length - from - rows.size(), rows);
    if (!bottom_up_) std::ranges::reverse(rows);
  }

  /// Groups the tip's members by their next row, and makes a tip of each group.
  void split(const Tip& tip) {
    const std::span<Member> members = members_of(tip);
    const std::size_t slot = tip.depth % window;
    if (slot == 0) load_windows(members, tip.depth);
    std::vector<RowId> rows;
    // Neighbours mostly go on to the same row, and a sum in a register is quicker than one in the table.
    for (auto member = members.begin(); member != members.end();) {
      const RowId row = member->rows[slot];
      Tally& tally = tallies_[row];
      if (tally.count == 0) rows.push_back(row);
      const auto end = std::find_if(member, members.end(), [&](const Member& one) { return one.rows[slot] != row; });
      tally.count += static_cast<std::size_t>(end - member);
      const auto add = [](double sum, const Member& one) { return sum + one.weight; };
      const bool is_whole_tip = tip.depth > 0 && static_cast<std::size_t>(end - member) == members.size();
      tally.weight = is_whole_tip ? tip.weight : std::accumulate(member, end, tally.weight, add);
      member = end;
    }
    std::ranges::sort(rows);
    for (std::size_t place = tip.begin; const RowId row : rows) {
      tallies_[row].next_place = place;
      place += tallies_[row].count;
    }
    if (rows.size() > 1) {
      const std::span unsorted(std::to_address(members_.end()), members.size());
      std::ranges::copy(members, unsorted.begin());
      for (const Member& member : unsorted) members_[tallies_[member.rows[slot]].next_place++] = member;
    }
    const auto branch = static_cast<std::uint32_t>(branches_.size() - 1);
    for (std::size_t begin = tip.begin; const RowId row : rows) {
      const Tally tally = std::exchange(tallies_[row], {});
      const Tip child{branch, row, tally.weight, begin, begin + tally.count, tip.depth + 1};
      begin = child.end;
      if (row != RowId{})
        tips_.push(child);
      else
        for (const Member& member : members_of(child)) owners_[member.path] = {branch & largest_branch, true};
    }
  }

  const Paths& paths_;
  bool bottom_up_;
  std::span<Member> members_;
  Table<RowId, Tally> tallies_;  ///< They are all zero between splits.
  Table<PathId, Owner> owners_;
  std::priority_queue<Tip> tips_;
  std::vector<Branch> branches_;
};

std::vector<Verdict> verdicts_of(const std::vector<Branch>& branches, const Paths& paths, const ChangeJudge& judge) {
  NumberMap<std::uint64_t> row_fingerprints;
  paths.rows.for_each(
      [&](PathId id, std::span<const RowId> rows) { row_fingerprints[index_of(rows[0])] += fingerprint_of(id); });
  NumberMap<Verdict> settled = {{branches[0].fingerprint, judge.total.verdict}};
  for (const auto& [row, comparison] : judge.rows) settled[row_fingerprints[index_of(row)]] = comparison.verdict;

  std::vector<ChangeJudge::Part> family(branches.size());
  std::ranges::transform(branches, family.begin(), &Branch::part);
  std::vector<Verdict> verdicts;
  for (const Comparison& judged : judge.judge(family)) {
    const auto known = settled.find(branches[verdicts.size()].fingerprint);
    verdicts.push_back(known != settled.end() ? known->second : judged.verdict);
  }
  verdicts[0] = judge.total.verdict;
  return verdicts;
}

}  // namespace

FlameTrees::FlameTrees(View& view, const Paths& paths)
    : view_(view), paths_(paths), room_(TreeGrower::make_room(paths)) {
  if (!view.data().is_diff()) return;
  if (const auto metric = judge_.emplace(view).bytes_metric) bytes_ = amounts_by_stack(view, *metric);
}

std::vector<FlameNode> FlameTrees::build(bool bottom_up, std::size_t most_nodes) const {
  TreeGrower grower(paths_, view_.row_count(), bottom_up, room_);
  std::vector<Branch> branches = grower.grow(judge_ ? largest : most_nodes);
  for (const PathId path : paths_.rows.ids()) {
    if (path == PathId{}) continue;
    const auto [owner, ends_there] = grower.owner_of(path);
    Branch& branch = branches[owner];
    branch.part.amount += paths_.amounts[path];
    if (ends_there) branch.ending += paths_.amounts[path];
    if (bytes_.size() != 0) branch.part.bytes += bytes_[paths_.stacks[path]];
    if (judge_) branch.fingerprint += fingerprint_of(path);
  }
  for (auto child = branches.rbegin(); child + 1 != branches.rend(); ++child) {
    Branch& parent = branches[child->parent];
    parent.part.amount += child->part.amount;
    parent.part.bytes += child->part.bytes;
    parent.fingerprint += child->fingerprint;
  }
  const std::vector<Verdict> verdicts =
      judge_ ? verdicts_of(branches, paths_, *judge_) : std::vector(branches.size(), Verdict::noise);
  const Estimator estimator(view_.data(), view_.query().metric);
  std::vector<FlameNode> nodes;
  for (const Branch& branch : std::span(branches).first(std::min(branches.size(), most_nodes))) {
    nodes.push_back({branch.parent, branch.row, weight_of(branch.part.amount), weight_of(branch.ending),
                     estimator.net(branch.part.amount), verdicts[nodes.size()]});
  }
  return nodes;
}

}  // namespace jeheap::detail
