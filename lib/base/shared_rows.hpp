#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "base/buffer.hpp"

namespace jeheap::detail {

/// A vector of plain rows, for the tables that may be most of our memory. A large one grows without a second copy, and
/// after `share` its copies cost nothing until they are changed.
template <typename Row>
class SharedRows {
  static_assert(std::is_trivially_copyable_v<Row>);

 public:
  SharedRows() = default;
  SharedRows(const SharedRows& other) : shared_(other.shared_) {
    if (shared_)
      rows_ = other.rows_, size_ = other.size_;
    else
      append({other.rows_, other.size_});
  }
  SharedRows(SharedRows&& other) noexcept { swap(other); }
  SharedRows& operator=(SharedRows other) noexcept { return swap(other), *this; }

  void share() {
    if (own_) shared_ = std::move(own_), capacity_ = 0;
  }

  void push_back(const Row& row) { append({&row, 1}); }
  /// The rows must not be among these.
  void append(std::span<const Row> rows) {
    make_room(size_ + rows.size());
    // Unlike ranges::copy in GCC 12, this becomes a memmove.
    std::copy_n(rows.data(), rows.size(), rows_ + size_);
    size_ += rows.size();
  }
  void resize(std::size_t size) {
    if (size > size_) make_room(size), std::fill(rows_ + size_, rows_ + size, Row{});
    size_ = size;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const Row* begin() const { return rows_; }
  [[nodiscard]] const Row* end() const { return rows_ + size_; }
  const Row& operator[](std::size_t index) const { return rows_[index]; }
  Row* begin() { return make_room(size_), rows_; }
  Row* end() { return begin() + size_; }
  Row& operator[](std::size_t index) { return begin()[index]; }

 private:
  void make_room(std::size_t size) {
    if (size > capacity_) [[unlikely]]
      grow(size + size / 2);
  }

  [[gnu::noinline]] void grow(std::size_t capacity) {
    Row* const old = own_.release();
    auto* const grown = static_cast<Row*>(std::realloc(old, capacity * sizeof(Row)));
    own_.reset(grown != nullptr ? grown : old);
    if (grown == nullptr) throw std::bad_alloc();
    if (shared_) std::copy_n(rows_, size_, grown);
    shared_.reset();
    rows_ = grown;
    capacity_ = capacity;
  }

  void swap(SharedRows& other) noexcept {
    own_.swap(other.own_);
    shared_.swap(other.shared_);
    std::swap(rows_, other.rows_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::unique_ptr<Row, FreeDeleter> own_;
  std::shared_ptr<Row> shared_;
  Row* rows_ = nullptr;  ///< Those of whichever of the two is set.
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;  ///< It is 0 while the rows are shared, so that any change copies them first.
};

}  // namespace jeheap::detail
