#include <jeheap/io.hpp>

#include "base/fail.hpp"
#include "formats/formats.hpp"
#include "formats/gzip.hpp"
#include "formats/pprof.hpp"
#include "formats/text_writers.hpp"

namespace jeheap::detail {

std::string serialize_profile(const Profile& profile, Format format, const SaveOptions& options) {
  const ProfileData& data = data_of(profile);
  switch (format) {
    case Format::pprof: return gzip(write_pprof(data, options.metric));
    case Format::symbolized: return write_symbolized(data);
    case Format::folded: return write_folded(data, options.metric);
  }
  fail(ErrorCode::invalid_argument, "there is no format number {}.", static_cast<int>(format));
}

}  // namespace jeheap::detail
