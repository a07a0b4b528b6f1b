#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "base/files.hpp"

struct gzFile_s;

namespace jeheap::detail {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

struct Unpacked {
  Buffer bytes;
  bool complete = false;  ///< False if the stream ends early; `bytes` is then what came before.
};

/// Throws `Error`, naming `name`, if the stream is damaged or holds more than `max_bytes`.
Unpacked gunzip(std::string_view packed, std::string_view name, std::size_t max_bytes, const OnGrowth& on_growth);

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile_s*)>;

/// For reading a file that may be gzipped: zlib passes on any other as it is. Null if there is no descriptor, or no
/// memory.
GzipFile open_gzip(Descriptor file);

/// Up to that many bytes of a regular file, unpacked if it is gzipped; none if it cannot be read.
std::string read_unzipped_start(const std::filesystem::path& path, std::size_t bytes);

std::string gzip(std::string_view bytes);

}  // namespace jeheap::detail
