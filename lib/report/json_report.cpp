#include <jeheap/error.hpp>
#include <jeheap/report.hpp>

#include "base/transformed.hpp"
#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json module_json(const ModuleInfo& module) {
  return {{"path", module.path}, {"status", to_string(module.status)}, {"build_id", text_or_null(module.build_id)}};
}

Json memory_json(const RssBreakdown& memory) {
  return {{"rss", json_number(memory.rss)},
          {"profiled", json_number(memory.profiled)},
          {"unprofiled", json_number(memory.unprofiled)},

          {"fragmentation", json_number(memory.fragmentation)},
          {"held", json_number(memory.held)},
          {"outside", json_number(memory.outside)}};
}

Json metadata_json(const Metadata& metadata) {
  return {{"pid", metadata.pid ? Json(*metadata.pid) : Json()},
          {"host", text_or_null(metadata.host)},
          {"labels", metadata.labels}};
}

template <typename Row>
Json with_callers(const Row& row, Json object) {
  Json branches = Json::array();
  for (const CallerBranch& branch : row.branches)
    branches.push_back({{"callers", branch.callers}, {"share", branch.share}});
  object.update({{"callers", row.callers},
                 {"caller_shares", row.caller_shares},
                 {"branches", std::move(branches)},
                 {"file", text_or_null(row.file)},
                 {"line", row.line == 0 ? Json() : Json(row.line)}});
  return object;
}

Json trend_row_json(const TrendRow& row) {
  return {{"name", row.name},
          {"values", transformed(row.values, json_number)},
          {"per_dump", json_number(row.per_dump)},
          {"per_hour", row.per_hour ? json_number(*row.per_hour) : Json()},
          {"change", json_number(row.change)},
          {"verdict", to_string(row.verdict)},
          {"too_soon", row.too_soon},
          {"process", row.process}};
}

Json process_json(const TrendProcess& process) {
  const auto pid = process.dumps.front().pid;
  const Growth& growth = process.growth;
  return {{"program", process.program},
          {"name", process.name},
          {"pid", pid ? Json(*pid) : Json()},
          {"verdict", to_string(process.verdict)},
          {"short_lived", process.short_lived},
          {"growth", json_number(growth.amount)},
          {"growth_part", text_or_null(growth.part)},
          {"growth_mapping", text_or_null(growth.mapping)},
          {"least_visible_leak",
           process.verdict < ServiceVerdict::unknown ? Json() : json_number(process.least_visible_leak)},
          {"dumps", transformed(process.dumps, &Metadata::source)},
          {"times", process.times.empty() ? Json(process.dumps.size(), Json()) : Json(process.times)},
          {"total", trend_row_json(process.total)}};
}

Json top_row_json(const TopRow& row) {
  return with_callers(row, {{"name", row.name},
                            {"self", json_of(row.self)},
                            {"cumulative", json_of(row.cumulative)},
                            {"ages", row.ages ? Json(*row.ages) : Json()},
                            {"age_shape", text_or_null(describe(row.age_shape))}});
}

Json change_row_json(const ChangeRow& row) {
  return with_callers(row, {{"name", row.name},
                            {"before", json_of(row.before)},
                            {"after", json_of(row.after)},
                            {"change", json_of(row.change)},
                            {"verdict", to_string(row.verdict)}});
}

Json program_json(const Top& top) {
  const std::optional<AgeSpan>& span = data_of(top.profile).facts.age_span;
  const std::optional<LatestTotal>& latest = data_of(top.profile).latest;
  return with_warnings(
      top, {{"schema", json_schema},
            {"metric", to_string(top.metric)},
            {"program", top.profile.program()},
            {"name", data_of(top.profile).known_name()},
            {"inputs", top.profile.inputs()},
            {"total", json_of(top.total)},
            {"latest_total", latest ? json_number(latest->bytes) : Json()},
            {"unnamed", json_number(top.unnamed)},
            {"age_span_seconds", span ? json_number(static_cast<double>(span->milliseconds) / 1000) : Json()},
            {"memory", top.memory ? memory_json(*top.memory) : Json()},
            {"unprofiled_cause", top.memory ? Json(top.memory->unprofiled_cause) : Json()},
            {"metadata", metadata_json(top.profile.metadata())},
            {"rows", transformed(top.rows, top_row_json)},
            {"modules", transformed(top.profile.modules(), module_json)}});
}

}  // namespace

std::string top_json(const Top& top) { return print_json(program_json(top)); }

std::string programs_json(const std::vector<Top>& programs) {
  if (programs.empty()) throw Error(ErrorCode::invalid_argument, "there is no program to describe. Pass at least one.");
  Json all = program_json(programs[0]);
  all["programs"] = transformed(programs, program_json);
  return print_json(all);
}

std::string changes_json(const Changes& changes) {
  return print_json(with_warnings(changes, {{"schema", json_schema},
                                            {"metric", to_string(changes.metric)},
                                            {"before", json_of(changes.before)},
                                            {"after", json_of(changes.after)},
                                            {"change", json_of(changes.change)},
                                            {"verdict", to_string(changes.verdict)},
                                            {"same_process", changes.same_process},
                                            {"advice", text_or_null(advice_for(changes))},
                                            {"rows", transformed(changes.rows, change_row_json)},
                                            {"modules", transformed(changes.profile.modules(), module_json)}}));
}

std::string trend_json(const Trend& trend) {
  Json memory = Json::array();
  Json outside = Json::array();
  std::size_t inputs = 0;
  for (const TrendProcess& process : trend.processes) {
    inputs += process.dumps.size();
    for (const TrendRow& row : process.memory) memory.push_back(trend_row_json(row));
    for (const TrendRow& row : process.outside) outside.push_back(trend_row_json(row));
  }
  Json rows = transformed(trend.rows, [](const TrendRow& row) { return with_callers(row, trend_row_json(row)); });
  return print_json(with_warnings(trend, {{"schema", json_schema},
                                          {"metric", to_string(trend.metric)},
                                          {"verdict", to_string(trend.verdict)},
                                          {"growth", json_number(trend.growth)},
                                          {"summary", verdict_lines(trend)},
                                          {"inputs", inputs},
                                          {"rows", std::move(rows)},
                                          {"memory", std::move(memory)},
                                          {"outside", std::move(outside)},
                                          {"processes", transformed(trend.processes, process_json)}}));
}

}  // namespace jeheap::detail
