#pragma once

#include <string>
#include <string_view>

namespace jeheap::detail {

/// A demangled C++ or Rust name with its scope, but without return type, template arguments, parameters, qualifiers or
/// clone suffixes. Names of other languages pass through.
std::string short_name(std::string_view demangled);

/// Whether the symbol is in one of Rust's two manglings.
bool is_rust_symbol(std::string_view symbol);

/// Whether a name from another producer is one that `short_name` understands. `symbol` may be empty.
bool has_native_form(std::string_view name, std::string_view symbol);

}  // namespace jeheap::detail
