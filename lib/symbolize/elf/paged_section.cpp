#include "symbolize/elf/paged_section.hpp"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "base/parallel.hpp"
#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t huge_page = 2U << 20U;
constexpr std::size_t stretch_size = 2 * huge_page;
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

std::uint8_t* as_inflaters(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): ISA-L takes the size in another field.
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
}

// Pages that are handed on need not be zeroed again, which is a tenth of the time for a large file. Linux before 5.7
// refuses.
bool move_pages(std::string_view from, std::string_view to) {
  constexpr int keep_source_mapped = 4;  // MREMAP_DONTUNMAP, which older C libraries lack
  return from.size() == stretch_size && to.size() == stretch_size &&
         mremap(as_inflaters(from), stretch_size, stretch_size, MREMAP_MAYMOVE | MREMAP_FIXED | keep_source_mapped,
                as_inflaters(to)) != MAP_FAILED;
}

}  // namespace

PagedSection::PagedSection(ElfPtr file, std::string_view name, bool reads_ahead)
    : file_(std::move(file)), reads_ahead_(reads_ahead) {
  const ElfFile::Section* standard = file_->section(name);
  if (standard != nullptr && !standard->compressed) {
    view_ = standard->bytes;
    stretches_.resize((view_.size() + stretch_size - 1) / stretch_size);
    return;
  }
  const ElfFile::Section* stored = standard != nullptr ? standard : file_->section(".z" + std::string(name.substr(1)));
  if (stored == nullptr) return;
  const Packed packed = standard != nullptr
                            ? read_standard_header(stored->bytes, file_->header.e_ident[EI_CLASS] == ELFCLASS64)
                            : read_gnu_header(stored->bytes);
  if (packed.size == 0) return;
  // Stretches that start on huge pages take far fewer faults, but a small section would waste most of one.
  const std::size_t alignment = packed.size > stretch_size ? huge_page : 1;
  if (packed.size / 4096 < packed.bytes.size()) pages_ = Pages::zeroed(packed.size + alignment);
  char* const start = pages_.data() + -reinterpret_cast<std::uintptr_t>(pages_.data()) % alignment;
  if (start != nullptr && packed.method == zlib_method) {
    packed_ = packed.bytes;
    stretches_.resize((packed.size + stretch_size - 1) / stretch_size);
    inflate_state& state = *(stretches_[0].start = std::make_unique<inflate_state>());
    isal_inflate_init(&state);
    state.crc_flag = ISAL_ZLIB;
    state.next_in = as_inflaters(packed_);
  } else {
    is_damaged_ = start == nullptr || packed.method != zstd_method ||
                  ZSTD_decompress(start, packed.size, packed.bytes.data(), packed.bytes.size()) != packed.size;
    file_->release(packed.bytes);
  }
  if (!is_damaged_) view_ = {start, packed.size};
}

PagedSection::~PagedSection() = default;

std::string_view PagedSection::bytes_of(std::size_t index) const {
  return view_.substr(index * stretch_size, stretch_size);
}

std::unique_ptr<inflate_state> PagedSection::inflate(std::size_t index) const {
  const bool is_last = index + 1 == stretches_.size();
  auto state = std::make_unique<inflate_state>(*stretches_[index].start);
  const std::string_view input = packed_.substr(static_cast<std::size_t>(state->next_in - as_inflaters(packed_)));
  const std::string_view output = bytes_of(index);
  state->avail_in = static_cast<std::uint32_t>(std::min<std::size_t>(input.size(), 1U << 30U));
  state->next_out = as_inflaters(output);
  // A byte to spare lets the stream reach its end, and shows if it is longer than its header says.
  state->avail_out = static_cast<std::uint32_t>(output.size()) + (is_last ? 1 : 0);
  if (isal_inflate(state.get()) != ISAL_DECOMP_OK || state->next_out != as_inflaters(output) + output.size())
    return nullptr;
  // The kernel maps a file's pages around each one that is read, so those before this input go too.
  file_->release(packed_.substr(0, static_cast<std::size_t>(state->next_in - as_inflaters(packed_))));
  return is_last && state->block_state != ISAL_BLOCK_FINISH ? nullptr : std::move(state);
}

void PagedSection::unpack(std::size_t index) {
  std::unique_ptr<inflate_state> after = ahead_.valid() && ahead_index_ == index ? ahead_.get() : inflate(index);
  is_damaged_ = !after;
  if (is_whole_) stretches_[index].start.reset();
  if (is_damaged_ || index + 1 == stretches_.size() || stretches_[index + 1].fills != 0 || stretches_[index + 1].start)
    return;
  stretches_[index + 1].start = std::move(after);
  if (!reads_ahead_) return;
  ahead_index_ = index + 1;
  ahead_ = std::async(std::launch::async | std::launch::deferred, [this] {
    std::unique_ptr<inflate_state> state;
    run_helper.load()([&] { state = inflate(ahead_index_); });
    return state;
  });
}

void PagedSection::drop_idle(std::string_view heir) {
  // What is wanted again and again stays, or references between units could cost a whole pass each.
  constexpr unsigned most_fills = 3;
  for (std::size_t other = 0; other < stretches_.size() && !is_whole_; ++other) {
    Stretch& idle = stretches_[other];
    if (!idle.is_there || idle.holds != 0 || idle.fills >= most_fills) continue;
    idle.is_there = false;
    if (const std::string_view bytes = bytes_of(other); packed_.empty())
      file_->release(bytes);
    else if (move_pages(bytes, std::exchange(heir, {})))
      return;  // The others serve the next heirs.
    else
      madvise(const_cast<char*>(bytes.data()), bytes.size(), MADV_DONTNEED);
  }
}

void PagedSection::fill(std::size_t index) {
  // While this stretch is being read ahead, the next to be unpacked is the one after it.
  const std::size_t next = ahead_.valid() && ahead_index_ == index ? index + 1 : index;
  drop_idle(next < stretches_.size() && stretches_[next].fills == 0 && !(ahead_.valid() && ahead_index_ == next)
                ? bytes_of(next)
                : "");
  if (!is_damaged_ && !packed_.empty()) unpack(index);
  stretches_[index].is_there = true;
  ++stretches_[index].fills;
}

PagedSection::Hold PagedSection::hold(Range part) {
  part = part.within({0, stretches_.empty() ? 0 : view_.size()});
  if (part.empty()) return nullptr;
  const std::span held(&stretches_[part.start / stretch_size], &stretches_[(part.end - 1) / stretch_size] + 1);
  for (Stretch& stretch : held) ++stretch.holds;
  const Hold hold(nullptr, [held](void*) {
    for (Stretch& stretch : held) --stretch.holds;
  });
  for (const Stretch& stretch : held) {
    if (stretch.is_there) continue;
    const auto index = static_cast<std::size_t>(&stretch - stretches_.data());
    std::size_t from = index;
    while (!packed_.empty() && !is_damaged_ && !stretches_[from].start) --from;
    for (; from <= index; ++from) fill(from);
  }
  return hold;
}

PagedSection::Hold PagedSection::hold_unit(std::uint64_t offset) {
  constexpr std::uint64_t longest_length = 12;
  const Hold start = hold({offset, offset + longest_length});
  ByteReader reader(view_, offset);
  std::uint64_t length = reader.fixed(4);
  if (length == 0xffffffffU) length = reader.fixed(8);
  return hold({offset, offset + longest_length + std::min<std::uint64_t>(length, view_.size())});
}

std::optional<std::uint64_t> PagedSection::offset_of(const char* byte) const {
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(byte) - reinterpret_cast<std::uintptr_t>(view_.data());
  return offset < view_.size() ? std::optional(offset) : std::nullopt;
}

std::string PagedSection::string_at(std::uint64_t offset) {
  std::string text;
  while (offset < view_.size()) {
    const std::string_view rest = bytes_of(offset / stretch_size).substr(offset % stretch_size);
    const Hold held = hold({offset, offset + rest.size()});
    const std::size_t end = rest.find('\0');
    text += rest.substr(0, end);
    if (end != std::string_view::npos) break;
    offset += rest.size();
  }
  return text;
}

void PagedSection::keep_whole() {
  is_whole_ = true;
  static_cast<void>(hold({0, view_.size()}));
}

bool PagedSection::is_damaged() {
  if (!packed_.empty() && stretches_.back().fills == 0) static_cast<void>(hold({view_.size() - 1, view_.size()}));
  return is_damaged_;
}

}  // namespace jeheap::detail
