#include "report/page_samples.hpp"

#include <bit>

namespace jeheap::detail {
namespace {

/// Five bits to a character, lowest first. The second half of the alphabet says that more follow.
void put_number(std::string& text, std::uint64_t number) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (; number >= 32; number /= 32) text += digits[32 + number % 32];
  text += digits[number];
}

/// A mantissa of up to `bits`, and a power of two whose sign is its lowest bit. A mantissa of 0 is followed by 1 if the
/// number is unknown.
void put_real(std::string& text, double number, int bits) {
  if (!(number > 0) || std::isinf(number)) {
    put_number(text, 0);
    return put_number(text, number == 0 ? 0 : 1);
  }
  int exponent = 0;
  const auto mantissa = static_cast<std::uint64_t>(std::llround(std::ldexp(std::frexp(number, &exponent), bits)));
  const int zeros = std::countr_zero(mantissa);
  exponent += zeros - bits;
  put_number(text, mantissa >> zeros);
  put_number(text, static_cast<std::uint64_t>(exponent < 0 ? -2 * exponent + 1 : 2 * exponent));
}

/// One attempt at packing. Each table has only what the dumps use, numbered from 1 in the order of first use.
class SamplePacker {
 public:
  SamplePacker(const SampleHistory& history, std::span<const Metric> metrics, std::span<const LabelChoice> labels,
               PageNames known_names)
      : names(std::move(known_names)),
        history_(history),
        metrics_(metrics),
        names_before_(names.bytes()),
        origin_numbers_(history.origins.size()),
        path_ends_(history.paths.size()),
        name_numbers_(history.texts.size()),
        is_drawn_(history.texts.size()) {
    for (const LabelChoice& label : labels) label_numbers_.try_emplace({label.key, label.value}, label_numbers_.size());
    for (const PathId path : history.paths.ids()) {
      for (const SampleHistory::PathFrame& frame : history.paths[path]) {
        if (frame.is_skipped == 0) is_drawn_[frame.name] = true;
      }
    }
  }

  /// A dump is stored as what changed since the one before it. Returns false as soon as the size passes `most_bytes`.
  bool add_chain(const std::vector<std::size_t>& dumps, std::size_t most_bytes) {
    Numbered before;
    for (const std::size_t dump : dumps) {
      Numbered now;
      for (const SampleHistory::Entry& entry : history_.dumps[dump].entries) {
        now.emplace_back(origin_number(entry.origin), values_number(entry.values));
        if (bytes() > most_bytes) return false;
      }
      std::ranges::sort(now);
      other_bytes_ += (dumps_[dump] = changes_between(before, now)).size();
      before = std::move(now);
    }
    return bytes() <= most_bytes;
  }

  PackedSamples finish() && {
    return {{{"frames", frames_}, {"origins", origins_}, {"values", values_}, {"labelSets", label_sets_}},
            std::move(dumps_)};
  }

  PageNames names;

 private:
  /// The numbers of origins, in order, and of their values.
  using Numbered = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  [[nodiscard]] std::size_t bytes() const {
    return frames_.size() + origins_.size() + values_.size() + other_bytes_ + names.bytes() - names_before_;
  }

  /// Pairs of a step to the next origin, and its values, or 0 if it is gone.
  static std::string changes_between(const Numbered& before, const Numbered& now) {
    std::string text;
    std::uint32_t last = 0;
    const auto put = [&](std::uint32_t origin, std::uint32_t values) {
      put_number(text, origin - std::exchange(last, origin));
      put_number(text, values);
    };
    auto old = before.begin();
    for (const auto& [origin, values] : now) {
      for (; old != before.end() && old->first < origin; ++old) put(old->first, 0);
      const bool was_there = old != before.end() && old->first == origin;
      if (!was_there || old->second != values) put(origin, values);
      if (was_there) ++old;
    }
    for (; old != before.end(); ++old) put(old->first, 0);
    return text;
  }

  std::size_t name_number(StringId text) {
    if (name_numbers_[text] == 0) name_numbers_[text] = names(history_.texts[text]);
    return name_numbers_[text];
  }

  /// Paths share their outer frames, as a tree. A frame is how far back its caller is, and its name doubled, plus one
  /// if graphs skip it. This gives the innermost.
  std::uint32_t path_end(PathId id) {
    std::uint32_t& end = path_ends_[id];
    if (end != 0) return end;
    const auto path = history_.paths[id];
    for (auto frame = path.rbegin(); frame != path.rend(); ++frame) {
      // A skipped frame matters only to the cumulative value of a function that has a row.
      if (!is_drawn_[frame->name]) continue;
      const std::size_t code = 2 * name_number(frame->name) + frame->is_skipped;
      const auto [entry, added] = frame_numbers_.try_emplace(pair_key(end, code), next_number(frame_numbers_));
      if (added) put_number(frames_, entry->second - end), put_number(frames_, code);
      end = entry->second;
    }
    return end;
  }

  std::uint32_t label_set_number(LabelSetId set) {
    const auto [entry, added] = label_set_numbers_.try_emplace(index_of(set), next_number(label_set_numbers_));
    if (!added) return entry->second;
    std::vector<std::size_t> offered;
    for (const SampleHistory::LabelPair& pair : history_.label_sets[set]) {
      const auto found = label_numbers_.find({history_.texts[pair.key], history_.texts[pair.value]});
      if (found != label_numbers_.end()) offered.push_back(found->second);
    }
    put_number(label_sets_, offered.size());
    for (const std::size_t label : offered) put_number(label_sets_, label);
    other_bytes_ += 1 + 3 * offered.size();
    return entry->second;
  }

  std::uint32_t origin_number(SampleHistory::OriginId id) {
    if (origin_numbers_[id] != 0) return origin_numbers_[id];
    const SampleHistory::Origin& origin = history_.origins[id];
    put_number(origins_, path_end(origin.path));
    put_number(origins_, name_number(origin.source));
    put_number(origins_, label_set_number(origin.labels));
    return origin_numbers_[id] = ++origin_count_;
  }

  std::uint32_t values_number(SampleHistory::ValuesId id) {
    // A count of bytes is exact up to a terabyte, and an interval's width to seven digits.
    constexpr int value_bits = 40;
    constexpr int error_bits = 24;
    const auto [entry, added] = value_numbers_.try_emplace(index_of(id), next_number(value_numbers_));
    for (std::size_t i = 0; added && i < metrics_.size(); ++i) {
      const Measure measure = history_.values(id)[index_of(metrics_[i])];
      put_real(values_, measure.value, value_bits);
      put_real(values_, measure.variance, error_bits);
      put_real(values_, measure.third, error_bits);
    }
    return entry->second;
  }

  static std::uint32_t next_number(const NumberMap<std::uint32_t>& numbers) {
    return static_cast<std::uint32_t>(numbers.size() + 1);
  }

  const SampleHistory& history_;
  std::span<const Metric> metrics_;
  std::size_t names_before_;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> label_numbers_;
  Table<SampleHistory::OriginId, std::uint32_t> origin_numbers_;
  std::uint32_t origin_count_ = 0;
  Table<PathId, std::uint32_t> path_ends_;
  Table<StringId, std::size_t> name_numbers_;
  Table<StringId, bool> is_drawn_;
  NumberMap<std::uint32_t> frame_numbers_;
  NumberMap<std::uint32_t> label_set_numbers_;
  NumberMap<std::uint32_t> value_numbers_;
  std::string frames_;
  std::string origins_;
  std::string values_;
  std::string label_sets_;
  std::map<std::size_t, std::string> dumps_;
  std::size_t other_bytes_ = 0;
};

/// Every `stride`th dump, the last, and the one that is needed. With a stride of 0, only those two.
std::vector<std::size_t> thinned(const DumpChain& chain, std::size_t stride) {
  constexpr std::size_t preference_for_growth = 4;
  if (chain.is_growing && stride > 0) stride = std::max<std::size_t>(1, stride / preference_for_growth);
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < chain.dumps.size(); ++i) {
    if ((stride > 0 && i % stride == 0) || i + 1 == chain.dumps.size() || chain.dumps[i] == chain.needed)
      kept.push_back(chain.dumps[i]);
  }
  return kept;
}

}  // namespace

PackedSamples pack_samples(const SampleHistory& history, std::span<const DumpChain> chains,
                           std::span<const Metric> metrics, std::span<const LabelChoice> labels, std::size_t most_bytes,
                           PageNames& names) {
  std::size_t longest = 0;
  for (const DumpChain& chain : chains) longest = std::max(longest, chain.dumps.size());
  for (std::size_t stride = 1; !chains.empty();) {
    SamplePacker packer(history, metrics, labels, names);
    std::size_t fitting = 0;
    while (fitting < chains.size() && packer.add_chain(thinned(chains[fitting], stride), most_bytes)) ++fitting;
    if (fitting == chains.size()) {
      names = std::move(packer.names);
      return std::move(packer).finish();
    }
    if (stride == 0 || longest == 1) chains = chains.first(fitting);
    stride = stride == 0 || stride >= 4 * longest ? 0 : 2 * stride;
  }
  return {};
}

}  // namespace jeheap::detail
