#pragma once

#include <jeheap/error.hpp>
#include <string>
#include <string_view>

#include "runtime/jemalloc.hpp"

namespace jeheap::detail {

/// What keeps this process from being profiled, short of inactive sampling.
std::optional<ErrorCode> find_setup_problem(const Jemalloc& jemalloc);

/// Whether `malloc` is this jemalloc's. True if the build keeps no count to tell by.
bool serves_malloc(const Jemalloc& jemalloc);

/// Throws `Error`, with the text that `status()` gives, unless dumps can be taken.
Jemalloc require_profiling();

/// The options that jeheap-testing gives jemalloc, so that a dump inside a test is exact. Only a rate that is set at
/// start-up is exact for every thread, and only raw counts are whole numbers.
constexpr const char* leak_check_configuration = "prof:true,prof_active:false,lg_prof_sample:0,prof_unbias:false";

/// The environment variable that a jemalloc with this prefix reads.
std::string configuration_variable(std::string_view prefix);

/// The last value that a text such as `MALLOC_CONF`'s gives an option.
std::string jemalloc_option(std::string_view configuration, std::string_view name, std::string_view otherwise = {});

/// The cause and the remedy for a set-up that cannot be profiled. Statuses, errors and the doctor all use this text.
std::string explain_setup(ErrorCode problem, std::string_view prefix);

/// What a prefixed jemalloc's profile leaves out.
std::string explain_prefix(std::string_view prefix);

}  // namespace jeheap::detail
