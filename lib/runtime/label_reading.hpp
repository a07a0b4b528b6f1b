#pragma once

#include <cstddef>
#include <functional>
#include <set>

#include "formats/dump_notes.hpp"
#include "runtime/label_table.hpp"

namespace jeheap::detail {

/// Reads a `LabelTable`, in this process or another. It allocates nothing, and is safe whatever the bytes say.
class LabelReader {
 public:
  /// Copies the part of the table at an offset, or leaves `into` as it is.
  using Copy = std::function<void(std::size_t offset, std::span<char> into)>;
  using Use = std::function<void(std::string_view key, std::string_view value)>;

  explicit LabelReader(Copy copy) : copy_(std::move(copy)) {}
  explicit LabelReader(const LabelTable& own);

  void for_each_label(std::uint32_t set, const Use& use) const;
  /// Adds those sets to the notes, with a warning if any label found no room. This does allocate.
  void describe(const std::set<std::uint32_t>& sets, DumpNotes& notes) const;

 private:
  template <typename Row>
  Row row_at(std::size_t offset, std::size_t index = 0) const;

  Copy copy_;
};

}  // namespace jeheap::detail
