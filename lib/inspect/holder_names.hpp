#pragma once

#include "inspect/heap_scan.hpp"
#include "retention/ownership.hpp"
#include "symbolize/namer.hpp"

namespace jeheap::detail {

/// Sorts the owners of objects into named holders, and each holder into parts.
struct HolderNames {
  /// Lost objects are holder 0, and its parts have the numbers of `Ownership::Lost`.
  static constexpr std::uint32_t lost = 0;

  struct Part {
    std::uint32_t holder;
    std::string name;
    bool is_allocators = false;
    ObjectId largest_root = no_object;  ///< The object of the root that leads to most.
  };

  HolderNames(const OpenedProcess& process, const HeapScan& scan, const Ownership& ownership, Namer& namer,
              Warnings& warnings);

  std::vector<Holder> holders;  ///< With only their names and kinds.
  std::vector<Part> parts;
  std::vector<std::uint32_t> part_of_owner;
  std::vector<std::string> types;  ///< By the scan's ids. It is empty for what turned out to be no vtable.
};

}  // namespace jeheap::detail
