#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "model/data.hpp"

namespace jeheap::detail {

/// A process's mappings, in the Linux, FreeBSD or macOS form. The lines must outlive it.
class MemoryMap {
 public:
  explicit MemoryMap(std::string_view lines = {});

  /// Returns false if the line is no mapping.
  bool add_line(std::string_view line);

  /// Adds the modules, and turns each location's address into a module and an offset.
  void resolve(ProfileData& data);

  /// For each executable mapping of a file, its address and that of the file's first byte.
  [[nodiscard]] std::vector<std::pair<std::uint64_t, std::uint64_t>> images() const;

  /// The file whose executable mapping starts at the address, or nothing.
  [[nodiscard]] std::string_view file_of_code_at(std::uint64_t start) const;

  [[nodiscard]] bool empty() const { return mappings_.empty(); }
  /// Whether it reaches the stack, which comes after every library.
  [[nodiscard]] bool has_stack() const { return stack_end_ != 0; }
  /// Constant over a process's life, and shared with processes forked from it.
  [[nodiscard]] std::uint64_t fingerprint() const;
  /// Whether the fingerprint tells separate runs apart.
  [[nodiscard]] bool randomized() const;

 private:
  struct Mapping {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    std::string_view path = {};
    bool executable = false;
    bool has_offset = false;
    ModuleId module = {};
  };

  bool add_linux(Mapping mapping, std::string_view rest);
  bool add_freebsd(Mapping mapping, std::string_view rest);
  void adopt_moved_code();
  void add_modules(ProfileData& data);

  std::vector<Mapping> mappings_;
  std::uint64_t stack_end_ = 0;
};

/// Gives `addresses`, whose locations are in no module, the modules that `dump` had at those addresses.
void place_in_modules_of(const ProfileData& dump, ProfileData& addresses);

/// Gives each module an address range, its own where that is free, for formats that hold addresses.
class AddressSpace {
 public:
  explicit AddressSpace(const ProfileData& data);

  [[nodiscard]] std::uint64_t start(ModuleId module) const { return starts_[module]; }
  [[nodiscard]] std::uint64_t address(LocationId location) const;
  /// The modules with the main program first.
  [[nodiscard]] const std::vector<ModuleId>& order() const { return order_; }

 private:
  const ProfileData& data_;
  Table<ModuleId, std::uint64_t> starts_;
  std::vector<ModuleId> order_;
};

}  // namespace jeheap::detail
