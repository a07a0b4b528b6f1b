#include "base/files.hpp"
#include "formats/formats.hpp"
#include "inputs/inputs.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

Profile parse(std::string_view bytes, std::string_view name, const LoadOptions& options) {
  return unprofiled(parse_profile, bytes, name, options);
}
Profile load(const std::filesystem::path& path, const LoadOptions& options) {
  return unprofiled(load_profile, path, options);
}
void load_each(const std::vector<std::filesystem::path>& inputs, const std::function<void(const Profile&)>& use,
               const BatchOptions& options) {
  unprofiled(load_profiles, inputs, use, options);
}
AllocationLog load_log(const std::filesystem::path& path, const LogOptions& options) {
  return unprofiled(load_allocation_log, path, options);
}
std::string serialize(const Profile& profile, Format format, const SaveOptions& options) {
  return unprofiled(serialize_profile, profile, format, options);
}
void save(const Profile& profile, const std::filesystem::path& path, Format format, const SaveOptions& options) {
  unprofiled([&] { write_atomically(path, serialize_profile(profile, format, options)); });
}

std::vector<Profile> load_programs(const InputList& inputs, const InputOptions& options) {
  return unprofiled(read_programs, inputs, options);
}
Profile load_subject(const InputList& inputs, const InputOptions& options, Series* series) {
  return unprofiled(read_subject, inputs, options, series);
}
Profile load_merged(const InputList& inputs, const InputOptions& options, std::optional<double> divisor) {
  return unprofiled(read_merged, inputs, options, divisor);
}
Series load_series(const InputList& inputs, const InputOptions& options) {
  return unprofiled(read_series, inputs, options);
}

}  // namespace jeheap::inline v1
