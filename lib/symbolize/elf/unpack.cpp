#include "symbolize/elf/unpack.hpp"

#include <isa-l/crc.h>
#include <lzma.h>

namespace jeheap::detail {

std::string_view Unpacker::section(std::string_view name) {
  PagedSection& section = sections_.emplace_back(file_, name);
  section.keep_whole();
  met_damage_ = met_damage_ || section.is_damaged();
  return section.is_damaged() ? std::string_view() : section.view();
}

std::uint32_t crc32_of(std::string_view bytes, std::uint32_t earlier) {
  return crc32_gzip_refl(earlier, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

ElfPtr open_mini_debug_info(const ElfFile& file) {
  const ElfFile::Section* section = file.section(".gnu_debugdata");
  if (section == nullptr) return nullptr;
  // The unpacked size is not stored in front, but pages that are never touched cost nothing.
  Pages image = Pages::zeroed(std::min<std::size_t>(section->bytes.size() * 200 + (1U << 20U), 1U << 30U));
  std::uint64_t memory_limit = 1U << 30U;
  std::size_t read = 0;
  std::size_t written = 0;
  const lzma_ret result = lzma_stream_buffer_decode(
      &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(section->bytes.data()), &read,
      section->bytes.size(), reinterpret_cast<std::uint8_t*>(image.data()), &written, image.size());
  return result == LZMA_OK ? ElfFile::from_memory(std::move(image), file.path).file : nullptr;
}

}  // namespace jeheap::detail
