#include "testing/search/marking.hpp"

#include "retention/pointer_patterns.hpp"
#include "testing/tracking/stale_pages.hpp"

namespace jeheap::detail {

// Programs keep tags and counts above the bits of an address, and it must still count.
#ifdef __x86_64__
constexpr Address address_mask = (Address{1} << 47U) - 1;
#else
constexpr Address address_mask = (Address{1} << 48U) - 1;
#endif

Marking::Marking(Goal goal, const OpenStreams& streams) : goal_(goal), streams_(streams) {
  for (PageRecords* page = object_table.pages(); page != nullptr; page = page->next) {
    const ObjectSlot first{page, 0};
    heap_ = {std::min(heap_.start, page->page), std::max(heap_.end, page->page + page_size + first.size())};
    if (first.size() > page_size && first.read().is_live())
      large_.add({{first.start(), first.start() + first.size()}, page});
    if (const char top = top_byte_of(page->page); goal.is_wide && top != 0 && top_bytes_.find(top) == std::string::npos)
      top_bytes_ += top;
  }
  std::ranges::sort(large_.rows(), {}, [](const Large& large) { return large.range.start; });
  if (goal.is_partial)
    for_each_unreached(
        [this](ObjectSlot /*slot*/, ObjectRecord record) { suspects_left_ += is_suspect(record) ? 1 : 0; });
}

Marking::Large* Marking::large_at(Address address) const {
  const auto after =
      std::ranges::upper_bound(large_.rows(), address, {}, [](const Large& large) { return large.range.start; });
  return after != large_.rows().begin() && after[-1].range.holds(address) ? &after[-1] : nullptr;
}

ObjectSlot Marking::object_at(Address address) const {
  if (const ObjectSlot slot = object_table.object_near(address)) return slot;
  const Large* const large = large_at(address);
  return large != nullptr ? ObjectSlot{large->page, 0} : ObjectSlot{};
}

const Holding* Marking::holding_of(ObjectSlot slot) const {
  const std::uint32_t holding = slot.number() < slot_count_ ? holding_by_slot_[slot.number()] : 0;
  return holding != 0 ? &holdings_[holding - 1] : nullptr;
}

std::uint32_t Marking::add_holding(Holding holding) {
  holdings_.add(holding);
  return static_cast<std::uint32_t>(holdings_.size());
}

void Marking::claim(ObjectSlot slot, std::uint32_t holding) {
  holding_by_slot_[slot.number()] = holding;
  const ObjectRecord record = slot.read();
  if (record.standing == Standing::withheld || (record.standing == Standing::own && !goal_.is_wide)) return;
  // A check may have made one of the C library's lists grow, such as that of `atexit`.
  if (record.standing == Standing::checks && !holdings_[holding - 1].area->is_c_librarys) return;
  queue_.add({reinterpret_cast<Address>(slot.page) & 0xffff'ffff'ffffU, static_cast<std::uint16_t>(slot.index)});
  if (is_suspect(record) && suspects_left_ != 0) --suspects_left_;
  if (holdings_[holding - 1].is_doubtful && record.is_programs() &&
      (record.shallow || record.born >= goal_.last_search))
    ++newly_doubted_;
  ObjectRecord judged = record;
  judged.shallow = ++work_ < shallow_until_;
  if (record.is_programs() && judged.shallow != record.shallow && slot.replace(record, judged) && judged.shallow)
    slot.page->watched = true;
}

void Marking::scan(Address start, std::string_view bytes, const RootArea* area, std::uint32_t holding) {
  const auto range_at = [this](Address address) {
    const ObjectSlot slot = heap_.holds(address) ? object_at(address) : ObjectSlot{};
    return slot ? Range{slot.start(), slot.start() + slot.size()} : Range{};
  };
  const auto follow = [&](std::size_t offset, Address address) {
    const ObjectSlot slot = object_at(address);
    if (const Address word = word_in(bytes, offset); looks_like_number(word, address, slot ? slot.start() : address)) {
      if (Large* const large = may_be_tagged(word, address) ? large_at(address) : nullptr) large->is_behind_tag = true;
      return;
    }
    if (area != nullptr && is_extent_map_key(bytes, offset)) return;
    if (!slot) {
      if (!goal_.shuns) return;
      stale_pages.note(address, goal_.now);
      if (const ObjectSlot free_slot = object_table.slot_at(address)) free_slot.shun();
      return;
    }
    if (slot.number() >= slot_count_ || holding_by_slot_[slot.number()] != 0 ||
        streams_.is_link(start + offset, address))
      return;
    Holding found = holding != 0 ? holdings_[holding - 1] : Holding{area, start + offset, false};
    if (!is_finishing_) {
      found.is_doubtful = is_end_of_buffer(bytes, offset, range_at);
      // In a FILE there is no doubt.
      if (found.is_doubtful && streams_.has_field_at(start + offset)) return;
      if ((found.is_doubtful || (goal_.is_wide && slot.read().standing == Standing::own)) &&
          put_off_.add({slot, found}))
        return;
    }
    claim(slot, holding != 0 ? holding : add_holding(found));
  };
  work_ += bytes.size() / 256;
  // The kernel gives the heap its new memory downwards, so that is where a stale pointer may yet find an object.
  constexpr Address room_to_grow = Address{8} << 30U;
  const Range heap = {heap_.start - (goal_.shuns ? std::min(heap_.start, room_to_grow) : 0), heap_.end};
  for (std::size_t offset = 0; offset + sizeof(Address) <= bytes.size(); offset += sizeof(Address)) {
    if (const Address address = word_in(bytes, offset) & address_mask; address - heap.start < heap.end - heap.start)
        [[unlikely]]
      follow(offset, address);
  }
  find_packed_pointers(bytes, top_bytes_, range_at,
                       [&](std::size_t offset) { follow(offset, word_in(bytes, offset)); });
}

void Marking::add_roots(const RootArea& area, Range range) {
  memory_.scan(range, area.is_shared, [&](Address start, std::string_view bytes) {
    scan(start, bytes, &area, 0);
    return !is_done();
  });
}

void Marking::add_roots(const RootArea& area, std::span<const Address> words) {
  for (const Address& word : words) scan(0, {reinterpret_cast<const char*>(&word), sizeof word}, &area, 0);
}

void Marking::add_ignored_objects() {
  object_table.for_each(
      [](const PageRecords& page) { return page.watched.load(); },
      [&](ObjectSlot slot, ObjectRecord record) {
        if (record.standing == Standing::ignored && slot.number() < slot_count_ && holding_of(slot) == nullptr)
          claim(slot, add_holding({&ignored_objects_, 0, false}));
      });
}

void Marking::spread() {
  while (next_in_queue_ < queue_.size() && !is_done()) {
    const Queued queued = queue_[next_in_queue_++];
    const ObjectSlot slot{reinterpret_cast<PageRecords*>(Address{queued.page}),
                          static_cast<std::uint32_t>(queued.index)};
    const Range range{slot.start(), slot.start() + slot.size()};
    const auto scan_part = [&, holding = holding_by_slot_[slot.number()]](Address start, std::string_view bytes) {
      scan(start, bytes, nullptr, holding);
      return !is_done();
    };
    // The program may have protected a whole page of its own, as the guard of a fiber's stack.
    if (range.size() < page_size)
      scan_part(range.start, {reinterpret_cast<const char*>(range.start), range.size()});
    else
      memory_.scan(range, false, scan_part);
  }
}

void Marking::finish() {
  spread();
  leave_the_shallows();
  is_finishing_ = true;
  for (const bool doubtful : {false, true}) {
    for (const auto& [slot, holding] : put_off_.rows()) {
      if (holding.is_doubtful == doubtful && holding_of(slot) == nullptr) claim(slot, add_holding(holding));
    }
    spread();
  }
}

}  // namespace jeheap::detail
