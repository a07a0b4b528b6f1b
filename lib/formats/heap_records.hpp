#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/address_index.hpp"
#include "formats/completeness.hpp"
#include "formats/dump_notes.hpp"
#include "model/profile_builder.hpp"

// The pieces of a dump's lines, and how they become samples.
namespace jeheap::detail {

struct Counts {
  RawPair live;
  RawPair allocated;
};

enum class Scan : std::uint8_t { ok, malformed, overflow };

/// Reads `objects: bytes [objects: bytes]` from the front of `text`.
Scan scan_counts(std::string_view& text, Counts& counts);

/// Collects one stack at a time, and adds its samples to the profile.
class StackRecorder {
 public:
  explicit StackRecorder(ProfileBuilder& builder) : builder_(builder) {}

  /// An interval of 0 means that the counts are not samples.
  void set_interval(double interval) { interval_ = interval; }
  /// Appends blank-separated hexadecimal addresses to the current stack. The text must last until the next call, or
  /// `forget_text`.
  Scan add_addresses(std::string_view text);
  void forget_text() { last_line_ = {}; }
  /// Sets the current stack, for a source that has no text.
  void set_addresses(std::span<const std::uint64_t> addresses) {
    addresses_.assign(addresses.begin(), addresses.end());
  }
  void add_thread(LabelSetId thread, const Counts& counts) { threads_.push_back({thread, counts}); }
  /// Records the current stack with these totals, and starts another.
  void finish(const Counts& total);
  /// Gives the samples the labels and the ages that the notes have for them. Call it last, while locations are still
  /// bare addresses.
  void apply(const DumpNotes& notes);

 private:
  struct ThreadCounts {
    LabelSetId thread;
    Counts counts;
  };

  std::size_t take_shared_frames(std::string_view text);
  [[nodiscard]] Usage unsampled(RawPair pair) const;
  void record(Metric space, RawPair Counts::* pair, const Counts& total, std::size_t first_sample);
  void add_usage(Metric space, std::size_t sample, const Usage& usage);

  ProfileBuilder& builder_;
  double interval_ = 0;
  AddressIndex index_;
  std::vector<LocationId> locations_;     ///< The frames taken over from the last stack; then, until the next, all.
  std::vector<std::uint64_t> addresses_;  ///< The current stack's other frames.
  std::vector<std::size_t> ends_;         ///< Where each of its frames ends in its line.
  std::vector<std::size_t> last_ends_;
  std::string_view last_line_;  ///< Empty if the last stack took several lines.
  std::vector<ThreadCounts> threads_;
  std::vector<Usage> shares_;
  Table<StackId, std::uint32_t> label_sets_;  ///< It ends with the last stack that has labels.
};

}  // namespace jeheap::detail
