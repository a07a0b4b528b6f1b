#include "runtime/triggers.hpp"

#include "runtime/memory_pressure.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {

bool Threshold::fires() {
  // Memory that hovers at the limit would otherwise give a dump each time that it crossed.
  constexpr double rearming_level = 0.9;
  const double by_size =
      resident_ == 0 ? 0 : static_cast<double>(own_resident_bytes()) / static_cast<double>(resident_);
  pressure_ = share_ == 0 ? 0 : memory_pressure();
  const double level = std::max(by_size, share_ == 0 ? 0 : pressure_ / share_);
  armed_ = armed_ || level < rearming_level;
  return level >= 1 && (armed_ || pressure_ > next_pressure_);
}

// A service may stay just above the threshold for days, and the first dump would then show nothing of the last climb.
void Threshold::disarm() {
  constexpr double least_step = 0.01;
  armed_ = false;
  next_pressure_ = pressure_ + std::max((1 - pressure_) / 2, least_step);
}

}  // namespace jeheap::detail
