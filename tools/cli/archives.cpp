#include "archives.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/files.hpp"
#include "base/loaded_library.hpp"
#include "base/text.hpp"

namespace jeheap::tool {
namespace {

struct LibArchive {
  detail::LoadedLibrary library{
      {"libarchive.so.13"}, "reading an archive needs libarchive. Install libarchive13, or unpack the archive first."};
  decltype(&archive_read_new) create = library.find("archive_read_new");
  decltype(&archive_read_free) destroy = library.find("archive_read_free");
  decltype(&archive_read_support_filter_gzip) allow_gzip = library.find("archive_read_support_filter_gzip");
  decltype(&archive_read_support_filter_zstd) allow_zstd = library.find("archive_read_support_filter_zstd");
  decltype(&archive_read_support_filter_xz) allow_xz = library.find("archive_read_support_filter_xz");
  decltype(&archive_read_support_filter_bzip2) allow_bzip2 = library.find("archive_read_support_filter_bzip2");
  decltype(&archive_read_support_format_tar) allow_tar = library.find("archive_read_support_format_tar");
  decltype(&archive_read_support_format_zip) allow_zip = library.find("archive_read_support_format_zip");
  decltype(&archive_read_support_format_raw) allow_raw = library.find("archive_read_support_format_raw");
  decltype(&archive_read_open_fd) open = library.find("archive_read_open_fd");
  decltype(&archive_read_open_memory) open_memory = library.find("archive_read_open_memory");
  decltype(&archive_read_next_header) next = library.find("archive_read_next_header");
  decltype(&archive_read_data) read = library.find("archive_read_data");
  decltype(&archive_format) format = library.find("archive_format");
  decltype(&archive_error_string) error = library.find("archive_error_string");
  decltype(&archive_entry_pathname) name = library.find("archive_entry_pathname");
  decltype(&archive_entry_filetype) type = library.find("archive_entry_filetype");
};

const LibArchive& lib() {
  static const LibArchive loaded;
  return loaded;
}

constexpr std::size_t block = 1U << 16U;

bool is_named_like_archive(std::string_view name) {
  return detail::ends_with_one_of(name, {".zst", ".zip", ".tar", ".tgz", ".tar.gz", ".xz", ".bz2"});
}

/// One input, with the archives inside it. The path and the visitor must outlive it.
class Unpacking {
 public:
  Unpacking(const std::filesystem::path& path, std::size_t max_bytes, const ArchiveVisitor& visitor)
      : path_(path), max_bytes_(max_bytes), visitor_(visitor) {}

  /// `open` gives the reader its input. `outer` is that input's name in the archive around it, if there is one.
  void read(const std::function<int(archive*)>& open, const std::string& outer = {}, int depth = 0) {
    const std::unique_ptr<archive, decltype(LibArchive::destroy)> owner(lib().create(), lib().destroy);
    archive* const reader = owner.get();
    if (reader == nullptr) throw std::bad_alloc();
    // The other filters would start outside programs.
    for (const auto allow : {lib().allow_gzip, lib().allow_zstd, lib().allow_xz, lib().allow_bzip2, lib().allow_tar,
                             lib().allow_zip, lib().allow_raw})
      allow(reader);
    checked(reader, open(reader));
    for (archive_entry* entry = nullptr; next(reader, entry);) {
      if (lib().type(entry) != AE_IFREG) continue;
      // A lone packed file goes by the name that it was packed under, which was wanted already if it has one.
      const bool lone = lib().format(reader) == ARCHIVE_FORMAT_RAW;
      const char* const stored = lib().name(entry);
      const std::string name =
          lone ? outer : fmt::format("{}{}{}", outer, outer.empty() ? "" : "/", stored == nullptr ? "?" : stored);
      const detail::Buffer bytes = content(reader, name, lone);
      if (bytes.size() == 0) continue;
      constexpr int deepest = 2;
      if (lone || depth == deepest || !is_named_like_archive(name))
        visitor_.use(name, bytes.view());
      else
        read([&](archive* inner) { return lib().open_memory(inner, bytes.view().data(), bytes.size()); }, name,
             depth + 1);
    }
  }

 private:
  la_ssize_t checked(archive* reader, la_ssize_t result) const {
    if (result >= 0) return result;
    const char* const cause = lib().error(reader);
    detail::fail(ErrorCode::malformed, "{}: cannot unpack: {}. Copy or pack it again.", path_.string(),
                 cause == nullptr ? "it is damaged" : cause);
  }

  bool next(archive* reader, archive_entry*& entry) const {
    // A warning here is about a name that the locale cannot hold.
    const int status = lib().next(reader, &entry);
    return status == ARCHIVE_WARN || checked(reader, status) != ARCHIVE_EOF;
  }

  /// Empty if the file is not wanted.
  detail::Buffer content(archive* reader, const std::string& name, bool wanted) {
    detail::Buffer bytes;
    // The visitor is shown an empty file too, as its name may tell something.
    for (std::size_t size = block; size != 0;) {
      size = static_cast<std::size_t>(checked(reader, lib().read(reader, chunk_.data(), block)));
      const std::string_view more(chunk_.data(), size);
      wanted = wanted || visitor_.wants(name, more);
      if (!wanted) break;
      total_ += size;
      if (total_ > max_bytes_) detail::fail_too_large(path_.native(), max_bytes_);
      bytes.append(more);
    }
    return bytes;
  }

  const std::filesystem::path& path_;
  std::size_t max_bytes_;
  const ArchiveVisitor& visitor_;
  std::size_t total_ = 0;
  std::string chunk_ = std::string(block, '\0');
};

}  // namespace

void unpack_archive(const std::filesystem::path& path, std::size_t max_bytes, const ArchiveVisitor& visitor) {
  const detail::Descriptor file = detail::open_input(path);
  Unpacking(path, max_bytes, visitor).read([&](archive* reader) { return lib().open(reader, file.get(), block); });
}

}  // namespace jeheap::tool
