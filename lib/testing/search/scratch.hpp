#pragma once

#include <sys/mman.h>

#include <new>
#include <span>

#include "base/scoped.hpp"

namespace jeheap::detail {

/// A list with room for a fixed number of rows, which start as zeros. It is not on the heap: a search works while other
/// threads are stopped, perhaps inside malloc, and the addresses in its lists must hold nothing.
template <typename Row>
class Scratch : Pinned {
 public:
  /// Throws `std::bad_alloc`.
  explicit Scratch(std::size_t room) : room_(room + 1) {
    void* const memory =
        mmap(nullptr, room_ * sizeof(Row), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    rows_ = static_cast<Row*>(memory);
  }
  ~Scratch() { munmap(rows_, room_ * sizeof(Row)); }

  /// Returns false if there is no room.
  bool add(const Row& row) {
    if (size_ == room_) return false;
    rows_[size_++] = row;
    return true;
  }
  /// Any row within the room, added or not.
  Row& operator[](std::size_t index) const { return rows_[index]; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<Row> rows() const { return {rows_, size_}; }

 private:
  std::size_t room_;
  std::size_t size_ = 0;
  Row* rows_ = nullptr;
};

}  // namespace jeheap::detail
