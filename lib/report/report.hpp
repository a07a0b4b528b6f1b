#pragma once

#include <jeheap/report.hpp>
#include <jeheap/trace.hpp>

// The calls that lib/api exports from this module. The public headers state their contracts.
namespace jeheap::detail {

std::string top_text(const Top& top, const TextOptions& options);
std::string changes_text(const Changes& changes, const TextOptions& options);

std::string trend_text(const Trend& trend, const TextOptions& options);
std::string lifetimes_text(const Lifetimes& lifetimes, const TextOptions& options);
std::string top_json(const Top& top);
std::string changes_json(const Changes& changes);
std::string trend_json(const Trend& trend);
std::string lifetimes_json(const Lifetimes& lifetimes);
std::string programs_json(const std::vector<Top>& programs);
std::string draw_page(const Profile& profile, const PageOptions& options);
std::string draw_flame_graph(const Profile& profile, const Query& query);
std::string draw_call_graph(const Profile& profile, const Query& query);
std::string draw_callgrind(const Profile& profile, const Query& query);
Trace series_trace(const Series& series, TraceFormat format);
Trace log_trace(const AllocationLog& log, TraceFormat format, const Query& query);

}  // namespace jeheap::detail
