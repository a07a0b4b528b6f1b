#pragma once

#include "inspect/holder_names.hpp"

namespace jeheap::detail {

/// Where the sampled objects were allocated, against what became of them.
struct SampledSites {
  SampledSites(const HeapScan& scan, const Ownership& ownership, const HolderNames& names,
               const ProcessTrailer& trailer, const Query& query, Namer& namer, Warnings& warnings);

  std::vector<Inspection::Site> sites;
  std::vector<std::vector<SiteShare>> by_part;
};

}  // namespace jeheap::detail
