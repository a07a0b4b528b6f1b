#pragma once

#include <span>

#include "model/data.hpp"

// A sample is a stack and a set of labels. Those that hold for a whole dump, such as its process, are stored once, in
// its metadata, and count as every sample's. A merge or a diff has no one dump, so it copies to the samples those that
// it is to keep.
namespace jeheap::detail {

/// The thread's name, or else such as `t3`.
constexpr std::string_view thread_key = "thread";
/// jemalloc's number for the thread, which is not the system's.
constexpr std::string_view thread_id_key = "thread_id";
/// The pid.
constexpr std::string_view process_key = "process";
/// The host and a fingerprint of the address space. They part two processes with one pid, as in two containers.
constexpr std::string_view instance_key = "process_instance";

constexpr bool is_thread_key(std::string_view key) { return key == thread_key || key == thread_id_key; }
/// Whether it is one of those four, whose meaning no user's label may take.
constexpr bool is_own_key(std::string_view key) {
  return is_thread_key(key) || key == process_key || key == instance_key;
}

/// A label outside any profile's tables.
struct LabelText {
  std::string key;
  std::string value;
  std::string unit = {};
  bool is_number = false;
};
using LabelList = std::vector<LabelText>;

/// The first value with that key among a sample's own labels, or nothing.
std::string_view label_value(const ProfileData& data, LabelSetId set, std::string_view key);

/// Why a dump was taken, such as `timer` or `exit`; nothing if it does not say.
inline std::string_view trigger_of(const Metadata& dump) {
  const auto trigger = dump.labels.find("trigger");
  return trigger == dump.labels.end() ? std::string_view() : trigger->second;
}

/// The labels that hold for all of a profile's samples.
LabelList dump_labels(const ProfileData& data);

/// A sample's own labels, and then those of `inherited` whose keys it lacks.
LabelList labels_of(const ProfileData& data, LabelSetId set, const LabelList& inherited = {});

/// Whether a label with this key says something of whole dumps in the profile, be it one dump or a merge.
bool is_of_whole_dumps(const ProfileData& data, std::string_view key);

/// Whether a merge or a diff that keeps these labels of whole dumps keeps this one.
bool is_kept(std::string_view key, std::span<const std::string> dump_keys);

/// A sample's labels in such a merge or diff.
LabelList labels_to_keep(const ProfileData& data, LabelSetId set, std::span<const std::string> dump_keys);

/// For formats that have threads but no labels. Another producer's thread may have a name only, and is then number 0.
std::optional<std::uint32_t> thread_number(const ProfileData& data, LabelSetId set);

}  // namespace jeheap::detail
