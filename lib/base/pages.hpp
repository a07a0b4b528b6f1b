#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <string_view>
#include <utility>

namespace jeheap::detail {

/// Memory straight from the kernel. It is in no heap profile, and goes back to the system when destroyed.
class Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages() {
    if (data_ != nullptr) ::munmap(data_, size_);
  }

  /// Both give empty pages on failure.
  static Pages zeroed(std::size_t size) {
    Pages pages(size, MAP_ANONYMOUS, -1);
    if (pages.data_ != nullptr) ::madvise(pages.data_, size, MADV_HUGEPAGE);  // faults are a third of unpacking
    return pages;
  }
  static Pages of_file(int descriptor, std::size_t size) { return {size, 0, descriptor}; }

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {data_, size_}; }

 private:
  // Private and writable, since libelf may write to an image in memory.
  Pages(std::size_t size, int flags, int descriptor) {
    void* data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, descriptor, 0);
    if (data == MAP_FAILED) return;
    data_ = static_cast<char*>(data);
    size_ = size;
  }

  char* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace jeheap::detail
