#include "retention/object_index.hpp"

#include "base/fail.hpp"

namespace jeheap::detail {

const ObjectIndex::Run& ObjectIndex::add_run(std::uint64_t start, std::uint64_t object_size, std::uint32_t slots,
                                             std::string_view free_bits) {
  constexpr std::uint64_t least_giant = 4U << 20U;
  if (slots >= no_object - run_of_.size())
    fail(ErrorCode::too_large, "the heap has over four billion objects, which is more than can be inspected.");
  const Run& run = runs_.emplace_back(Run{start, object_size, static_cast<ObjectId>(run_of_.size()), slots});
  run_of_.resize(run_of_.size() + slots, static_cast<std::uint32_t>(runs_.size() - 1));
  for (std::uint32_t i = 0; i < slots; ++i)
    live_.push_back(i / 8 >= free_bits.size() || (free_bits[i / 8] >> i % 8 & 1) == 0);
  const Range range = run.range().within({0, pointer_mask_});
  if (range.empty()) return run;
  all_ = {std::min(all_.start, range.start), std::max(all_.end, range.end)};
  if (const char top = top_byte_of(start); top != 0 && top_bytes_.find(top) == std::string::npos) top_bytes_ += top;
  if (range.size() >= least_giant) {
    giants_.insert(std::ranges::upper_bound(giants_, start, {}, &Run::start), run);
    return run;
  }
  for (std::uint64_t page = range.start >> page_bits; page <= (range.end - 1) >> page_bits; ++page) {
    std::unique_ptr<Leaf>& leaf = leaves_[page >> leaf_bits];
    if (!leaf) leaf = std::make_unique<Leaf>();
    (*leaf)[page % leaf->size()] = static_cast<std::uint32_t>(runs_.size());
  }
  return run;
}

}  // namespace jeheap::detail
