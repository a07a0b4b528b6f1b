#pragma once

#include "arguments.hpp"

// Each throws `Error` if writing the output would destroy something that a command reads.
namespace jeheap::tool {

/// If they are one file.
void refuse_to_overwrite(const std::filesystem::path& input, const std::string& output);

/// For the kinds of file that a command reads without being given them: programs and perf maps, and for a log the dumps
/// beside it.
void refuse_to_replace_evidence(const std::string& output, bool dumps_too);

/// For all that the command line names. It reads nothing, so it holds for a file that is then skipped as unreadable.
void protect_inputs(const Arguments& arguments);

}  // namespace jeheap::tool
