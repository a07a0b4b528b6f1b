#include "testing/stack_aliases.hpp"

#include <algorithm>
#include <bit>

namespace jeheap::detail {

std::uint64_t StackAliases::find(std::span<void* const> frames) {
  std::uint64_t hash = 0;
  for (void* const frame : frames) hash = std::rotl(hash, 7) + reinterpret_cast<std::uintptr_t>(frame);
  Bucket& bucket = buckets_[hash * 0x9e3779b97f4a7c15U >> 56U];
  if (bucket.frame != 0) return std::ranges::equal(frames, stack(bucket.frame)) ? bucket.frame : 0;
  if (++bucket.hits != 0 || used_ == count || frames.size() > stacks_[used_].frames.size()) return 0;
  std::ranges::copy(frames, stacks_[used_].frames.begin());
  stacks_[used_].size = frames.size();
  return bucket.frame = static_cast<std::uint8_t>(frame_for(used_++));
}

}  // namespace jeheap::detail
