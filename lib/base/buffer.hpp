#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace jeheap::detail {

struct FreeDeleter {
  void operator()(void* memory) const { std::free(memory); }
};

/// Is shown all of an input that has been read so far, every few MiB, and may throw to refuse the rest.
using OnGrowth = std::function<void(std::string_view so_far)>;
constexpr std::size_t growth_step = 8U << 20U;

/// Bytes read from somewhere. Unlike a string it is not zeroed first, and a large one grows without a second copy.
class Buffer {
 public:
  /// Room for at least `wanted` more bytes. `commit` then says how many were written.
  std::span<char> spare(std::size_t wanted) {
    if (capacity_ - size_ < wanted) {
      char* const old = data_.release();
      void* const grown = std::realloc(old, size_ + wanted);
      data_.reset(grown != nullptr ? static_cast<char*>(grown) : old);
      if (grown == nullptr) throw std::bad_alloc();
      capacity_ = size_ + wanted;
    }
    return {data_.get() + size_, capacity_ - size_};
  }

  /// Some room, growing by half when full, but by little beside a cap on memory.
  std::span<char> spare() { return spare(size_ < capacity_ ? 1 : growth()); }
  void commit(std::size_t written) { size_ += written; }

  void append(std::string_view bytes) {
    commit(bytes.copy(spare(bytes.size() <= capacity_ - size_ ? 0 : growth() + bytes.size()).data(), bytes.size()));
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }

 private:
  [[nodiscard]] std::size_t growth() const { return std::min<std::size_t>(size_ / 2, 1U << 28U) + 65536; }

  std::unique_ptr<char, FreeDeleter> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace jeheap::detail
