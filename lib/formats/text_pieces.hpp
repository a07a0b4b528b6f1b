#pragma once

#include <jeheap/io.hpp>
#include <string>
#include <string_view>

#include "formats/gzip.hpp"

namespace jeheap::detail {

/// Reads a file, which may be gzipped, a few whole lines at a time. It is for files that have no fault: at the first,
/// it throws an `Error` that does not say where, and the caller must read the file again in another way.
class TextPieces {
 public:
  /// It reads from the descriptor's position, and moves that. The limits must outlive it.
  TextPieces(int descriptor, const LoadOptions& limits);

  /// The piece is valid until the next call, and empty at the end.
  std::string_view next();

 private:
  GzipFile file_;
  const LoadOptions& limits_;
  std::string window_;
  std::string_view cut_line_;  ///< What followed the last piece in the window.
  std::size_t total_ = 0;
};

}  // namespace jeheap::detail
