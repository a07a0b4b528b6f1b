#include "process/target.hpp"

#include <elf.h>

namespace jeheap::detail {

void TargetThread::take_registers(const Processor& processor, std::uint32_t type, std::string_view content) {
  constexpr std::size_t fs_base = 21;
  if (type == NT_PRSTATUS) {
    registers.resize(processor.register_count);
    for (std::size_t i = 0; i < registers.size(); ++i) registers[i] = field_at(content, i * word_size);
    stack_pointer = registers[processor.stack_pointer];
    if (processor.machine == EM_X86_64) thread_pointer = registers[fs_base];
  }
  if (type == NT_ARM_TLS) thread_pointer = field_at(content, 0);
  if (type == NT_FPREGSET || type == NT_X86_XSTATE || type == NT_ARM_SVE) {
    for (std::size_t at = 0; at < content.size(); at += word_size) vector_registers.push_back(field_at(content, at));
  }
}

std::string Target::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  Transfer one{address, bytes};
  transfer({&one, 1});
  bytes.resize(one.bytes.size());
  return bytes;
}

std::uint64_t Target::word_at(std::uint64_t address) const { return field_at(bytes_at(address, word_size), 0); }

std::string Target::text_at(std::uint64_t address, std::size_t longest) const {
  const std::string bytes = bytes_at(address, longest);
  return bytes.substr(0, bytes.find('\0'));
}

const TargetMapping* Target::mapping_at(std::uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings, address, {}, [](const auto& one) { return one.range.end; });
  return found != mappings.end() && found->range.holds(address) ? &*found : nullptr;
}

void Target::scan(Range range, std::size_t overlap,
                  const std::function<void(std::uint64_t, std::string_view)>& use) const {
  // This much stays in the processor's cache between the copy and its use. `use` may scan too, so the room is taken.
  constexpr std::size_t piece = 256U << 10U;
  std::string room = std::move(scan_room_);
  room.resize(piece);
  for (const Range& part : used_parts(range)) {
    for (std::uint64_t at = part.start; at < part.end;) {
      Transfer one{at, std::span(room).first(std::min<std::uint64_t>(piece, part.end - at))};
      transfer({&one, 1});
      const std::uint64_t end = at + one.bytes.size();
      if (end != at) use(at, {one.bytes.data(), one.bytes.size()});
      if (end == part.end) break;
      at = one.bytes.size() == piece ? end - overlap : (end / page_size + 1) * page_size;
    }
  }
  scan_room_ = std::move(room);
}

void RecordBatch::read(const Target& target) {
  // Copying this many bytes more takes as long as starting another piece.
  constexpr std::uint64_t widest_gap = 1024;
  constexpr std::uint64_t user_space = std::uint64_t{1} << 56U;
  std::vector<std::pair<std::uint64_t, Record*>> by_address;
  by_address.reserve(records_.size());
  for (Record& record : records_) {
    if (record.address >= user_space) record.size = 0;
    if (record.size != 0) by_address.emplace_back(record.address, &record);
  }
  std::ranges::sort(by_address);
  std::vector<Range> pieces;
  std::uint64_t total = 0;
  for (const auto& [address, record] : by_address) {
    if (pieces.empty() || address > pieces.back().end + widest_gap) pieces.push_back({address, address});
    total += Range{pieces.back().end, address + record->size}.size();
    pieces.back().end = std::max(pieces.back().end, address + record->size);
  }
  std::span<char> room = room_.spare(total);
  std::vector<Transfer> transfers;
  transfers.reserve(pieces.size());
  for (const Range& piece : pieces) {
    transfers.push_back({piece.start, room.first(piece.size())});
    room = room.subspan(piece.size());
  }
  target.transfer(transfers);
  std::size_t piece = 0;
  for (const auto& [address, record] : by_address) {
    while (address >= pieces[piece].end) ++piece;
    const std::uint64_t offset = address - pieces[piece].start;
    if (offset + record->size <= transfers[piece].bytes.size())
      record->bytes = transfers[piece].bytes.data() + offset;
    else
      record->size = 0;
  }
}

}  // namespace jeheap::detail
