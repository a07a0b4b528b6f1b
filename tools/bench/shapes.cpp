// Prints, for each known shape, its name, the target, and its worst and best share of right verdicts
// in percent, over series of 12 to 500 dumps at even and uneven times. The fields are separated by tabs.
#include "support/shapes.hpp"

#include <fmt/format.h>

int main() {
  constexpr int trials = 2000;
  for (const test::Shape& shape : test::known_shapes()) {
    std::vector<double> shares;
    for (const int dumps : {12, 20, 30, 100, 500}) {
      for (const bool uneven : {false, true}) shares.push_back(100 * test::share_right(shape, dumps, uneven, trials));
    }
    fmt::print("{}\t{:.0f}\t{:.1f}\t{:.1f}\n", shape.name, 100 * shape.target, std::ranges::min(shares),
               std::ranges::max(shares));
  }
}
