#pragma once

#include <string_view>

#include "model/data.hpp"

// Recognises the allocator and the languages' standard libraries, by module and by function.
namespace jeheap::detail {

bool is_allocator_module(const Module& module);
bool is_standard_module(const Module& module);

bool is_allocator_function(std::string_view name, std::string_view file);
/// Whether it is one of jemalloc's profiling functions, which only jemalloc calls.
bool is_profiler_function(std::string_view name);
/// Whether it could be `malloc` or a sibling under some prefix.
bool ends_like_allocator_function(std::string_view name);
/// Whether it is a well-known program's or library's own form of `malloc`, which says nothing of what the memory is
/// for.
bool is_wrapper_function(std::string_view name);
bool is_standard_function(std::string_view name, std::string_view system_name, std::string_view file);

}  // namespace jeheap::detail
