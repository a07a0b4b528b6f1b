#include "formats/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace jeheap::detail {
namespace {

constexpr int gzip_window = MAX_WBITS + 16;

// Runs one step of zlib, and moves `input` and `output` past what it used.
template <typename Step>
int pump(z_stream& stream, std::string_view& input, Buffer& output, Step step) {
  const std::span<char> room = output.spare();
  const auto offered = static_cast<uInt>(std::min(input.size(), growth_step));
  const auto space = static_cast<uInt>(std::min(room.size(), growth_step));
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = offered;
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = space;
  const int result = step(offered == input.size());
  input.remove_prefix(offered - stream.avail_in);
  output.commit(space - stream.avail_out);
  if (result == Z_MEM_ERROR) throw std::bad_alloc();
  return result;
}

}  // namespace

Unpacked gunzip(std::string_view packed, std::string_view name, std::size_t max_bytes, const OnGrowth& on_growth) {
  z_stream stream = {};
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  Unpacked result;
  for (;;) {
    const int status = pump(stream, packed, result.bytes, [&](bool) { return inflate(&stream, Z_NO_FLUSH); });
    if (result.bytes.size() > max_bytes) fail_too_large(name, max_bytes);
    on_growth(result.bytes.view());
    if (status == Z_BUF_ERROR) return result;
    if (status == Z_STREAM_END) {
      result.complete = !is_gzip(packed);
      if (result.complete) return result;
      inflateReset(&stream);
    } else if (status != Z_OK) {
      fail(ErrorCode::malformed, "{}: the gzip data is damaged ({}). Copy the file again, in binary mode.", name,
           stream.msg != nullptr ? stream.msg : "no reason given");
    }
  }
}

GzipFile open_gzip(Descriptor file) {
  GzipFile stream(file ? gzdopen(file.get(), "rb") : nullptr, gzclose);
  if (stream) file.release();
  return stream;
}

std::string read_unzipped_start(const std::filesystem::path& path, std::size_t bytes) {
  const GzipFile stream = open_gzip(open_regular(path));
  if (!stream) return {};
  std::string start(bytes, '\0');
  start.resize(gzfread(start.data(), 1, bytes, stream.get()));
  return start;
}

std::string gzip(std::string_view bytes) {
  z_stream stream = {};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, deflateEnd);
  Buffer packed;
  while (pump(stream, bytes, packed, [&](bool last) { return deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH); }) !=
         Z_STREAM_END) {
  }
  return std::string(packed.view());
}

}  // namespace jeheap::detail
