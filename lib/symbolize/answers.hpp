#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/intern.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

struct RawFrame {
  StringId symbol;  ///< The linkage name, or else the plain one.
  StringId scope;   ///< For a C++ function with no linkage name, what encloses it, ending in `::`.
  StringId file;
  std::uint32_t line;
  StringId fuller_symbol = {};  ///< For a function with no linkage name, its mangled symbol, which has its parameters.
};

/// What is known of one file's addresses. It owns its strings, so it can come from the file or from the cache.
class Answers {
 public:
  StringId intern(std::string_view text) { return strings_.intern(text); }
  [[nodiscard]] std::string_view text(StringId id) const { return strings_[id]; }
  [[nodiscard]] auto string_ids() const { return strings_.ids(); }

  /// Innermost first. No frames is an answer too.
  void set(std::uint64_t address, std::span<const RawFrame> frames) { by_address_[address] = chains_.add(frames); }
  [[nodiscard]] bool has(std::uint64_t address) const { return by_address_.contains(address); }
  std::span<const RawFrame> operator[](std::uint64_t address) const { return chains_[by_address_.at(address)]; }

  template <typename Use>
  void for_each(Use use) const {
    for (const auto& [address, chain] : by_address_) use(address, chains_[chain]);
  }

 private:
  TextSet<StringId> strings_;
  Sequences<ChainId, RawFrame> chains_;
  NumberMap<ChainId> by_address_;
};

}  // namespace jeheap::detail
