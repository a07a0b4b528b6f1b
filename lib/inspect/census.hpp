#pragma once

#include "inspect/holder_names.hpp"

namespace jeheap::detail {

/// Counts the objects of a scan by holder, type and size. The references must outlive it.
class Census {
 public:
  Census(const HeapScan& scan, const Ownership& ownership, const HolderNames& names);

  /// With holders, members and types for frames.
  [[nodiscard]] ProfileData profile() const;
  /// Sets the totals, the holders, the types and the size classes. `sites` are those of each part.
  void fill(Inspection& result, const std::vector<std::vector<SiteShare>>& sites) const;

 private:
  struct Count {
    std::uint64_t objects = 0;
    std::uint64_t bytes = 0;

    void operator+=(const Count& other) { objects += other.objects, bytes += other.bytes; }
  };
  /// The objects of one part that have one type and size.
  struct Kind {
    std::uint32_t part;
    ObjectTypes::TypeId type;
    std::uint64_t size;
    auto operator<=>(const Kind&) const = default;
  };
  struct Slabs {
    std::uint64_t used = 0;
    std::uint64_t free = 0;
    NumberMap<double> pinned;  ///< By holder.
  };

  void count_run(const ObjectIndex::Run& run);
  [[nodiscard]] Kind kind_of(ObjectId object) const;
  void describe_bulk(std::uint32_t part, ObjectGroup& group) const;
  [[nodiscard]] std::vector<Inspection::Type> types() const;

  const HeapScan& scan_;
  const Ownership& ownership_;
  const HolderNames& names_;
  std::map<Kind, std::uint64_t> counts_;
  std::map<std::uint64_t, Slabs> slabs_;  ///< By size.
};

}  // namespace jeheap::detail
