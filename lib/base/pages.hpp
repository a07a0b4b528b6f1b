#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <string_view>

namespace jeheap::detail {

struct Unmap {
  std::size_t size = 0;
  void operator()(char* start) const { ::munmap(start, size); }
};

/// Memory straight from the kernel. It is in no heap profile, and goes back to the system when destroyed.
class Pages {
 public:
  Pages() = default;

  /// Both give empty pages on failure, and set `errno`.
  static Pages zeroed(std::size_t size) {
    Pages pages(size, MAP_ANONYMOUS, -1);
    if (pages.data_) ::madvise(pages.data(), size, MADV_HUGEPAGE);  // faults are a third of unpacking
    return pages;
  }
  static Pages of_file(int descriptor, std::size_t size) { return {size, 0, descriptor}; }

  [[nodiscard]] char* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return data_ ? data_.get_deleter().size : 0; }
  [[nodiscard]] std::string_view view() const { return {data(), size()}; }

 private:
  // Private and writable, since libelf may write to an image in memory.
  Pages(std::size_t size, int flags, int descriptor) {
    void* data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, descriptor, 0);
    if (data != MAP_FAILED) data_ = {static_cast<char*>(data), Unmap{size}};
  }

  std::unique_ptr<char, Unmap> data_;
};

}  // namespace jeheap::detail
