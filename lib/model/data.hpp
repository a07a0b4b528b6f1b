#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <jeheap/profile.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tables.hpp"
#include "model/dump_facts.hpp"
#include "model/measure.hpp"
#include "model/warnings.hpp"

namespace jeheap::detail {

// For each of these, 0 stands for "none": the empty string, no module, no names, the empty stack, no labels.
enum class StringId : std::uint32_t {};
enum class ModuleId : std::uint32_t {};
enum class ChainId : std::uint32_t {};
enum class StackId : std::uint32_t {};
enum class LabelSetId : std::uint32_t {};

enum class FunctionId : std::uint32_t {};
enum class LocationId : std::uint32_t {};
enum class SampleId : std::uint32_t {};

struct Module {
  std::string path;
  std::string build_id;
  /// The end of the path that tells it from its namesakes, if its process had any: `a/plugin.so` beside `b/plugin.so`.
  std::string distinct_name;
  std::uint64_t code_offset = 0;  ///< Where its executable mappings start in the file.
  std::uint64_t code_size = 0;
  std::uint64_t code_address = 0;  ///< Where they were in one process; only for writing addresses out again.
  std::uint64_t inode = 0;
  std::uint32_t variant = 0;    ///< Parts two builds that nothing else here tells apart.
  bool main = false;            ///< The program, not a library.
  bool deleted = false;         ///< The file had been removed or replaced when the dump was taken.
  bool allocator = false;       ///< A shared jemalloc, whatever its file is called.
  bool image_relative = false;  ///< Offsets count from the load address, as the maps gave no file offset.
  SymbolStatus status = SymbolStatus::missing;
  std::optional<Warning> problem;  ///< Why names are lacking, and the remedy.
};

struct Function {
  StringId name;         ///< With its scope, but no arguments.
  StringId full_name;    ///< Demangled.
  StringId system_name;  ///< As in the binary; may be empty.
};

struct Frame {
  FunctionId function;
  StringId file;
  std::uint32_t line;
};

/// A return address. The call is the instruction before it.
struct Location {
  std::uint64_t offset;  ///< In the module's file; with no module, the address itself.
  ModuleId module;
  ChainId chain;  ///< The functions inlined there, innermost first, and last the one that holds them.
};

struct SampleLabel {
  StringId key;
  StringId value;           ///< A number is in decimal.
  StringId unit;            ///< Of a number.
  std::uint32_t is_number;  ///< pprof stores numbers apart from text. A bool would leave padding, which is hashed.
};

struct Sample {
  StackId stack;
  LabelSetId labels;
};

/// The values of every sample, and how they were taken.
struct Side {
  std::array<SharedTable<SampleId, Measure>, 4> columns;  ///< By metric; each is empty or has a row for every sample.
  /// How many dumps came from each family of processes: one that was started, and those forked from it.
  std::map<std::uint64_t, std::uint64_t> families;
  double divisor = 1;   ///< What the sum of the dumps was divided by.
  double interval = 0;  ///< The largest sampling interval, or 0 if any is unknown.

  SharedTable<SampleId, Measure>& operator[](Metric metric) { return columns[index_of(metric)]; }
  const SharedTable<SampleId, Measure>& operator[](Metric metric) const { return columns[index_of(metric)]; }
  [[nodiscard]] std::uint64_t inputs() const;
  /// How many times the variance of the dumps' sum may exceed the sum of their variances, through shared samples.
  [[nodiscard]] double inflation() const;
  /// What one sample of a small object weighs here.
  [[nodiscard]] double resolution(Metric metric) const;
};

/// A value on both sides of a profile.
struct Amount {
  Measure now;
  Measure base;

  Amount& operator+=(const Amount& other) {
    now += other.now;
    base += other.base;
    return *this;
  }
  [[nodiscard]] double net() const { return net_value(now.value, base.value); }
  [[nodiscard]] bool is_zero() const { return now.value == 0 && base.value == 0; }
};

/// How to reach the files of a process that was read while it ran. It is not saved.
struct ProcessView {
  std::string root;           ///< Empty if it is ours.
  std::uint64_t own_pid = 0;  ///< As it knows itself.
  std::uint32_t user = 0;
};

/// What a `Profile` holds. Two rows of a table may be equal: reports group by name, not by row.
struct ProfileData {
  Sequences<StringId, char> strings;
  Table<ModuleId, Module> modules{1};
  Table<FunctionId, Function> functions;
  Sequences<ChainId, Frame> chains;
  Table<LocationId, Location> locations;
  Sequences<StackId, LocationId> stacks;          ///< Innermost first, with the allocator's frames.
  Sequences<LabelSetId, SampleLabel> label_sets;  ///< Each is sorted by key. model/labels.hpp says more.
  SharedTable<SampleId, Sample> samples;
  Table<SampleId, AgeTenths> ages;  ///< Empty, or of each sample's live bytes. Merges and diffs have none.

  std::array<bool, 4> metrics = {};
  Side now;
  Side base;                 ///< What a diff subtracts; it has no inputs otherwise.
  std::uint64_t layout = 0;  ///< A fingerprint of one dump's address space.
  Metadata metadata;
  DumpFacts facts;  ///< A merge keeps only the name, if all of its dumps have the same.
  std::optional<ProcessView> view;
  std::optional<LatestTotal> latest;
  /// The time that a diff covers, if it is one that a scraper asked for. Only pprof has a place for it.
  std::chrono::nanoseconds duration = {};
  /// In a merge or a diff, the keys of the labels that its whole dumps had, and whether its samples have kept each.
  std::map<std::string, bool, std::less<>> dump_keys;
  Warnings warnings;

  [[nodiscard]] std::string_view text(StringId id) const { return {strings[id].data(), strings[id].size()}; }
  [[nodiscard]] bool has(Metric metric) const { return metrics[index_of(metric)]; }
  [[nodiscard]] bool is_diff() const { return !base.families.empty(); }
  [[nodiscard]] Amount amount(SampleId sample, Metric metric) const {
    return {now[metric][sample], is_diff() ? base[metric][sample] : Measure{}};
  }
  /// Whether it has no value in any metric, on either side.
  [[nodiscard]] bool is_empty(SampleId sample) const {
    return std::ranges::all_of(all_metrics,
                               [&](Metric metric) { return !has(metric) || amount(sample, metric).is_zero(); });
  }
  /// The main program's path, or nothing.
  [[nodiscard]] std::string_view program() const;
  /// The program as its user knows it, or else its file's name; nothing if it is unknown.
  [[nodiscard]] std::string_view known_name() const;
  /// Throws `Error` if the metric is absent.
  void require(Metric metric) const;
};

/// Turns amounts of one profile and metric into estimates.
class Estimator {
 public:
  Estimator(const ProfileData& data, Metric metric)
      : diff_(data.is_diff()), now_(data.now.resolution(metric)), base_(data.base.resolution(metric)) {}

  [[nodiscard]] Estimate net(const Amount& amount) const {
    const Estimate now = estimate(amount.now, now_);
    return diff_ ? subtract(now, estimate(amount.base, base_)) : now;
  }

 private:
  bool diff_;
  double now_;
  double base_;
};

/// A value of the metric, with its unit if that is bytes.
std::string format_value(double value, Metric metric);

struct ProfileAccess {
  static const ProfileData& data(const Profile& profile) { return *profile.data_; }
  static Profile wrap(ProfileData data) {
    // Naming a profile, or adding a warning, copies it and leaves these as they are.
    data.stacks.share();
    data.samples.share();
    for (const Metric metric : all_metrics) data.now[metric].share(), data.base[metric].share();
    return Profile(std::make_shared<const ProfileData>(std::move(data)));
  }
};

inline const ProfileData& data_of(const Profile& profile) { return ProfileAccess::data(profile); }
inline Profile to_profile(ProfileData data) { return ProfileAccess::wrap(std::move(data)); }

}  // namespace jeheap::detail
