#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "formats/dump_notes.hpp"
#include "formats/memory_map.hpp"
#include "formats/text_writers.hpp"
#include "model/frames/sites.hpp"
#include "model/labels.hpp"

namespace jeheap::detail {
namespace {

using Values = std::array<double, 4>;  // by metric

void add(Values& sum, const Values& more) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += more[i];
}

struct StackValues {
  Values total = {};
  std::map<std::uint32_t, Values> threads;
};

class SymbolizedWriter {
 public:
  explicit SymbolizedWriter(const ProfileData& data)
      : data_(data), sites_(data), space_(data), stacks_(data.stacks.size()) {
    for (const SampleId sample : data.samples.ids()) {
      Values values = {};
      for (const Metric metric : all_metrics)
        values[index_of(metric)] = data.has(metric) ? data.now[metric][sample].value : 0;
      const auto [stack, labels] = data.samples[sample];
      const std::optional<std::uint32_t> thread = thread_number(data, labels);
      for (StackValues* sum : {&stacks_[stack], &whole_}) {
        add(sum->total, values);
        if (thread) add(sum->threads[*thread], values);
      }
    }
    // One dump's samples can be written back as they were. A merge has no whole samples, so it is written as exact.
    notes_.averaged = data.now.inputs() != 1 || data.now.divisor != 1 || data.now.interval <= 0;
    interval_ = notes_.averaged ? 1 : data.now.interval;
  }

  std::string write() && {
    write_symbols();
    print("---\n--- heap\nheap_v2/{:.0f}\n", interval_);
    std::map<std::uint32_t, std::string_view> names;
    for (const LabelSetId set : data_.label_sets.ids()) {
      const std::string_view name = label_value(data_, set, thread_key);
      if (const auto number = thread_number(data_, set))
        names[*number] = name == fmt::format("t{}", *number) ? "" : name;
    }
    write_counts(whole_, &names);
    for (const StackId stack : data_.stacks.ids()) {
      if (stacks_[stack].total == Values{}) continue;
      text_ += '@';
      const auto locations = sites_.outside_allocator(stack);
      for (const LocationId location : locations) print(" {:#x}", space_.address(location));
      if (locations.empty()) text_ += " 0x0";  // jeprof drops the bytes under a bare `@`
      text_ += '\n';
      write_counts(stacks_[stack], nullptr);
    }
    write_maps();
    notes_.metadata = data_.metadata;
    notes_.facts = data_.facts;
    notes_.warnings = data_.warnings.details();
    return std::move(text_) + format_notes(notes_);
  }

 private:
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  void write_symbols() {
    print("--- symbol\nbinary={}\n", printable(data_.program().empty() ? "unknown" : data_.program()));
    // jeprof looks up a stack's first address as it is, and the others less one.
    std::map<std::uint64_t, ChainId> keys;
    for (const StackId stack : data_.stacks.ids()) {
      std::uint64_t step = 0;
      for (const LocationId location : sites_.outside_allocator(stack)) {
        const ChainId chain = data_.locations[location].chain;
        if (chain != ChainId{}) keys.try_emplace(space_.address(location) - step, chain);
        step = 1;
      }
    }
    for (const auto& [address, chain] : keys) {
      print("{:#018x}", address);
      const auto frames = data_.chains[chain];
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        print("{}{}", frame == frames.rbegin() ? " " : "--",
              printable(data_.text(data_.functions[frame->function].full_name)));
      }
      text_ += '\n';
    }
  }

  // The counts from which a reader's unsampling gives these values.
  [[nodiscard]] std::string resampled(const Values& values, Metric space) const {
    const double bytes = values[index_of(space)];
    const double objects = values[index_of(objects_of(space))];
    if (bytes <= 0) return "0: 0";
    const double probability = objects > 0 ? sampling_probability(bytes / objects, interval_) : 1;
    // One object that stands only for itself is jemalloc's first sample, which was not left to chance.
    if (objects == 1 && bytes == first_sample_bytes) return fmt::format("1: {:.0f}", bytes);
    return fmt::format("{:.0f}: {:.0f}", std::max(1.0, objects * probability), bytes * probability);
  }

  void write_counts(const StackValues& values, const std::map<std::uint32_t, std::string_view>* names) {
    const auto counts = [&](const Values& one) {
      return fmt::format("{} [{}]", resampled(one, Metric::inuse_space), resampled(one, Metric::alloc_space));
    };
    print("  t*: {}\n", counts(values.total));
    for (const auto& [number, one] : values.threads) {
      const std::string_view name = names != nullptr ? names->at(number) : "";
      print("  t{}: {}{}{}\n", number, counts(one), name.empty() ? "" : " ", printable(name));
    }
  }

  void write_maps() {
    text_ += "\nMAPPED_LIBRARIES:\n";
    for (const ModuleId id : space_.order()) {
      const Module& module = data_.modules[id];
      const std::uint64_t start = space_.start(id);
      print("{:08x}-{:08x} r-xp {:08x} 00:00 {} {}\n", start, start + module.code_size, module.code_offset,
            module.inode, printable(module.path));
      if (!module.build_id.empty()) notes_.build_ids[start] = module.build_id;
    }
  }

  const ProfileData& data_;
  Sites sites_;
  AddressSpace space_;
  Table<StackId, StackValues> stacks_;
  StackValues whole_;
  DumpNotes notes_;
  double interval_ = 1;
  std::string text_;
};

}  // namespace

std::string write_symbolized(const ProfileData& data) {
  if (data.is_diff()) {
    fail(ErrorCode::unsupported,
         "a symbolized dump cannot hold a diff, as its counts cannot be negative. Use the pprof format.");
  }
  return SymbolizedWriter(data).write();
}

}  // namespace jeheap::detail
