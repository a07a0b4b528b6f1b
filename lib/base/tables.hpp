#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "base/shared_rows.hpp"

namespace jeheap::detail {

template <typename Id>
constexpr std::size_t index_of(Id id) {
  return static_cast<std::size_t>(id);
}

/// Counts through the first `count` values of an id type.
template <typename Id>
auto first_ids(std::size_t count) {
  return std::views::iota(std::size_t{0}, count) |
         std::views::transform([](std::size_t i) { return static_cast<Id>(i); });
}

/// A vector that only its own id type can index.
template <typename Id, typename Row, typename Rows = std::vector<Row>>
class Table {
 public:
  Table() = default;
  explicit Table(std::size_t size, const Row& row = {}) : rows_(size, row) {}

  Id add(Row row) {
    rows_.push_back(std::move(row));
    return static_cast<Id>(rows_.size() - 1);
  }
  void resize(std::size_t size) { rows_.resize(size); }
  void share() { rows_.share(); }

  decltype(auto) operator[](Id id) { return rows_[index_of(id)]; }
  decltype(auto) operator[](Id id) const { return rows_[index_of(id)]; }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] auto ids() const { return first_ids<Id>(size()); }
  auto begin() { return rows_.begin(); }
  auto end() { return rows_.end(); }
  [[nodiscard]] auto begin() const { return rows_.begin(); }
  [[nodiscard]] auto end() const { return rows_.end(); }

 private:
  Rows rows_;
};

template <typename Id, typename Row>
using SharedTable = Table<Id, Row, SharedRows<Row>>;

/// Many short sequences in one allocation. Id 0 is the empty sequence. Adding one invalidates earlier spans.
template <typename Id, typename Item>
class Sequences {
 public:
  Sequences() { starts_.resize(2); }

  Id add(std::span<const Item> items) {
    items_.append(items);
    starts_.push_back(items_.size());
    return static_cast<Id>(size() - 1);
  }
  void share() { items_.share(), starts_.share(); }

  std::span<const Item> operator[](Id id) const {
    const std::size_t start = starts_[index_of(id)];
    return {items_.begin() + start, starts_[index_of(id) + 1] - start};
  }
  void prefetch_place(Id id) const { __builtin_prefetch(&starts_[index_of(id)]); }
  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] auto ids() const { return first_ids<Id>(size()); }

 private:
  SharedRows<Item> items_;
  SharedRows<std::size_t> starts_;
};

}  // namespace jeheap::detail
