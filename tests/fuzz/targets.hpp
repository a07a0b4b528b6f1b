#pragma once

#include <string_view>

namespace test {

/// Gives the bytes to the parser of that name, which is also that of a folder in `inputs`, and uses the result in every
/// way. It throws if that ends in anything but a `jeheap::Error`, or if an output breaks a rule.
void fuzz(std::string_view target, std::string_view bytes);

}  // namespace test
