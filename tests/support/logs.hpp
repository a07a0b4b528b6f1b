#pragma once

#include <fmt/format.h>

#include "support/fixtures.hpp"

namespace test {

struct Freed {
  unsigned stack;  ///< 0, 1 or 2, whose innermost frames are 0xa0, 0xb0 and 0xc0.
  std::uint64_t allocated;
  std::uint64_t lifetime;
  std::uint64_t size;
};

/// A log as `prof.log_stop` writes it.
inline std::string make_log(const std::vector<Freed>& objects, int lg_sample = 0, const std::string& thread = "main") {
  Words records;
  for (const Freed& one : objects) {
    records.push_back(fmt::format(
        R"({{"alloc_thread":0,"free_thread":0,"alloc_trace":{},"free_trace":0,"alloc_timestamp":{},"free_timestamp":{},"usize":{}}})",
        one.stack, one.allocated, one.allocated + one.lifetime, one.size));
  }
  return fmt::format(
      R"({{"info":{{"duration":1,"version":"5.3.0","lg_sample_rate":{},"prof_time_resolution":"high","pid":4194303}},)"
      R"("threads":[{{"thr_uid":0,"thr_name":"{}"}}],"stack_traces":[["0xa0","0x10"],["0xb0","0x10"],["0xc0"]],)"
      R"("allocations":[{}]}})",
      lg_sample, thread, join(records, ","));
}

}  // namespace test
