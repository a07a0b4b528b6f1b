#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.hpp"
#include "base/scoped.hpp"
#include "symbolize/elf/elf_file.hpp"

struct inflate_state;

namespace jeheap::detail {

/// A section, unpacked, of which only the parts that are held take memory. The rest of `view()` may read as zeros.
///
/// zlib's stream is unpacked a stretch at a time, and its state at the start of each is kept, so that any stretch can
/// be had again. zstd's state cannot be copied, so such a section is always there in full.
class PagedSection : Pinned {
 public:
  /// While it lives, its part of the section is there.
  using Hold = std::shared_ptr<void>;

  /// Such as `.debug_info`, also if stored as `.zdebug_info`. It is empty if the file has none. With `reads_ahead`,
  /// another thread unpacks the next stretch while the last is read, until `is_damaged` has been asked.
  PagedSection(ElfPtr file, std::string_view name, bool reads_ahead = false);
  ~PagedSection();

  [[nodiscard]] std::string_view view() const { return view_; }
  [[nodiscard]] Hold hold(Range part);
  /// Holds the DWARF unit, or line table, that starts there.
  [[nodiscard]] Hold hold_unit(std::uint64_t offset);
  /// Where in the section that byte is, if it is there at all.
  [[nodiscard]] std::optional<std::uint64_t> offset_of(const char* byte) const;
  /// A copy of the string that starts there.
  [[nodiscard]] std::string string_at(std::uint64_t offset);
  /// Holds all of it from now on.
  void keep_whole();
  /// Gives back the memory of the parts that are not held.
  void drop_idle() { drop_idle({}); }
  /// The checksum is at the end, so this unpacks what has not been yet. Until then, anything that was read may be
  /// wrong.
  [[nodiscard]] bool is_damaged();

 private:
  struct Stretch {
    std::unique_ptr<inflate_state> start;  ///< Null until the stretch before it has been unpacked.
    unsigned holds = 0;
    unsigned fills = 0;
    bool is_there = false;
  };

  /// `heir` is a stretch that is about to be unpacked, or empty.
  void drop_idle(std::string_view heir);
  void fill(std::size_t index);
  void unpack(std::size_t index);
  /// The state after the stretch, or null if it is damaged.
  [[nodiscard]] std::unique_ptr<inflate_state> inflate(std::size_t index) const;
  [[nodiscard]] std::string_view bytes_of(std::size_t index) const;

  ElfPtr file_;
  std::string_view packed_;  ///< Empty unless it is a zlib stream.
  Pages pages_;
  std::string_view view_;
  std::vector<Stretch> stretches_;
  bool is_whole_ = false;
  bool is_damaged_ = false;
  bool reads_ahead_;
  std::size_t ahead_index_ = 0;
  std::future<std::unique_ptr<inflate_state>>
      ahead_;  ///< It is last, as its end waits for a thread that uses the rest.
};

}  // namespace jeheap::detail
