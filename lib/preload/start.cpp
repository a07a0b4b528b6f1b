// Constructors run in the order of linking, and this file comes after our copy of the C++ library.

#include "preload/host_events.hpp"

namespace {

[[gnu::constructor]] void start_guest(int argc, char** argv) { jeheap::detail::enter_host(argc, argv); }

}  // namespace
