#pragma once

#include <jeheap/process.hpp>
#include <memory>

#include "base/clock.hpp"
#include "base/pages.hpp"
#include "process/target.hpp"

namespace jeheap::detail {

/// A core file, as the kernel or gcore writes it. It is mapped, and so may be of any size.
class CoreTarget : public Target {
 public:
  /// `time` is the file's. Throws `Error` if it is no core of an x86-64 or aarch64 process, or has lost its notes.
  CoreTarget(Pages image, std::string given_name, const ProcessOptions& options, std::optional<Time> time = {});

  void transfer(std::span<Transfer> transfers) const override;
  [[nodiscard]] std::vector<Range> used_parts(Range range) const override;
  Seconds hold_still(Seconds limit, const ThreadWork& work) override;
  std::string read_mappings() override;
  [[nodiscard]] std::vector<std::filesystem::path> places_of(const TargetMapping& mapping) const override;
  void describe(DumpNotes& notes) const override;

 private:
  struct Segment {
    Range range;  ///< Of the bytes that the file has.
    const char* bytes;
  };

  void read_note(std::uint32_t type, std::string_view content);
  void add_files(std::string_view note);
  void name_mapping(std::uint64_t address, const char* label);
  [[nodiscard]] std::vector<Segment>::const_iterator segment_from(std::uint64_t address) const;

  Pages image_;
  ProcessOptions options_;
  std::optional<Time> time_;
  std::vector<Segment> segments_;
  std::vector<TargetThread> threads_;
  std::string_view process_note_;
  std::string_view start_note_;
  std::string_view files_note_;
  std::uint64_t missing_bytes_ = 0;
};

}  // namespace jeheap::detail
