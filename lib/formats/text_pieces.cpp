#include "formats/text_pieces.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <cstring>

#include "base/files.hpp"
#include "formats/limits.hpp"

namespace jeheap::detail {

// The window stays in the processor's cache, and holds a line of jemalloc's deepest stack many times over.
TextPieces::TextPieces(int descriptor, const LoadOptions& limits)
    : file_(open_gzip(Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)))),
      limits_(limits),
      window_(256U << 10U, '\0'),
      cut_line_(std::string_view(window_).substr(0, 0)) {
  if (!file_) fail(ErrorCode::io, "the file cannot be read in pieces.");
}

std::string_view TextPieces::next() {
  std::memmove(window_.data(), cut_line_.data(), cut_line_.size());
  const std::size_t got = gzfread(&window_[cut_line_.size()], 1, window_.size() - cut_line_.size(), file_.get());
  const std::string_view text(window_.data(), cut_line_.size() + got);
  const std::size_t end = text.size() < window_.size() ? text.size() : text.rfind('\n') + 1;
  total_ += got;
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK || total_ > limits_.max_bytes || (end == 0 && !text.empty()))
    fail(ErrorCode::io, "the file cannot be read in pieces.");
  check_line_lengths(text, {}, limits_);
  cut_line_ = text.substr(end);
  return text.substr(0, end);
}

}  // namespace jeheap::detail
