#pragma once

#include <string>
#include <vector>

#include "analysis/call_graph.hpp"
#include "formats/memory_map.hpp"
#include "jeprof/outputs.hpp"

namespace jeheap::jeprof {

/// The stacks that jeprof's options keep, and jeprof's words for their frames. Both arguments must outlive it.
class Selection {
 public:
  struct Stack {
    std::vector<detail::LocationId> locations;  ///< Empty if the dump has no frames for it.
    detail::Amount amount;
  };
  struct Label {
    std::string name;
    std::string full_name;
    std::string place;  ///< `file:line`
  };

  Selection(const Profile& profile, const Options& options);

  [[nodiscard]] const detail::ProfileData& data() const { return data_; }
  [[nodiscard]] const std::vector<Stack>& stacks() const { return stacks_; }
  /// Before the filters, as jeprof prints it.
  [[nodiscard]] double total() const { return total_; }
  /// Innermost first; never empty.
  [[nodiscard]] const std::vector<Label>& labels(detail::LocationId location) const { return labels_[location]; }
  [[nodiscard]] std::string address(detail::LocationId location) const;

  /// The stacks as rows at the options' granularity.
  detail::Paths paths();
  [[nodiscard]] std::string_view name(detail::RowId row) const { return names_[row]; }
  [[nodiscard]] std::size_t row_count() const { return names_.size(); }

  /// In jeprof's unit, rounded as it rounds.
  [[nodiscard]] std::string figure(double value) const;
  [[nodiscard]] std::string_view unit() const;

 private:
  void label_locations();
  void add_stack(std::span<const detail::LocationId> locations, const detail::Amount& amount);
  [[nodiscard]] std::string row_name(detail::LocationId location, const Label& label) const;

  struct Verdicts {
    bool focus = false;
    bool ignore = false;
    bool dropped = false;
  };

  const detail::ProfileData& data_;
  const Options& options_;
  detail::AddressSpace space_;
  detail::Table<detail::LocationId, std::vector<Label>> labels_;
  detail::Table<detail::LocationId, Verdicts> verdicts_;
  std::vector<Stack> stacks_;
  double total_ = 0;
  detail::TextSet<detail::RowId> names_;
};

std::string percent(double part, double whole);

}  // namespace jeheap::jeprof
