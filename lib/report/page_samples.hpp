#pragma once

#include "analysis/sample_history.hpp"
#include "report/page_json.hpp"

namespace jeheap::detail {

/// Dumps' samples as text, from which the page adds up any selection. lib/report/page/samples.js reads it.
struct PackedSamples {
  Json tables;
  std::map<std::size_t, std::string> dumps;  ///< By their places in the history.
};

/// The dumps of one process, earliest first, by their places in the history.
struct DumpChain {
  std::vector<std::size_t> dumps;
  bool is_growing = false;
  std::optional<std::size_t> needed = {};  ///< One to keep for as long as the last is.
};

/// Packs as many dumps as fit in `most_bytes`. It thins out every chain, the growing ones less; then keeps only their
/// last dumps; and then drops chains from the end. `labels` are those that the page offers.
PackedSamples pack_samples(const SampleHistory& history, std::span<const DumpChain> chains,
                           std::span<const Metric> metrics, std::span<const LabelChoice> labels, std::size_t most_bytes,
                           PageNames& names);

}  // namespace jeheap::detail
