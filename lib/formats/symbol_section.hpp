#pragma once

#include <functional>
#include <string_view>

#include "base/intern.hpp"
#include "formats/lines.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {

/// The `--- symbol` section at the top of a symbolized dump. The text must outlive it.
class SymbolSection {
 public:
  /// Reads from the section's heading, and leaves `lines` at the dump's header.
  void read(Lines& lines);
  /// Names the locations, given each one's return address in the process.
  void apply(ProfileBuilder& builder, const std::function<std::uint64_t(LocationId)>& address_of) const;

 private:
  NumberMap<std::string_view> names_;
};

}  // namespace jeheap::detail
