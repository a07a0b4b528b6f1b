#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/stack_memory.hpp"
#include "testing/tracking/stack_table.hpp"

// A record of eight bytes for each live object, found by its address and changed without a lock.
//
// It leans on one fact about jemalloc: the objects that start in one page are all of one size, and lie side by side.
// So a page needs only as many records as it has slots, and a division leads from an address to its record.
namespace jeheap::detail {

/// How a leak check treats an object.
enum class Standing : std::uint8_t {
  ordinary,
  lasting,   ///< It was allocated by a one-time initialiser, and so is a leak only if it is lost.
  ignored,   ///< It is never a leak, and holds whatever it points to.
  own,       ///< It is jeheap's, and may hold what the program gave to jeheap.
  checks,    ///< It is a leak check's. The addresses in it hold nothing.
  shunned,   ///< This is a free slot to which a stale pointer leads. An object here would seem to be held.
  withheld,  ///< Such a slot was allocated, and the tracker has kept it from the program.
};

/// Time, as the leak checks count it. It moves on whenever a scope opens or a search begins.
using Epoch = std::uint32_t;

struct ObjectRecord {
  Epoch born;  ///< 0 in a free slot.
  StackRef stack : stack_ref_bits;
  Standing standing : 3;
  bool lost : 1;      ///< A search has found it so, and listed it.
  bool shallow : 1;   ///< The last search came to it early, from a variable. A partial search checks it again.
  bool in_dumps : 1;  ///< It was allocated inside a scope, and jemalloc took no sample of it.

  [[nodiscard]] bool is_live() const { return born != 0; }
  [[nodiscard]] bool is_programs() const { return is_live() && standing <= Standing::lasting; }
};
static_assert(std::atomic<ObjectRecord>::is_always_lock_free);

/// The objects that start in one page. The records follow it in memory.
struct PageRecords {
  Address page;
  PageRecords* next;
  std::atomic<std::uint64_t> object_size;
  std::uint32_t first_slot;  ///< The slots of all pages are numbered in one series.
  std::atomic<Epoch> latest_birth;
  /// 2^32 over the size, rounded up. Multiplying by it divides an offset in a page exactly, and far more quickly.
  std::atomic<std::uint32_t> reciprocal;
  std::atomic<std::uint16_t> first_offset;
  std::uint16_t slot_count;
  /// It may have an object that even a partial search must look at: a shallow, ignored or withheld one.
  std::atomic<bool> watched;

  [[nodiscard]] std::uint32_t index_at(std::uint32_t offset) const {
    return static_cast<std::uint32_t>(std::uint64_t{offset} * reciprocal.load(std::memory_order_relaxed) >> 32U);
  }
  std::span<std::atomic<ObjectRecord>> records() {
    return {reinterpret_cast<std::atomic<ObjectRecord>*>(this + 1), slot_count};
  }
};

/// A place for an object, live or not. It is false if there is none.
struct ObjectSlot {
  PageRecords* page = nullptr;
  std::uint32_t index = 0;

  explicit operator bool() const { return page != nullptr; }
  [[nodiscard]] ObjectRecord read() const { return page->records()[index].load(std::memory_order_relaxed); }
  void write(ObjectRecord record) const { page->records()[index].store(record, std::memory_order_relaxed); }
  /// Writes unless another thread has changed the record since it was `before`.
  [[nodiscard]] bool replace(ObjectRecord before, ObjectRecord after) const {
    return page->records()[index].compare_exchange_strong(before, after, std::memory_order_relaxed);
  }
  /// It does nothing unless the slot is free.
  void shun() const {
    ObjectRecord shunned = {};
    shunned.standing = Standing::shunned;
    static_cast<void>(replace({}, shunned));
  }
  [[nodiscard]] std::uint32_t number() const { return page->first_slot + index; }
  [[nodiscard]] std::uint64_t size() const { return page->object_size.load(std::memory_order_relaxed); }
  [[nodiscard]] Address start() const {
    return page->page + page->first_offset.load(std::memory_order_relaxed) + index * size();
  }
};

// A table with a row for each page has two levels, of which the second has a leaf for each GiB that is in use.
constexpr unsigned leaf_bits = 30;
constexpr std::size_t leaf_count = std::size_t{1} << (48 - leaf_bits);
constexpr std::size_t pages_in_leaf = (std::size_t{1} << leaf_bits) / page_size;
constexpr std::size_t leaf_of(Address address) { return (address >> leaf_bits) % leaf_count; }
constexpr std::size_t page_in_leaf(Address address) { return address / page_size % pages_in_leaf; }

class ObjectTable {
 public:
  /// The slot for an object that jemalloc has just given out. `size` is that of its class.
  ObjectSlot slot_for_new(Address start, std::uint64_t size) {
    const auto offset = static_cast<std::uint32_t>(start % page_size);
    PageRecords* page = page_at(start);
    if (page != nullptr && page->object_size.load(std::memory_order_acquire) == size) [[likely]] {
      const std::uint32_t index = page->index_at(offset);
      if (page->first_offset.load(std::memory_order_relaxed) + index * size == offset) [[likely]]
        return {page, index};
    }
    page = lay_out(start, size);
    return {page, page->index_at(offset)};
  }

  /// The slot that starts in the address's page, at or before it.
  [[nodiscard, gnu::always_inline]] ObjectSlot slot_at(Address address) const {
    PageRecords* const page = page_at(address);
    if (page == nullptr) return {};
    const auto offset =
        static_cast<std::uint32_t>(address % page_size) - page->first_offset.load(std::memory_order_relaxed);
    const std::uint32_t index = page->index_at(offset);
    return offset < page_size && index < page->slot_count ? ObjectSlot{page, index} : ObjectSlot{};
  }

  /// The live object that holds the address, if it starts in that page or the one before.
  [[nodiscard]] ObjectSlot object_near(Address address) const {
    for (const Address at : {address, address / page_size * page_size - 1}) {
      if (const ObjectSlot slot = slot_at(at); slot && slot.read().is_live() && address - slot.start() < slot.size())
        return slot;
    }
    return {};
  }

  /// Calls `use(slot, record)` for each live object in the pages that `wanted` accepts.
  template <typename Wanted, typename Use>
  void for_each(Wanted wanted, Use use) const {
    for (PageRecords* page = pages(); page != nullptr; page = page->next) {
      if (!wanted(*page)) continue;
      for (ObjectSlot slot{page, 0}; slot.index < page->slot_count; ++slot.index) {
        if (const ObjectRecord record = slot.read(); record.is_live()) use(slot, record);
      }
    }
  }

  [[nodiscard]] PageRecords* pages() const { return latest_page_.load(std::memory_order_acquire); }
  [[nodiscard]] std::uint32_t slot_count() const { return slot_count_; }

 private:
  using Leaf = std::atomic<PageRecords*>;

  [[nodiscard, gnu::always_inline]] PageRecords* page_at(Address address) const {
    const std::atomic<Leaf*>* const leaves = leaves_.load(std::memory_order_acquire);
    if (leaves == nullptr) return nullptr;
    const Leaf* const leaf = leaves[leaf_of(address)].load(std::memory_order_acquire);
    return leaf != nullptr ? leaf[page_in_leaf(address)].load(std::memory_order_acquire) : nullptr;
  }

  PageRecords* lay_out(Address start, std::uint64_t size);

  std::atomic<std::atomic<Leaf*>*> leaves_ = nullptr;
  std::atomic<PageRecords*> latest_page_ = nullptr;
  std::atomic<std::uint32_t> slot_count_ = 0;
};

inline constinit ObjectTable object_table;

}  // namespace jeheap::detail
