#include "symbolize/elf/unpack.hpp"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include <memory>

#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

constexpr std::uint64_t zlib_method = 1;
constexpr std::uint64_t zstd_method = 2;

struct Packed {
  std::uint64_t method = 0;
  std::uint64_t size = 0;
  std::string_view bytes;
};

Packed read_standard_header(std::string_view stored, bool wide) {
  ByteReader reader(stored);
  const std::size_t word = wide ? 8 : 4;
  Packed packed;
  packed.method = reader.fixed(word) & 0xffffffffU;
  packed.size = reader.fixed(word);
  reader.take(word);
  packed.bytes = reader.rest();
  return packed;
}

Packed read_gnu_header(std::string_view stored) {
  ByteReader reader(stored);
  Packed packed;
  packed.method = reader.take(4) == "ZLIB" ? zlib_method : 0;
  packed.size = __builtin_bswap64(reader.fixed(8));
  packed.bytes = reader.rest();
  return packed;
}

bool unpack(const Packed& packed, const Pages& into) {
  if (packed.method == zstd_method) {
    return ZSTD_decompress(into.data(), into.size(), packed.bytes.data(), packed.bytes.size()) == into.size();
  }
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return packed.method == zlib_method && inflater &&
         libdeflate_zlib_decompress(inflater.get(), packed.bytes.data(), packed.bytes.size(), into.data(), into.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

std::string_view Unpacker::section(std::string_view name) {
  const ElfFile::Section* standard = file_->section(name);
  if (standard != nullptr && !standard->compressed) return standard->bytes;
  const ElfFile::Section* stored = standard != nullptr ? standard : file_->section(".z" + std::string(name.substr(1)));
  if (stored == nullptr) return {};

  const Packed packed = standard != nullptr
                            ? read_standard_header(stored->bytes, file_->header.e_ident[EI_CLASS] == ELFCLASS64)
                            : read_gnu_header(stored->bytes);
  if (packed.size == 0) return {};
  const bool plausible = packed.size / 4096 < packed.bytes.size();
  Pages pages = plausible ? Pages::zeroed(packed.size) : Pages();
  const bool whole = pages.data() != nullptr && unpack(packed, pages);
  file_->release(stored->bytes);
  met_damage_ = met_damage_ || !whole;
  return whole ? unpacked_.emplace_back(std::move(pages)).view() : std::string_view();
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
