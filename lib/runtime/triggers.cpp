#include "runtime/triggers.hpp"

#include "runtime/process_facts.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {

bool Threshold::fires() {
  // Memory that hovers at the limit would otherwise give a dump each time that it crossed.
  constexpr double rearming_level = 0.9;
  const double by_size =
      resident_ == 0 ? 0 : static_cast<double>(ProcFolder().resident_bytes()) / static_cast<double>(resident_);
  const double level = std::max(by_size, share_ == 0 ? 0 : memory_pressure() / share_);
  armed_ = armed_ || level < rearming_level;
  return armed_ && level >= 1;
}

}  // namespace jeheap::detail
