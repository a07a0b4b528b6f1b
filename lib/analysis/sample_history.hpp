#pragma once

#include <array>
#include <functional>
#include <vector>

#include "analysis/call_graph.hpp"
#include "analysis/label_choices.hpp"

namespace jeheap::detail {

/// The samples of many dumps, with functions for frames. The dumps of a service repeat each other's stacks and values,
/// so each is stored once, and a sample takes eight bytes.
class SampleHistory {
 public:
  enum class OriginId : std::uint32_t {};
  enum class ValuesId : std::uint32_t {};

  struct PathFrame {
    StringId name;
    /// It is the standard library's, between other frames. It has a cumulative value, but graphs leave it out.
    std::uint32_t is_skipped;
  };
  struct LabelPair {
    StringId key;
    StringId value;
  };
  /// All that is known of a sample but its values.
  struct Origin {
    PathId path;
    StringId source;  ///< The file and the line of the frame that is charged.
    RowId row;        ///< What a series charges it to.
    LabelSetId labels;
  };
  /// By metric.
  using Values = std::array<Measure, all_metrics.size()>;
  struct Entry {
    OriginId origin;
    ValuesId values;
  };
  struct Dump {
    std::vector<Entry> entries;  ///< In order of origin, which is distinct.
    Side sampling;               ///< Without its columns.
  };
  /// Gives the row of a series for a function's name and its module.
  using RowOf = std::function<RowId(std::string_view, ModuleId)>;

  /// Adds a dump that counts as zero.
  void add_empty(const ProfileData& data);
  /// Adds what the view keeps of a dump. The view must group by function.
  void add(View& view, const RowOf& row_of);

  [[nodiscard]] Values values(ValuesId id) const;
  [[nodiscard]] bool has_label(LabelSetId set, const LabelChoice& label) const;

  std::vector<Dump> dumps;  ///< As they were added.
  Table<OriginId, Origin> origins;
  Sequences<PathId, PathFrame> paths;  ///< Innermost first.
  Sequences<LabelSetId, LabelPair> label_sets;
  TextSet<StringId> texts;
  LabelChoices choices;
  std::array<bool, all_metrics.size()> lacking = {};  ///< The metrics that some dump does not have.

 private:
  /// Rows are told apart by their bytes, which rules out floating point.
  using ValueBits = std::array<std::uint64_t, sizeof(Values) / sizeof(std::uint64_t)>;

  Table<StackId, Origin> origins_of_stacks(View& view, const RowOf& row_of);
  LabelSetId copy_labels(const ProfileData& data, LabelSetId set);

  Table<ValuesId, ValueBits> values_;
  Interner<OriginId> origin_ids_;
  Interner<PathId> path_ids_;
  Interner<LabelSetId> label_set_ids_;
  Interner<ValuesId> value_ids_;
};

}  // namespace jeheap::detail
