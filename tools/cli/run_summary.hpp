#pragma once

#include "arguments.hpp"
#include "launch/collector.hpp"

namespace jeheap::tool {

/// Says on standard error what each program held and what kept growing, and writes the page if one was asked for.
/// `files` are those that the run wrote. Throws `Error`.
void summarize_run(const std::vector<std::filesystem::path>& files, const std::filesystem::path& directory,
                   const detail::RunEnd& end, const Arguments& arguments);

}  // namespace jeheap::tool
