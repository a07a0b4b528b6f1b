#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "symbolize/answers.hpp"
#include "symbolize/elf/paged_section.hpp"

namespace jeheap::detail {

enum class NameId : std::uint32_t { none };

/// Functions' names, which are noted while the entries are walked and spelled afterwards. Entries refer to their
/// strings in any order, so waiting lets one pass read them all, and `.debug_str` is never in memory as a whole.
class FunctionNames {
 public:
  enum class Text : std::uint32_t { none };

  /// A function, or something around its declaration.
  struct Part {
    int tag;
    Text linkage_name;
    Text name;
  };

  struct Name {
    StringId symbol = {};
    StringId scope = {};
  };

  /// The section must outlive it.
  explicit FunctionNames(PagedSection& strings) : strings_(strings) {}

  /// For a string that libdw points to, or null. One that lies in any other section is copied at once.
  Text note(const char* text);
  /// The function comes first, and then whatever encloses it, from the inside out.
  NameId add(std::span<const Part> parts);
  /// The result is indexed by `NameId`.
  std::vector<Name> spell(Answers& answers) &&;

 private:
  struct Unread {
    std::uint64_t offset;
    Text text;
  };

  [[nodiscard]] std::string_view operator[](Text text) const { return texts_[static_cast<std::size_t>(text)]; }
  [[nodiscard]] std::string scope_of(std::span<const Part> parts) const;

  PagedSection& strings_;
  std::vector<std::string> texts_ = std::vector<std::string>(1);
  std::vector<Unread> unread_;
  std::vector<std::vector<Part>> functions_;
};

}  // namespace jeheap::detail
