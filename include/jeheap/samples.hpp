#pragma once

#include <cstdint>
#include <jeheap/profile.hpp>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::detail {
struct SampleTables;
}  // namespace jeheap::detail

// Walks a profile, or builds one from other data. The texts that these views give stay valid while the profile, or any
// sample or frame of it, lives.
namespace jeheap {
inline namespace v1 {

/// One function in a stack. An inlined function has a frame of its own.
class JEHEAP_API Frame {
 public:
  /// With its scope, but no arguments, as reports show it. It is empty if the frame has no name.
  [[nodiscard]] std::string_view function() const;
  /// With its template and call arguments.
  [[nodiscard]] std::string_view full_name() const;
  /// The source file of the call; empty if unknown.
  [[nodiscard]] std::string_view file() const;
  /// The line in that file; 0 if unknown.
  [[nodiscard]] unsigned line() const;
  /// The path of its program or library; empty if it is in none.
  [[nodiscard]] std::string_view module() const;
  /// The return address, as an offset in that file. With no module, it only tells frames apart.
  [[nodiscard]] std::uint64_t offset() const;

 private:
  friend class Sample;
  Frame(std::shared_ptr<const detail::SampleTables> tables, std::uint32_t index)
      : tables_(std::move(tables)), index_(index) {}

  std::shared_ptr<const detail::SampleTables> tables_;
  std::uint32_t index_;
};

/// The memory that one stack allocated with one set of labels. Two samples may have the same of both, and then add up.
class JEHEAP_API Sample {
 public:
  /// With sampling undone; in a diff, the change. Throws `Error` if the profile lacks the metric.
  [[nodiscard]] Estimate value(Metric metric = Metric::inuse_space) const;
  /// Its own label, or else that of its whole dump, such as `process`; empty if it has none.
  [[nodiscard]] std::string_view label(std::string_view key) const;
  /// All of both kinds.
  [[nodiscard]] std::multimap<std::string, std::string> labels() const;
  /// Innermost first, without the allocator's. To leave out the standard library's too, walk the result of `filter`.
  [[nodiscard]] std::vector<Frame> frames() const;

 private:
  friend std::vector<Sample> samples(const Profile& profile);
  Sample(std::shared_ptr<const detail::SampleTables> tables, std::uint32_t index)
      : tables_(std::move(tables)), index_(index) {}

  std::shared_ptr<const detail::SampleTables> tables_;
  std::uint32_t index_;
};

/// In no particular order. Their values add up to the profile's total.
JEHEAP_API std::vector<Sample> samples(const Profile& profile);

/// A frame for `ProfileBuilder`.
struct NewFrame {
  std::string function;   ///< Reports show it as it is. It must not be empty.
  std::string file = {};  ///< The source file, if known.
  unsigned line = 0;      ///< The line in that file, if known.
};

/// Live memory for `ProfileBuilder`. Both figures are totals, with any sampling undone.
struct NewSample {
  std::vector<NewFrame> frames;                    ///< Innermost first.
  double bytes = 0;                                ///< Not below 0. For a change, `diff` two profiles.
  double objects = 0;                              ///< If it is 0 in every sample, the profile has no count of objects.
  std::map<std::string, std::string> labels = {};  ///< Such as `tenant`, or `thread`.
};

/// Makes a profile from any data, such as an arena's own accounts.
class JEHEAP_API ProfileBuilder {
 public:
  /// `sample_interval` is as in `Profile`: 1 if the figures are exact, and 0 if their error is unknown. A `Series`
  /// needs a pid and a time in `metadata`.
  explicit ProfileBuilder(std::uint64_t sample_interval = 1, const Metadata& metadata = Metadata());
  ProfileBuilder(const ProfileBuilder&) = delete;
  ProfileBuilder& operator=(const ProfileBuilder&) = delete;
  ~ProfileBuilder();

  /// Throws `Error`, and adds nothing, if a figure is negative or not finite, or a frame or a label has no name.
  void add(const NewSample& sample);
  /// All that has been added so far.
  [[nodiscard]] Profile build() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
