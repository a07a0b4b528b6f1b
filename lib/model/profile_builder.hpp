#pragma once

#include <span>
#include <string_view>

#include "base/intern.hpp"
#include "model/data.hpp"
#include "model/labels.hpp"

namespace jeheap::detail {

/// Every source of profiles fills one of these. It reuses the rows that it added before, and a source whose rows are
/// distinct already may add them to `data` directly.
class ProfileBuilder {
 public:
  ProfileData data;

  StringId string(std::string_view text) { return strings_.intern(data.strings, std::span<const char>(text)); }
  FunctionId function(std::string_view name, std::string_view full_name, std::string_view system_name) {
    return functions_.intern(data.functions, Function{string(name), string(full_name), string(system_name)});
  }
  ChainId chain(std::span<const Frame> frames) { return chains_.intern(data.chains, frames); }
  LocationId location(const Location& location) { return locations_.intern(data.locations, location); }
  StackId stack(std::span<const LocationId> locations) { return stacks_.intern(data.stacks, locations); }
  /// The same for a few at once, which is quicker. Their ids are appended to `ids`.
  void stacks(std::span<const std::vector<LocationId>> batch, Table<StackId, StackId>& ids) {
    stacks_.intern_each(data.stacks, batch, [&](StackId id) { ids.add(id); });
  }
  LabelSetId labels(LabelList list);
  /// The labels of a sample that has only a thread. Its name may be empty.
  LabelSetId thread(std::uint64_t number, std::string_view name);
  SampleId sample(StackId stack, LabelSetId labels) {
    return samples_.find_or_make(pair_key(stack, labels), [&] { return data.samples.add({stack, labels}); });
  }

  /// A stack of return addresses that are in no module yet.
  StackId stack_at(std::span<const std::uint64_t> addresses);

  /// A location for a source that has names and no addresses. It is the same in every profile.
  LocationId named_location(std::string_view name, std::string_view full_name, std::string_view file = {},
                            std::uint32_t line = 0);

  /// Adds objects and bytes to a sample. `space` is the metric of the bytes, and so says whether they are live.
  void add_usage(SampleId sample, Metric space, const Usage& usage);

  /// Copies frames of another profile.
  ChainId chain(const ProfileData& from, std::span<const Frame> frames);

 private:
  Interner<StringId> strings_;
  Interner<FunctionId> functions_;
  Interner<ChainId> chains_;
  Interner<LocationId> locations_;
  Interner<StackId> stacks_;
  Interner<LabelSetId> label_sets_;
  NumberMap<SampleId> samples_;
};

/// Adds to a sample's value, growing the column if need be.
inline void add_measure(Side& side, Metric metric, SampleId sample, const Measure& measure) {
  SharedTable<SampleId, Measure>& column = side[metric];
  if (column.size() <= index_of(sample)) column.resize(index_of(sample) + 1);
  column[sample] += measure;
}

/// Gives each metric that the profile has a full column, and the others none. Call it once all samples are in.
void complete_columns(ProfileData& data);

/// Fills in what a profile of live bytes with such locations says of itself. An interval of 0 means unknown.
void describe_named_stacks(ProfileData& data, const Metadata& metadata, double interval);

/// Sets each module's status from the names that its locations have.
void infer_symbol_status(ProfileData& data);

}  // namespace jeheap::detail
