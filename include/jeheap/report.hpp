#pragma once

#include <cstddef>
#include <jeheap/diff.hpp>
#include <jeheap/top.hpp>
#include <jeheap/trend.hpp>
#include <string>

namespace jeheap::inline v1 {

struct TextOptions {
  /// Columns to fit, by shortening names and call paths; 0 shortens nothing.
  std::size_t width = 0;
  /// Use ANSI colours.
  bool color = false;
};

/// A table for people, without the warnings. Its layout may change. Names cannot carry control characters into it.
JEHEAP_API std::string to_text(const Top& top, const TextOptions& options = {});
JEHEAP_API std::string to_text(const Changes& changes, const TextOptions& options = {});
JEHEAP_API std::string to_text(const Trend& trend, const TextOptions& options = {});

/// One JSON object and a newline, as `jeheap --json` prints it. Later versions may add fields.
JEHEAP_API std::string to_json(const Top& top);
JEHEAP_API std::string to_json(const Changes& changes);
JEHEAP_API std::string to_json(const Trend& trend);

}  // namespace jeheap::inline v1
