#pragma once

#include <cstdint>
#include <jeheap/trace.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace jeheap::detail {

struct TraceEvent {
  enum class Kind : std::uint8_t { instant, counter, begin, end };
  struct Argument {
    std::string_view name;
    std::variant<double, std::string_view> value;
  };

  Kind kind;
  std::uint32_t pid;
  std::uint64_t nanoseconds;
  std::string_view name;
  std::vector<Argument> arguments = {};  ///< For a counter, its one value, named for the unit.
  std::uint64_t span = 0;                ///< Pairs a beginning with its end. Spans may overlap.
};

/// Names may hold any bytes.
class TraceWriter {
 public:
  virtual ~TraceWriter() = default;

  virtual void name_process(std::uint32_t pid, std::string_view name) = 0;
  virtual void add(const TraceEvent& event) = 0;
  virtual std::string finish() = 0;
};

std::unique_ptr<TraceWriter> make_trace_writer(TraceFormat format);

}  // namespace jeheap::detail
