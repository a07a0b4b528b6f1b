#pragma once

#include <cstddef>
#include <string_view>

// Each throws `Error` with the forms that it takes.
namespace jeheap::tool {

/// Such as `1500`, `512K`, `1.5MiB` or `2GB`. Every unit is a power of 1024, as in jeprof.
double parse_size(std::string_view text);
std::size_t parse_count(std::string_view text);
double parse_divisor(std::string_view text);

}  // namespace jeheap::tool
