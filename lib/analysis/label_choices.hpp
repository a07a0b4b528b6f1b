#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/view.hpp"

namespace jeheap::detail {

/// One value of one label, such as the thread `io`.
struct LabelChoice {
  std::string key;
  std::string value;
};

/// The query, keeping only the samples that also have that label.
Query narrowed_to(Query query, const LabelChoice& label);

/// Finds the labels by which the samples of some profiles can be told apart.
class LabelChoices {
 public:
  struct Key {
    std::string name;
    std::vector<std::string> values;  ///< Those that hold most come first.
  };

  /// Counts the samples that the view's labels keep.
  void add(const View& view);
  /// The thread comes first. A label that all samples share is no choice, and is left out.
  [[nodiscard]] std::vector<Key> keys() const;

 private:
  struct Tally {
    std::size_t samples = 0;
    double weight = 0;
  };

  std::map<std::string, std::map<std::string, Tally>> tallies_;
  std::size_t samples_ = 0;
};

}  // namespace jeheap::detail
