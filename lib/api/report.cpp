#include "report/report.hpp"

#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

std::string to_text(const Top& top, const TextOptions& options) { return unprofiled(top_text, top, options); }
std::string to_text(const Changes& changes, const TextOptions& options) {
  return unprofiled(changes_text, changes, options);
}
std::string to_text(const Trend& trend, const TextOptions& options) { return unprofiled(trend_text, trend, options); }
std::string to_text(const Lifetimes& lifetimes, const TextOptions& options) {
  return unprofiled(lifetimes_text, lifetimes, options);
}
std::string to_json(const Top& top) { return unprofiled(top_json, top); }
std::string to_json(const Changes& changes) { return unprofiled(changes_json, changes); }
std::string to_json(const Trend& trend) { return unprofiled(trend_json, trend); }
std::string to_json(const Lifetimes& lifetimes) { return unprofiled(lifetimes_json, lifetimes); }
std::string to_json(const std::vector<Top>& programs) { return unprofiled(programs_json, programs); }
std::string to_html(const Profile& profile, const PageOptions& options) {
  return unprofiled(draw_page, profile, options);
}
std::string to_svg(const Profile& profile, const Query& query) { return unprofiled(draw_flame_graph, profile, query); }
std::string to_dot(const Profile& profile, const Query& query) { return unprofiled(draw_call_graph, profile, query); }
std::string to_callgrind(const Profile& profile, const Query& query) {
  return unprofiled(draw_callgrind, profile, query);
}
Trace to_trace(const Series& series, TraceFormat format) { return unprofiled(series_trace, series, format); }
Trace to_trace(const AllocationLog& log, TraceFormat format, const Query& query) {
  return unprofiled(log_trace, log, format, query);
}

}  // namespace jeheap::inline v1
