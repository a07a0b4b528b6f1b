#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// Each throws `Error` with the forms that it takes.
namespace jeheap::tool {

/// Such as `1500`, `512K`, `1.5MiB` or `2GB`. Every unit is a power of 1024, as in jeprof.
double parse_size(std::string_view text);
/// The same in whole bytes.
std::size_t parse_bytes(std::string_view text);
std::size_t parse_count(std::string_view text);
/// Such as `10s`, `250ms`, `5m` or `1h`; a bare number is seconds.
std::uint64_t parse_milliseconds(std::string_view text);
/// Such as `USR2`, `SIGUSR2` or `12`; 0 or `none` is no signal.
int parse_signal(std::string_view text);
double parse_divisor(std::string_view text);

/// What comes before the first `=`, and what after. `form` is how the help writes it.
std::pair<std::string, std::string> parse_pair(std::string_view text, std::string_view form);

}  // namespace jeheap::tool
