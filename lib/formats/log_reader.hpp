#pragma once

#include "formats/json_stream.hpp"
#include "model/log_data.hpp"

namespace jeheap::detail {

/// A log whose locations are still bare addresses.
struct RawLog {
  ProfileData stacks;
  Table<SampleId, FreedObjects> freed;
  std::optional<std::vector<LoggedObject>> objects;
};

/// Reads what `prof.log_stop` or `experimental.prof_recent.alloc_dump` writes. Throws `Error`.
RawLog read_log(const JsonStream::Source& source, const std::string& name, const LogOptions& options);

bool looks_like_log(std::string_view start);

}  // namespace jeheap::detail
