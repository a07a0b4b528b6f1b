#pragma once

// Everything in the core library. Naming frames is in <jeheap/symbolize.hpp>, which links `jeheap-symbolize`.

#include <jeheap/allocation_log.hpp>
#include <jeheap/capture.hpp>
#include <jeheap/diff.hpp>
#include <jeheap/error.hpp>
#include <jeheap/http.hpp>
#include <jeheap/inputs.hpp>
#include <jeheap/io.hpp>
#include <jeheap/label.hpp>
#include <jeheap/lifetimes.hpp>
#include <jeheap/merge.hpp>
#include <jeheap/monitor.hpp>
#include <jeheap/profile.hpp>
#include <jeheap/query.hpp>
#include <jeheap/report.hpp>
#include <jeheap/samples.hpp>
#include <jeheap/top.hpp>
#include <jeheap/trace.hpp>
#include <jeheap/trend.hpp>
#include <jeheap/warning.hpp>
