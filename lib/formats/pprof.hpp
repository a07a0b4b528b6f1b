#pragma once

#include <protozero/types.hpp>
#include <string>
#include <string_view>

#include "model/data.hpp"

namespace jeheap::detail {

/// Whether the bytes start as a `profile.proto` message does.
bool looks_like_pprof(std::string_view bytes);

/// Both work on the message without its gzip wrapper.
ProfileData read_pprof(std::string_view bytes, const Metadata& origin, std::size_t max_bytes);
std::string write_pprof(const ProfileData& data, Metric default_metric);

// Field numbers from pprof's profile.proto.
namespace proto {

using Tag = protozero::pbf_tag_type;

enum class Profile : Tag {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  drop_frames = 7,
  keep_frames = 8,
  time_nanos = 9,
  duration_nanos = 10,
  period_type = 11,
  period = 12,
  comment = 13,
  default_sample_type = 14,
  // These two are ours. Other readers skip them.
  extension = 7700,
  full_names = 7701,
};
enum class ValueType : Tag { type = 1, unit = 2 };
enum class Sample : Tag { location_id = 1, value = 2, label = 3 };
enum class Label : Tag { key = 1, str = 2, num = 3, num_unit = 4 };
enum class Mapping : Tag {
  id = 1,
  memory_start = 2,
  memory_limit = 3,
  file_offset = 4,
  filename = 5,
  build_id = 6,
  has_functions = 7,
  has_filenames = 8,
  has_line_numbers = 9,
  has_inline_frames = 10,
};
enum class Location : Tag { id = 1, mapping_id = 2, address = 3, line = 4 };
enum class Line : Tag { function_id = 1, line = 2 };
enum class Function : Tag { id = 1, name = 2, system_name = 3, filename = 4 };

}  // namespace proto
}  // namespace jeheap::detail
