#pragma once

#include <span>
#include <string_view>

// A remedy often tells its reader to set something. A program that uses the library sets an option, and a user of the
// tool passes a flag. So the library writes every such name through `option`, and the tool supplies its own names.
namespace jeheap::detail {

struct OptionName {
  std::string_view in_library;  ///< Such as `LoadOptions::max_depth`.
  std::string_view in_tool;     ///< Such as `--max-depth`.
};

/// It is empty unless the tool sets it, which it does once, before it starts any thread.
inline constinit std::span<const OptionName> renamed_options;

/// What this program's user calls an option or a call of the library.
inline std::string_view option(std::string_view in_library) {
  for (const OptionName& name : renamed_options) {
    if (name.in_library == in_library) return name.in_tool;
  }
  return in_library;
}

}  // namespace jeheap::detail
