#include <jeheap/error.hpp>
#include <jeheap/report.hpp>

#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"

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

Json json_of(const TrendRow& row) {
  Json values = Json::array();
  for (const double value : row.values) values.push_back(json_number(value));
  return {{"name", row.name},
          {"values", std::move(values)},
          {"per_dump", json_number(row.per_dump)},
          {"verdict", to_string(row.verdict)},
          {"process", row.process}};
}

Json json_of(const Top& top) {
  Json rows = Json::array();
  for (const TopRow& row : top) {
    rows.push_back({{"name", row.name}, {"self", json_of(row.self)}, {"cumulative", json_of(row.cumulative)}});
  }
  return with_warnings(top, {{"schema", json_schema},
                             {"metric", to_string(top.metric)},
                             {"program", top.profile.program()},
                             {"inputs", top.profile.inputs()},
                             {"total", json_of(top.total)},
                             {"unnamed", json_number(top.unnamed)},
                             {"memory", top.memory ? json_of(*top.memory) : Json()},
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
    rows.push_back({{"name", row.name},
                    {"before", json_of(row.before)},
                    {"after", json_of(row.after)},
                    {"change", json_of(row.change)},
                    {"verdict", to_string(row.verdict)}});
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
  std::size_t inputs = 0;
  for (const TrendProcess& process : trend.processes) {
    Json dumps = Json::array();
    for (const Metadata& dump : process.dumps) dumps.push_back(dump.source);
    inputs += dumps.size();
    const auto pid = process.dumps.front().pid;
    processes.push_back({{"program", process.program},
                         {"pid", pid ? Json(*pid) : Json()},
                         {"dumps", std::move(dumps)},
                         {"total", json_of(process.total)}});
  }
  Json rows = Json::array();
  for (const TrendRow& row : trend.rows) rows.push_back(json_of(row));
  return print_json(with_warnings(trend, {{"schema", json_schema},
                                          {"metric", to_string(trend.metric)},
                                          {"inputs", inputs},
                                          {"rows", std::move(rows)},
                                          {"processes", std::move(processes)}}));
}

}  // namespace jeheap::detail
