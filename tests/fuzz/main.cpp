// libFuzzer's entry. FUZZ_TARGET names the parser.

#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const target = std::getenv("FUZZ_TARGET");
  test::fuzz(target != nullptr ? target : "", {reinterpret_cast<const char*>(data), size});
  return 0;
}
