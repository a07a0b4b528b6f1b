#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/data.hpp"

namespace jeheap::detail {

enum class SiteId : std::uint32_t {};

/// Stands for a stack that has no frames, or none but the allocator's.
constexpr std::string_view unknown_stack = "(unknown stack)";

/// A frame as reports see it: one function of a location's inline chain, or a location with no name.
struct Site {
  LocationId location;
  const Frame* frame;        ///< Null if it has no name.
  bool standard;             ///< In the language's standard library.
  bool script = false;       ///< A Python, JavaScript or Java function.
  bool interpreter = false;  ///< Part of what runs such functions, if the profile has any.
};

/// Expands stacks into sites, and knows which of them are the allocator's. The profile must outlive it.
class Sites {
 public:
  explicit Sites(const ProfileData& data);

  /// Replaces `sites` with the stack's, innermost first, less the allocator's.
  void expand(StackId stack, std::vector<SiteId>& sites) const;
  /// The stack without the locations that are wholly the allocator's.
  [[nodiscard]] std::span<const LocationId> outside_allocator(StackId stack) const;

  /// Drops the interpreter's frames, and all that the innermost script function called. Where the interpreter works for
  /// itself, its outermost frame stays.
  void hide_interpreter(std::vector<SiteId>& sites) const;

  const Site& operator[](SiteId id) const { return sites_[id]; }
  [[nodiscard]] const Module& module_of(SiteId id) const {
    return data_.modules[data_.locations[sites_[id].location].module];
  }
  [[nodiscard]] const Table<SiteId, Site>& all() const { return sites_; }

  /// The function's name, or else `address_label`.
  [[nodiscard]] std::string label(SiteId id, bool full_name) const;
  /// `module+0xoffset`, or the bare address. Builds that share a file name are numbered, as in `server#2+0x1a`.
  [[nodiscard]] std::string address_label(LocationId location) const;

 private:
  struct Span {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint32_t allocator_count = 0;  ///< How many of the inner sites are the allocator's.
    bool profiler = false;
    bool operator_new = false;
    bool could_be_entry = false;
  };

  [[nodiscard]] bool is_allocator(LocationId id) const { return spans_[id].allocator_count == spans_[id].count; }
  [[nodiscard]] bool bridges(std::span<const LocationId> stack, std::size_t from, std::size_t to) const;

  const ProfileData& data_;
  Table<SiteId, Site> sites_;
  Table<LocationId, Span> spans_;
  Table<ModuleId, std::string> module_labels_;
  bool has_scripts_ = false;
};

}  // namespace jeheap::detail
