#include "symbolize/demangle.hpp"

#define HAVE_DECL_BASENAME 1  // or libiberty declares it again, differently
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>  // where Red Hat keeps it
#endif

#include <array>

#include "model/frames/short_name.hpp"

// The classes of characters that libiberty's Rust demangler asks for: digit, lower case and upper case. Its own table
// is LGPL with no exception for static linking, and this one keeps the linker from taking it.
extern "C" const std::array<unsigned short, 256> _sch_istable;  // NOLINT(bugprone-reserved-identifier)
constinit const std::array<unsigned short, 256> _sch_istable = [] {
  std::array<unsigned short, 256> classes = {};
  for (std::size_t c = 0; c < classes.size(); ++c)
    classes[c] = c >= '0' && c <= '9' ? 0x04 : c >= 'a' && c <= 'z' ? 0x08 : c >= 'A' && c <= 'Z' ? 0x80 : 0;
  return classes;
}();

namespace jeheap::detail {
namespace {

// libiberty's own limit refuses any C++ name over 1,024 characters, which real programs have. It works on the stack,
// at about 100 bytes a character, so some limit must stay.
constexpr std::size_t longest_symbol = 16384;
constexpr std::size_t longest_result = 1U << 20U;

void append(const char* text, std::size_t size, void* result) {
  auto& name = *static_cast<std::string*>(result);
  if (name.size() < longest_result) name.append(text, size);
}

}  // namespace

std::string demangle(std::string_view symbol) {
  if (!is_mangled(symbol) || symbol.size() > longest_symbol) return std::string(symbol);
  const std::string terminated(symbol.substr(0, symbol.find(".llvm.")));
  std::string name;
  if (is_rust_symbol(symbol) && rust_demangle_callback(terminated.c_str(), 0, append, &name) != 0) return name;
  name.clear();
  constexpr int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
  return cplus_demangle_v3_callback(terminated.c_str(), options, append, &name) != 0 ? name : std::string(symbol);
}

}  // namespace jeheap::detail
