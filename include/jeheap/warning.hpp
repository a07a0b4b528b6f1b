#pragma once

#include <map>
#include <string>
#include <variant>

namespace jeheap {
inline namespace v1 {

/// Something that went wrong without making a result useless. Every result has its warnings twice: as sentences in
/// `warnings`, and in the same order as these in `warning_details`.
struct Warning {
  /// For programs to test, such as `truncated`. A code keeps its meaning and its fields; docs/warnings.md lists them.
  std::string code;
  /// For people, and safe to print on a terminal. Its words may change.
  std::string message;
  /// The facts behind the message, such as `file`. Text here is as it was in the input, so escape it before showing it.
  std::map<std::string, std::variant<std::string, double>> fields = {};
};

}  // namespace v1
}  // namespace jeheap
