#include "formats/heap_records.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text.hpp"
#include "model/label_marks.hpp"

namespace jeheap::detail {
namespace {

constexpr std::uint8_t not_hex = 0xff;
constexpr auto hex_values = [] {
  std::array<std::uint8_t, 256> values = {};
  values.fill(not_hex);
  for (std::uint8_t i = 0; i < 16; ++i) {
    values[static_cast<unsigned char>("0123456789abcdef"[i])] = i;
    values[static_cast<unsigned char>("0123456789ABCDEF"[i])] = i;
  }
  return values;
}();

using Sixteen [[gnu::vector_size(16)]] = std::uint8_t;
using EightPairs [[gnu::vector_size(16)]] = std::uint16_t;
using Eight [[gnu::vector_size(8)]] = std::uint8_t;

/// Reads sixteen bytes at once. If they start with "0x", twelve lower-case digits and a blank, as nearly every address
/// on Linux does, it returns that address, and otherwise 0.
[[gnu::always_inline]] inline std::uint64_t usual_address(const char* text) {
  constexpr std::uint8_t all = 0xff;
  constexpr Sixteen is_digit_place = {0, 0, all, all, all, all, all, all, all, all, all, all, all, all, 0, 0};
  constexpr Sixteen is_any_place = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, all};
  constexpr Sixteen others = {'0', 'x', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ' ', 0};
  Sixteen bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  const auto is_letter = std::bit_cast<Sixteen>(bytes - 'a' < 6);
  const Sixteen is_hex = is_letter | std::bit_cast<Sixteen>(bytes - '0' < 10);
  const Sixteen is_right =
      (is_hex & is_digit_place) | (std::bit_cast<Sixteen>(bytes == others) & ~is_digit_place) | is_any_place;
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(is_right);
  if (std::endian::native != std::endian::little || (halves[0] & halves[1]) != ~std::uint64_t{0}) return 0;
  const auto pairs = std::bit_cast<EightPairs>(((bytes & 0xf) + (is_letter & 9)) & is_digit_place);
  const auto packed = std::bit_cast<std::uint64_t>(__builtin_convertvector(pairs << 4 | pairs >> 8, Eight));
  return __builtin_bswap64(packed) >> 8U;
}

[[gnu::always_inline]] inline Scan scan_number(const char*& at, const char* end, std::uint64_t& number, char then) {
  while (at != end && is_blank(*at)) ++at;
  const char* const digits = at;
  for (number = 0; at != end && is_digit(*at); ++at) {
    if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, *at - '0', &number))
      return Scan::overflow;
  }
  if (at == digits) return Scan::malformed;
  while (at != end && is_blank(*at)) ++at;
  if (at == end || *at != then) return Scan::malformed;
  ++at;
  return Scan::ok;
}

Measure share_of(const Measure& whole, const Measure& part, const Measure& parts) {
  const double by_value = parts.value > 0 ? part.value / parts.value : 0;
  const double by_variance = parts.variance > 0 ? part.variance / parts.variance : by_value;
  return {whole.value * by_value, whole.variance * by_variance, whole.third * by_variance};
}

}  // namespace

[[gnu::flatten]] Scan scan_counts(std::string_view& text, Counts& counts) {
  const char* at = text.data();
  const char* const end = at + text.size();
  Scan result = scan_number(at, end, counts.live.objects, ':');
  if (result == Scan::ok) result = scan_number(at, end, counts.live.bytes, '[');
  if (result == Scan::ok) result = scan_number(at, end, counts.allocated.objects, ':');
  if (result == Scan::ok) result = scan_number(at, end, counts.allocated.bytes, ']');
  text = {at, end};
  return result;
}

// jemalloc sorts its stacks, so each mostly starts as the last did. Returns how much of the text that covers.
std::size_t StackRecorder::take_shared_frames(std::string_view text) {
  std::size_t same = 0;
  const std::size_t most = std::min(text.size(), last_line_.size());
  while (same + 8 <= most && std::memcmp(&text[same], &last_line_[same], 8) == 0) same += 8;
  // The blank after an address must be shared too, or the address could go on.
  const auto frames = std::min(last_ends_.end() - last_ends_.begin(), std::ssize(locations_));
  const auto shared = std::lower_bound(last_ends_.begin(), last_ends_.begin() + (same > 0 ? frames : 0), same);
  ends_.assign(last_ends_.begin(), shared);
  locations_.resize(ends_.size());
  return ends_.empty() ? 0 : ends_.back();
}

[[gnu::flatten]] Scan StackRecorder::add_addresses(std::string_view text) {
  const bool first_line = ends_.empty();
  const std::size_t shared = first_line ? take_shared_frames(text) : 0;
  last_line_ = first_line ? text : std::string_view();
  // Most of a dump's bytes pass through this loop.
  const char* at = text.data() + shared;
  const char* const end = text.data() + text.size();
  while (at != end) {
    if (const std::uint64_t address = end - at > 16 && *at == ' ' ? usual_address(at + 1) : 0; address != 0) {
      at += std::string_view(" 0x7f0123456789").size();
      addresses_.push_back(address);
      ends_.push_back(static_cast<std::size_t>(at - text.data()));
      continue;
    }
    if (is_blank(*at)) {
      ++at;
      continue;
    }
    if (end - at < 3 || at[0] != '0' || (at[1] != 'x' && at[1] != 'X')) return Scan::malformed;
    const char* const digits = at + 2;
    std::uint64_t address = 0;
    for (at = digits; at != end; ++at) {
      const std::uint8_t digit = hex_values[static_cast<unsigned char>(*at)];
      if (digit == not_hex) break;
      address = address << 4U | digit;
    }
    if (at == digits || (at != end && !is_blank(*at))) return Scan::malformed;
    if (at - digits > 16) return Scan::overflow;
    addresses_.push_back(address);
    ends_.push_back(static_cast<std::size_t>(at - text.data()));
  }
  return Scan::ok;
}

Usage StackRecorder::unsampled(RawPair pair) const {
  const auto objects = static_cast<double>(pair.objects);
  const auto bytes = static_cast<double>(pair.bytes);
  return interval_ > 0 ? unsample(objects, bytes, interval_) : Usage{{objects}, {bytes}};
}

void StackRecorder::add_usage(Metric space, std::size_t sample, const Usage& usage) {
  builder_.add_usage(static_cast<SampleId>(sample), space, usage);
}

// Each line of a dump is scaled by its own mean size, so a stack's threads do not quite add up to it. The stack's line
// is the figure; the threads' lines only share it out.
void StackRecorder::record(Metric space, RawPair Counts::* pair, const Counts& total, std::size_t first_sample) {
  const Usage whole = unsampled(total.*pair);
  if (threads_.size() == 1) return add_usage(space, first_sample, whole);
  shares_.clear();
  Usage sum;
  for (const ThreadCounts& thread : threads_) {
    const Usage& share = shares_.emplace_back(unsampled(thread.counts.*pair));
    sum.objects += share.objects;
    sum.bytes += share.bytes;
  }
  if (sum.objects.value == 0 || sum.bytes.value == 0) return add_usage(space, first_sample, whole);
  for (std::size_t i = 0; i < shares_.size(); ++i) {
    add_usage(
        space, first_sample + i,
        {share_of(whole.objects, shares_[i].objects, sum.objects), share_of(whole.bytes, shares_[i].bytes, sum.bytes)});
  }
}

void StackRecorder::finish(const Counts& total) {
  ProfileData& data = builder_.data;
  const std::uint32_t label_set = label_set_of(addresses_);
  addresses_.resize(without_end_marks(addresses_).size());
  if (ends_.empty()) locations_.clear();
  for (const std::uint64_t address : addresses_) locations_.push_back(index_.location_of(address, data));
  // jemalloc prints each stack once, so there is nothing to gain from looking for an equal one.
  const StackId stack = data.stacks.add(locations_);
  if (label_set != 0) label_sets_.resize(data.stacks.size()), label_sets_[stack] = label_set;

  std::erase_if(threads_, [](const ThreadCounts& thread) {
    return thread.counts.live.objects == 0 && thread.counts.allocated.objects == 0;
  });
  if (threads_.empty()) threads_.push_back({LabelSetId{}, total});
  const std::size_t first_sample = data.samples.size();
  for (const ThreadCounts& thread : threads_) data.samples.add({stack, thread.thread});
  record(Metric::inuse_space, &Counts::live, total, first_sample);
  if (total.allocated.objects != 0) record(Metric::alloc_space, &Counts::allocated, total, first_sample);
  addresses_.clear();
  std::swap(ends_, last_ends_);
  ends_.clear();
  threads_.clear();
}

void StackRecorder::apply(const DumpNotes& notes) {
  ProfileData& data = builder_.data;
  if (label_sets_.size() != 0 && notes.label_sets.empty())
    data.warnings.add("labels_left_out", {{"cause", "jemalloc wrote the dump by itself. Take it with jeheap."}});
  if (notes.ages.empty() && notes.label_sets.empty()) return;
  label_sets_.resize(data.stacks.size());
  NumberMap<LabelSetId> joined;
  for (Sample& sample : data.samples) {
    const std::uint32_t number = label_sets_[sample.stack];
    if (!notes.ages.empty()) {
      addresses_.clear();
      for (const LocationId id : data.stacks[sample.stack]) addresses_.push_back(data.locations[id].offset);
      const auto ages = notes.ages.find(age_key(addresses_, thread_number(data, sample.labels).value_or(0), number));
      data.ages.add(ages == notes.ages.end() ? AgeTenths{} : ages->second);
    }
    const auto users = notes.label_sets.find(number);
    if (users == notes.label_sets.end()) continue;
    sample.labels = joined.find_or_make(pair_key(sample.labels, number), [&] {
      LabelList labels = labels_of(data, sample.labels);
      for (const auto& [key, value] : users->second) labels.push_back({is_own_key(key) ? "user." + key : key, value});
      return builder_.labels(std::move(labels));
    });
  }
}

}  // namespace jeheap::detail
