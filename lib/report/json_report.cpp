#include <cmath>
#include <jeheap/report.hpp>
#include <nlohmann/json.hpp>

#include "report/wording.hpp"

namespace jeheap::inline v1 {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

// Whole numbers print without a fraction. NaN prints as null.
Json number(double value) {
  return value == std::trunc(value) && std::abs(value) < 0x1p53 ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json json_of(const Estimate& estimate) {
  return {{"value", number(estimate.value)}, {"low", number(estimate.low)}, {"high", number(estimate.high)}};
}

Json json_of(const std::vector<ModuleInfo>& modules) {
  Json list = Json::array();
  for (const ModuleInfo& module : modules) {
    list.push_back({{"path", module.path},
                    {"status", to_string(module.status)},
                    {"build_id", module.build_id.empty() ? Json() : Json(module.build_id)}});
  }
  return list;
}

Json json_of(const TrendRow& row) {
  Json values = Json::array();
  for (const double value : row.values) values.push_back(number(value));
  return {{"name", row.name},
          {"values", std::move(values)},
          {"per_dump", number(row.per_dump)},
          {"verdict", to_string(row.verdict)},
          {"process", row.process}};
}

std::string print(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace

std::string to_json(const Top& top) {
  Json rows = Json::array();
  for (const TopRow& row : top) {
    rows.push_back({{"name", row.name}, {"self", json_of(row.self)}, {"cumulative", json_of(row.cumulative)}});
  }
  return print({{"schema", schema},
                {"metric", to_string(top.metric)},
                {"inputs", top.profile.inputs()},
                {"total", json_of(top.total)},
                {"unnamed", number(top.unnamed)},
                {"rows", std::move(rows)},
                {"modules", json_of(top.profile.modules())},
                {"warnings", top.warnings}});
}

std::string to_json(const Changes& changes) {
  Json rows = Json::array();
  for (const ChangeRow& row : changes.rows) {
    rows.push_back({{"name", row.name},
                    {"before", json_of(row.before)},
                    {"after", json_of(row.after)},
                    {"change", json_of(row.change)},
                    {"verdict", to_string(row.verdict)}});
  }
  const std::string advice = detail::advice_for(changes);
  return print({{"schema", schema},
                {"metric", to_string(changes.metric)},
                {"before", json_of(changes.before)},
                {"after", json_of(changes.after)},
                {"change", json_of(changes.change)},
                {"verdict", to_string(changes.verdict)},
                {"same_process", changes.same_process},
                {"advice", advice.empty() ? Json() : Json(advice)},
                {"rows", std::move(rows)},
                {"modules", json_of(changes.profile.modules())},
                {"warnings", changes.warnings}});
}

std::string to_json(const Trend& trend) {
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
  return print({{"schema", schema},
                {"metric", to_string(trend.metric)},
                {"inputs", inputs},
                {"rows", std::move(rows)},
                {"processes", std::move(processes)},
                {"warnings", trend.warnings}});
}

}  // namespace jeheap::inline v1
