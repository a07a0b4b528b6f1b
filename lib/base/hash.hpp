#pragma once

#include <cstddef>
#include <cstdint>

// Addresses and indices are too regular for a table whose size is a power of two. Multiplying by 2^64 over the golden
// ratio spreads them, best into the high bits.
namespace jeheap::detail {

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;

/// An index into a table of 2^bits rows.
constexpr std::size_t hash_to_bits(std::uint64_t key, unsigned bits) { return key * golden_ratio >> (64 - bits); }

/// For hash maps, which use the low bits.
struct MixHash {
  std::size_t operator()(std::uint64_t key) const {
    key *= golden_ratio;
    return static_cast<std::size_t>(key ^ (key >> 32U));
  }
};

}  // namespace jeheap::detail
