#include <jeheap/error.hpp>
#include <jeheap/report.hpp>

#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

using detail::json_of;

Json json_of(const std::vector<ModuleInfo>& modules) {
  Json list = Json::array();
  for (const ModuleInfo& module : modules) {
    list.push_back({{"path", module.path},
                    {"status", to_string(module.status)},
                    {"build_id", module.build_id.empty() ? Json() : Json(module.build_id)}});
  }
  return list;
}

Json json_of(const RssBreakdown& memory) {
  return {{"rss", json_number(memory.rss)},
          {"profiled", json_number(memory.profiled)},
          {"unprofiled", json_number(memory.unprofiled)},

          {"fragmentation", json_number(memory.fragmentation)},
          {"held", json_number(memory.held)},
          {"outside", json_number(memory.outside)}};
}

Json json_of(const Metadata& metadata) {
  return {{"pid", metadata.pid ? Json(*metadata.pid) : Json()},
          {"host", metadata.host.empty() ? Json() : Json(metadata.host)},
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
                 {"file", row.file.empty() ? Json() : Json(row.file)},
                 {"line", row.line == 0 ? Json() : Json(row.line)}});
  return object;
}

Json json_of(const TrendRow& row) {
  Json values = Json::array();
  for (const double value : row.values) values.push_back(json_number(value));
  return {{"name", row.name},
          {"values", std::move(values)},
          {"per_dump", json_number(row.per_dump)},
          {"per_hour", row.per_hour ? json_number(*row.per_hour) : Json()},
          {"change", json_number(row.change)},
          {"verdict", to_string(row.verdict)},
          {"too_soon", row.too_soon},
          {"process", row.process}};
}

Json json_of(const TrendProcess& process) {
  Json dumps = Json::array();
  Json times = Json::array();
  for (const Metadata& dump : process.dumps) {
    times.push_back(process.times.empty() ? Json() : Json(process.times[dumps.size()]));
    dumps.push_back(dump.source);
  }
  const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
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
          {"dumps", std::move(dumps)},
          {"times", std::move(times)},
          {"total", json_of(process.total)}};
}

Json json_of(const Top& top) {
  Json rows = Json::array();
  for (const TopRow& row : top) {
    rows.push_back(with_callers(
        row, {{"name", row.name},
              {"self", json_of(row.self)},
              {"cumulative", json_of(row.cumulative)},
              {"ages", row.ages ? Json(*row.ages) : Json()},
              {"age_shape", row.age_shape == AgeShape::unknown ? Json() : Json(describe(row.age_shape))}}));
  }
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
            {"memory", top.memory ? json_of(*top.memory) : Json()},
            {"unprofiled_cause", top.memory ? Json(top.memory->unprofiled_cause) : Json()},
            {"metadata", json_of(top.profile.metadata())},
            {"rows", std::move(rows)},
            {"modules", json_of(top.profile.modules())}});
}

}  // namespace

std::string top_json(const Top& top) { return print_json(json_of(top)); }

std::string programs_json(const std::vector<Top>& programs) {
  if (programs.empty()) throw Error(ErrorCode::invalid_argument, "there is no program to describe. Pass at least one.");
  Json all = json_of(programs[0]);
  for (const Top& top : programs) all["programs"].push_back(json_of(top));
  return print_json(all);
}

std::string changes_json(const Changes& changes) {
  Json rows = Json::array();
  for (const ChangeRow& row : changes.rows) {
    rows.push_back(with_callers(row, {{"name", row.name},
                                      {"before", json_of(row.before)},
                                      {"after", json_of(row.after)},
                                      {"change", json_of(row.change)},
                                      {"verdict", to_string(row.verdict)}}));
  }
  const std::string advice = advice_for(changes);
  return print_json(with_warnings(changes, {{"schema", json_schema},
                                            {"metric", to_string(changes.metric)},
                                            {"before", json_of(changes.before)},
                                            {"after", json_of(changes.after)},
                                            {"change", json_of(changes.change)},
                                            {"verdict", to_string(changes.verdict)},
                                            {"same_process", changes.same_process},
                                            {"advice", advice.empty() ? Json() : Json(advice)},
                                            {"rows", std::move(rows)},
                                            {"modules", json_of(changes.profile.modules())}}));
}

std::string trend_json(const Trend& trend) {
  Json processes = Json::array();
  Json memory = Json::array();
  Json outside = Json::array();
  std::size_t inputs = 0;
  for (const TrendProcess& process : trend.processes) {
    inputs += process.dumps.size();
    processes.push_back(json_of(process));
    for (const TrendRow& row : process.memory) memory.push_back(json_of(row));
    for (const TrendRow& row : process.outside) outside.push_back(json_of(row));
  }
  Json rows = Json::array();
  for (const TrendRow& row : trend.rows) rows.push_back(with_callers(row, json_of(row)));
  return print_json(with_warnings(trend, {{"schema", json_schema},
                                          {"metric", to_string(trend.metric)},
                                          {"verdict", to_string(trend.verdict)},
                                          {"growth", json_number(trend.growth)},
                                          {"summary", verdict_lines(trend)},
                                          {"inputs", inputs},
                                          {"rows", std::move(rows)},
                                          {"memory", std::move(memory)},
                                          {"outside", std::move(outside)},
                                          {"processes", std::move(processes)}}));
}

}  // namespace jeheap::detail
