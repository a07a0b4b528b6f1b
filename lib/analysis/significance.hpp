#pragma once

#include <vector>

#include "model/measure.hpp"

// Whether sampling can explain a change. docs/statistics.md has the method.
namespace jeheap::detail {

/// One side of a comparison. `resolution` is what one sample would weigh there, which matters most if it has none.
struct Observation {
  Measure measure;
  double resolution = 0;
};

struct Evidence {
  double p = 1;           ///< The chance of so large a difference between two samplings of one heap; NaN if unknown.
  double smallest_p = 1;  ///< The least that `p` could have been, with this many samples.
};

Evidence compare(const Observation& one, const Observation& other);

/// The p below which a row counts, so that an unchanged heap has any such row less than one time in twenty.
double family_threshold(const std::vector<Evidence>& rows);

}  // namespace jeheap::detail
