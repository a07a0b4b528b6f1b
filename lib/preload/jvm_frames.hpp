#pragma once

#include <string>

#include "runtime/stack_walk.hpp"

// Names a JVM's frames as they are sampled, from the tables that HotSpot keeps for debuggers. A perf map cannot name an
// interpreted method, is wrong once code has been freed, and is written only on request, by recent JVMs.
//
// Each method gets a made-up address, which the walker records, and a line in a perf map of our own.
namespace jeheap::detail {

/// Null unless libjvm is loaded and has the tables that we know, as HotSpot has from version 9.
GeneratedFrameNamer find_jvm_frame_namer();

/// The lines of that perf map so far.
std::string jvm_code_names();

}  // namespace jeheap::detail
