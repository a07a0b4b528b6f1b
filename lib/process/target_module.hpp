#pragma once

#include <elf.h>

#include <deque>

#include "base/pages.hpp"
#include "process/target.hpp"

namespace jeheap::detail {

/// A program or a library in a target, at the addresses that it has there. The target must outlive it.
class TargetModule : Pinned {
 public:
  struct Segment {
    Range range;
    Range stored;  ///< The part that comes from the file. The rest starts as zeros.
    std::uint64_t offset;
    bool writable;
    bool executable;
  };

  /// `first` is the mapping of the file's start, and `head` that file's first page.
  TargetModule(const Target& target, const TargetMapping& first, std::string head);

  /// The same build on disk, or nothing.
  [[nodiscard]] const std::filesystem::path& file() const;
  /// Constant bytes come from the file, since a core lacks them and a process might have to page them in.
  [[nodiscard]] std::string bytes_at(std::uint64_t address, std::size_t size) const;
  [[nodiscard]] std::string text_at(std::uint64_t address, std::size_t longest) const;
  /// A segment's stored part. It is empty if neither the file nor the target has it.
  [[nodiscard]] std::string_view content(const Segment& segment) const;
  /// The addresses at which constant bytes have this text.
  [[nodiscard]] std::vector<std::uint64_t> find_text(std::string_view text) const;

  [[nodiscard]] const Segment* segment_at(std::uint64_t address) const;
  [[nodiscard]] bool has_code_at(std::uint64_t address) const;
  [[nodiscard]] bool has_variable_at(std::uint64_t address) const;
  /// The function that holds the address, by the index of the unwinding tables. It is empty if they do not say.
  [[nodiscard]] Range function_at(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t zeroed_bytes() const;

  std::string path;
  std::string build_id;
  unsigned machine = 0;
  bool is_program = false;
  std::uint64_t bias = 0;  ///< What was added to its link-time addresses.
  std::vector<Segment> segments;
  Range relocated;  ///< What the loader wrote, and then made constant.
  std::uint64_t dynamic_section = 0;
  std::uint64_t thread_local_bytes = 0;  ///< Rounded up to their alignment.
  std::uint64_t thread_local_alignment = 1;

 private:
  [[nodiscard]] std::string_view in_file(const Segment& segment) const;

  const Target& target_;
  TargetMapping first_;
  std::string head_;
  Range unwinding_index_;
  mutable std::optional<std::filesystem::path> file_;
  mutable Pages image_;
  mutable std::map<const Segment*, std::string> copies_;
};
using TargetModules = std::deque<TargetModule>;

/// In the order of their addresses. It also marks their code as such in the target's mappings, which a core may not.
TargetModules find_modules(Target& target);

const TargetModule* module_at(const TargetModules& modules, std::uint64_t address);

/// The names of the libraries, in the order in which the loader searches them for symbols.
std::vector<std::string> load_order(const Target& target, const TargetModules& modules);

}  // namespace jeheap::detail
