#include <jeheap/io.hpp>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/gzip.hpp"
#include "formats/pprof.hpp"
#include "formats/text_writers.hpp"
#include "runtime/jemalloc.hpp"

namespace jeheap::inline v1 {

std::string serialize(const Profile& profile, Format format, const SaveOptions& options) {
  const detail::Unprofiled unprofiled;
  const detail::ProfileData& data = detail::data_of(profile);
  switch (format) {
    case Format::pprof: return detail::gzip(detail::write_pprof(data, options.metric));
    case Format::symbolized: return detail::write_symbolized(data);
    case Format::folded: return detail::write_folded(data, options.metric);
  }
  detail::fail(ErrorCode::invalid_argument, "there is no format number {}.", static_cast<int>(format));
}

void save(const Profile& profile, const std::filesystem::path& path, Format format, const SaveOptions& options) {
  detail::write_atomically(path, serialize(profile, format, options));
}

}  // namespace jeheap::inline v1
