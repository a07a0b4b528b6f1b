#pragma once

#include <string>
#include <string_view>

namespace jeheap::detail {

inline bool is_mangled(std::string_view symbol) { return symbol.starts_with("_Z") || symbol.starts_with("_R"); }

/// A C++ or Rust symbol as people read it; anything else unchanged.
std::string demangle(std::string_view symbol);

}  // namespace jeheap::detail
