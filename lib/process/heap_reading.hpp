#pragma once

#include "process/opened_process.hpp"
#include "process/process_dump.hpp"

namespace jeheap::detail {

/// What `load_process` and `dump_process` do; their header states the contract.
ProcessDump read_process_heap(OpenedProcess& process, const ProcessOptions& options);
ProcessDump read_process_heap(const std::string& input, const ProcessOptions& options);

}  // namespace jeheap::detail
