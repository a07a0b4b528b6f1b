#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "testing/marks.hpp"

namespace jeheap::detail {

/// One scope's short names for its busiest stacks.
///
/// jemalloc makes and destroys a stack's record whenever the stack's only object comes and goes, which is half the cost
/// of an allocation. A live object would keep the record, but the hook cannot allocate one. So a scope plants an object
/// for each of a few made-up stacks beforehand, and the hook hands those out to stacks that it keeps seeing.
class StackAliases {
 public:
  static constexpr std::size_t count = 16;
  /// The one frame of the made-up stack, before its mark. No code is at so low an address.
  static constexpr std::uint64_t frame_for(std::size_t alias) { return alias + 1; }
  static constexpr bool is_frame(std::uint64_t address) { return address >= 1 && address <= count; }

  explicit StackAliases(std::uint32_t epoch) : epoch_(epoch) {}

  [[nodiscard]] std::uint32_t epoch() const { return epoch_; }
  [[nodiscard]] bool empty() const { return used_ == 0; }
  /// The frame that stands for the stack, or 0. Only the scope's own thread may call it. It does not allocate.
  std::uint64_t find(std::span<void* const> frames);
  /// From any thread, for a frame that has been handed out.
  [[nodiscard]] std::span<void* const> stack(std::uint64_t frame) const {
    return std::span(stacks_[frame - 1].frames).first(stacks_[frame - 1].size);
  }

 private:
  struct Stack {
    std::array<void*, 128> frames;
    std::size_t size;
  };
  struct Bucket {
    std::uint8_t hits = 0;
    std::uint8_t frame = 0;
  };

  std::uint32_t epoch_;
  std::size_t used_ = 0;
  std::array<Bucket, 256> buckets_ = {};
  std::array<Stack, count> stacks_;
};

}  // namespace jeheap::detail
