#pragma once

#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

/// Finds the location of a bare address. Nearly every frame of a dump is looked up here, so unlike a hash map it keeps
/// only ids: it can then be sparse enough that few lookups probe on, and still stay in the processor's cache.
class AddressIndex {
 public:
  /// It adds the location if this index has none for the address. `data` must be the same each time.
  LocationId location_of(std::uint64_t address, ProfileData& data) {
    const std::size_t slot = slot_of(address, data);
    return slots_[slot] != none ? slots_[slot] : add(slot, address, data);
  }

 private:
  static constexpr auto none = static_cast<LocationId>(~std::uint32_t{0});

  [[nodiscard]] std::size_t slot_of(std::uint64_t address, const ProfileData& data) const {
    // The second round keeps evenly spaced addresses from crowding, whatever their distance.
    std::size_t slot = hash_to_bits(MixHash{}(address), bits_);
    while (slots_[slot] != none && data.locations[slots_[slot]].offset != address)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  [[gnu::noinline]] LocationId add(std::size_t slot, std::uint64_t address, ProfileData& data) {
    const LocationId added = slots_[slot] = data.locations.add({address, {}, {}});
    const bool is_small = bits_ < 17;
    if (++count_ * (is_small ? 8 : 2) <= slots_.size()) return added;
    bits_ += is_small ? 2 : 1;
    for (const LocationId id : std::exchange(slots_, std::vector(std::size_t{1} << bits_, none))) {
      if (id != none) slots_[slot_of(data.locations[id].offset, data)] = id;
    }
    return added;
  }

  unsigned bits_ = 11;
  std::vector<LocationId> slots_ = std::vector(std::size_t{1} << bits_, none);
  std::size_t count_ = 0;
};

}  // namespace jeheap::detail
