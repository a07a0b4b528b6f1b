#include "archives.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/files.hpp"
#include "loaded_library.hpp"

namespace jeheap::tool {
namespace {

struct LibArchive {
  LoadedLibrary library{{"libarchive.so.13"},
                        "reading an archive needs libarchive. Install libarchive13, or unpack the archive first."};
  decltype(&archive_read_new) create = library.find<decltype(create)>("archive_read_new");
  decltype(&archive_read_free) destroy = library.find<decltype(destroy)>("archive_read_free");
  decltype(&archive_read_support_filter_gzip) allow_gzip =
      library.find<decltype(allow_gzip)>("archive_read_support_filter_gzip");
  decltype(&archive_read_support_filter_zstd) allow_zstd =
      library.find<decltype(allow_zstd)>("archive_read_support_filter_zstd");
  decltype(&archive_read_support_filter_xz) allow_xz =
      library.find<decltype(allow_xz)>("archive_read_support_filter_xz");
  decltype(&archive_read_support_filter_bzip2) allow_bzip2 =
      library.find<decltype(allow_bzip2)>("archive_read_support_filter_bzip2");
  decltype(&archive_read_support_format_tar) allow_tar =
      library.find<decltype(allow_tar)>("archive_read_support_format_tar");
  decltype(&archive_read_support_format_zip) allow_zip =
      library.find<decltype(allow_zip)>("archive_read_support_format_zip");
  decltype(&archive_read_support_format_raw) allow_raw =
      library.find<decltype(allow_raw)>("archive_read_support_format_raw");
  decltype(&archive_read_open_fd) open = library.find<decltype(open)>("archive_read_open_fd");
  decltype(&archive_read_next_header) next = library.find<decltype(next)>("archive_read_next_header");
  decltype(&archive_read_data) read = library.find<decltype(read)>("archive_read_data");
  decltype(&archive_format) format = library.find<decltype(format)>("archive_format");
  decltype(&archive_error_string) error = library.find<decltype(error)>("archive_error_string");
  decltype(&archive_entry_pathname) name = library.find<decltype(name)>("archive_entry_pathname");
  decltype(&archive_entry_filetype) type = library.find<decltype(type)>("archive_entry_filetype");
};

}  // namespace

void unpack_archive(const std::filesystem::path& path, std::size_t max_bytes, const ArchiveVisitor& visitor) {
  static const LibArchive lib;
  constexpr std::size_t block = 1U << 16U;
  const detail::Descriptor file = detail::open_input(path);
  const std::unique_ptr<archive, decltype(lib.destroy)> reader(lib.create(), lib.destroy);
  if (!reader) throw std::bad_alloc();
  // The other filters would start outside programs.
  for (const auto allow :
       {lib.allow_gzip, lib.allow_zstd, lib.allow_xz, lib.allow_bzip2, lib.allow_tar, lib.allow_zip, lib.allow_raw})
    allow(reader.get());
  const auto checked = [&](auto result) {
    if (result >= 0) return result;
    const char* const cause = lib.error(reader.get());
    detail::fail(ErrorCode::malformed, "{}: cannot unpack: {}. Copy or pack it again.", path.string(),
                 cause == nullptr ? "it is damaged" : cause);
  };
  // A warning here is about a name that the locale cannot hold.
  const auto next = [&](archive_entry*& entry) {
    const int status = lib.next(reader.get(), &entry);
    return status == ARCHIVE_WARN || checked(status) != ARCHIVE_EOF;
  };

  checked(lib.open(reader.get(), file.get(), block));
  std::size_t total = 0;
  std::string chunk(block, '\0');
  for (archive_entry* entry = nullptr; next(entry);) {
    if (lib.type(entry) != AE_IFREG) continue;
    const char* const stored_name = lib.name(entry);
    const std::string name = lib.format(reader.get()) == ARCHIVE_FORMAT_RAW ? ""
                             : stored_name == nullptr                       ? "?"
                                                                            : stored_name;
    detail::Buffer bytes;
    while (const auto size = static_cast<std::size_t>(checked(lib.read(reader.get(), chunk.data(), block)))) {
      const std::string_view more(chunk.data(), size);
      if (bytes.size() == 0 && !visitor.wants(name, more)) break;
      total += size;
      if (total > max_bytes) detail::fail_too_large(path.native(), max_bytes);
      bytes.append(more);
    }
    if (bytes.size() != 0) visitor.use(name, bytes.view());
  }
}

}  // namespace jeheap::tool
