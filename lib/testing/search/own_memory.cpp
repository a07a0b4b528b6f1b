#include "testing/search/own_memory.hpp"

namespace jeheap::detail {

bool OwnMemory::is_used(Address address, Address end, bool is_shared) {
  constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62U;
  constexpr std::uint64_t of_file_or_shared = std::uint64_t{1} << 61U;
  const std::uint64_t page = address / page_size;
  if (!mapped_pages_.holds(page)) {
    mapped_pages_ = {page, std::min(page + 512, (end + page_size - 1) / page_size)};
    const std::size_t bytes = mapped_pages_.size() * sizeof(std::uint64_t);
    if (pread(page_map_.get(), &page_entries_[0], bytes, static_cast<off_t>(page * sizeof(std::uint64_t))) !=
        static_cast<ssize_t>(bytes))
      std::fill_n(&page_entries_[0], mapped_pages_.size(), present_or_swapped);
  }
  const std::uint64_t entry = page_entries_[page - mapped_pages_.start];
  return (entry & present_or_swapped) != 0 && (is_shared || (entry & of_file_or_shared) == 0);
}

Range OwnMemory::next_used_part(Range range, bool is_shared) {
  // Asking about a few pages takes longer than reading them.
  if (range.size() <= piece_size / 2) return range;
  const auto page_after = [](Address address) { return address / page_size * page_size + page_size; };
  while (!range.empty() && !is_used(range.start, range.end, is_shared)) range.start = page_after(range.start);
  Address end = page_after(range.start);
  while (end < range.end && end + page_size - range.start <= piece_size && is_used(end, range.end, is_shared))
    end += page_size;
  return range.within({range.start, end});
}

std::size_t OwnMemory::copy(Address start, std::size_t size) {
  const iovec to = {&buffer_[0], size};
  const iovec from = {reinterpret_cast<void*>(start), size};
  const ssize_t copied = process_vm_readv(thread_, &to, 1, &from, 1, 0);
  if (copied >= 0 || errno == EFAULT) return static_cast<std::size_t>(std::max<ssize_t>(copied, 0));
  // A sandbox has refused the call. Taking the memory for empty would make all that it holds a leak.
  size = std::min(size, page_size - start % page_size);
  std::size_t done = 0;
  for (; done < from.iov_len && is_readable(start + done);
       done += size, size = std::min(from.iov_len - done, page_size))
    std::memcpy(&buffer_[done], reinterpret_cast<const void*>(start + done), size);
  return done;
}

}  // namespace jeheap::detail
