#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/hash.hpp"
#include "base/tables.hpp"

namespace jeheap::detail {

template <typename Value>
class NumberMap : public tsl::robin_map<std::uint64_t, Value, MixHash> {
 public:
  NumberMap() { static_cast<void>(prepared); }
  NumberMap(std::initializer_list<std::pair<std::uint64_t, Value>> entries) : NumberMap() { this->insert(entries); }

  /// The key's value, which `make` gives when it is first asked for. It is valid until the next key is added.
  template <typename Make>
  const Value& find_or_make(std::uint64_t key, Make make) {
    const auto found = this->find(key);
    return (found != this->end() ? found : this->emplace(key, make()).first)->second;
  }

 private:
  // The first map of each type calls atexit. A child that was forked while another thread was in dlclose would wait
  // there for ever, so that map is made when the library is loaded.
  static inline const bool prepared = tsl::robin_map<std::uint64_t, Value, MixHash>().empty();
};

template <typename High, typename Low>
std::uint64_t pair_key(High high, Low low) {
  return std::uint64_t{static_cast<std::uint32_t>(high)} << 32U | static_cast<std::uint32_t>(low);
}

template <typename Item>
std::string_view as_bytes(std::span<const Item> items) {
  static_assert(std::has_unique_object_representations_v<Item>, "padding would make equal items differ");
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

/// Finds the rows of one table by their content. It holds hashes and ids only, so the table stays flat.
template <typename Id>
class Interner {
 public:
  template <typename Item>
  Id intern(Sequences<Id, Item>& table, std::span<const Item> items) {
    if (items.empty()) return Id{};
    return find_or_add(as_bytes(items), [&](Id id) { return as_bytes(table[id]); }, [&] { return table.add(items); });
  }

  /// Interns each of a few sequences, and calls `use(id)` for each in turn. In a large table, most of a lookup is a
  /// wait for memory, and these waits overlap.
  template <typename Item, typename Use>
  void intern_each(Sequences<Id, Item>& table, std::span<const std::vector<Item>> batch, Use use) {
    std::vector<std::pair<std::uint64_t, Id>> guesses;
    guesses.reserve(batch.size());
    for (const std::span<const Item> items : batch) guesses.emplace_back(hash_of(as_bytes(items)), Id{});
    for (auto& [hash, id] : guesses) {
      if (const auto found = ids_.find(hash); found != ids_.end()) id = found->second;
    }
    for (const auto& guess : guesses) __builtin_prefetch(table[guess.second].data());
    for (auto guess = guesses.begin(); const std::span<const Item> items : batch) {
      const Id id = guess++->second;
      use(as_bytes(table[id]) == as_bytes(items) ? id : intern(table, items));
    }
  }

  template <typename Row>
  Id intern(Table<Id, Row>& table, const Row& row) {
    const auto bytes = [](const Row& one) { return as_bytes(std::span<const Row>(&one, 1)); };
    return find_or_add(bytes(row), [&](Id id) { return bytes(table[id]); }, [&] { return table.add(row); });
  }

 private:
  static std::uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

  template <typename Get, typename Add>
  Id find_or_add(std::string_view bytes, Get get, Add add) {
    for (std::uint64_t hash = hash_of(bytes);; ++hash) {
      const auto found = ids_.find(hash);
      if (found == ids_.end()) return ids_.emplace(hash, add()).first->second;
      if (get(found->second) == bytes) return found->second;
    }
  }

  NumberMap<Id> ids_;
};

/// Distinct texts, each with an id. Id 0 is the empty text.
template <typename Id>
class TextSet {
 public:
  Id intern(std::string_view text) { return interner_.intern(texts_, std::span<const char>(text)); }
  /// It is valid until the next text is added.
  std::string_view operator[](Id id) const { return {texts_[id].data(), texts_[id].size()}; }
  [[nodiscard]] std::size_t size() const { return texts_.size(); }
  [[nodiscard]] auto ids() const { return texts_.ids(); }

 private:
  Sequences<Id, char> texts_;
  Interner<Id> interner_;
};

}  // namespace jeheap::detail
