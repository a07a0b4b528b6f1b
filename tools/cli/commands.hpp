#pragma once

#include "arguments.hpp"

// Each returns the exit code, or throws `Error`.
namespace jeheap::tool {

int run_top(const Arguments& arguments);
int run_diff(const Arguments& arguments);
int run_trend(const Arguments& arguments);
int run_merge(const Arguments& arguments);
int run_export(const Arguments& given);
int run_report(const Arguments& given);
int run_annotate(const Arguments& arguments);
int run_trace(const Arguments& arguments);
int run_lifetimes(const Arguments& arguments);
int run_program(const Arguments& arguments);
int run_watch(const Arguments& arguments);
int run_inspect(const Arguments& arguments);
int run_dump(const Arguments& arguments);
int run_doctor(const Arguments& arguments);
int run_addr2line(const Arguments& arguments);

}  // namespace jeheap::tool
