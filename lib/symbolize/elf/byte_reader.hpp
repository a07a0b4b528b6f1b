#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace jeheap::detail {

/// Reads little-endian fields. Past the end it gives zeros and is marked failed, so callers may check once.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::uint64_t offset = 0) : rest_(bytes) { take(offset); }

  [[gnu::always_inline]] std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) [[unlikely]]
      failed_ = true, size = rest_.size();
    const std::string_view taken(rest_.begin(), rest_.begin() + size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[gnu::always_inline]] std::uint8_t byte() {
    if (rest_.empty()) [[unlikely]]
      return failed_ = true, 0;
    const char first = rest_.front();
    rest_.remove_prefix(1);
    return static_cast<std::uint8_t>(first);
  }

  [[gnu::always_inline]] std::uint64_t fixed(std::size_t size) {
    std::uint64_t value = 0;
    const std::string_view bytes = take(size);
    for (std::size_t i = 0; i < std::min(bytes.size(), sizeof value); ++i)
      value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
    return value;
  }

  [[gnu::always_inline]] std::uint64_t leb128(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint8_t next = byte();
      if (shift < 64) value |= std::uint64_t{next & 0x7fU} << shift;
      if ((next & 0x80U) != 0) continue;
      const bool negative = is_signed && (next & 0x40U) != 0 && shift + 7 < 64;
      return negative ? value | ~std::uint64_t{0} << (shift + 7) : value;
    }
  }

  std::string_view string() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace jeheap::detail
