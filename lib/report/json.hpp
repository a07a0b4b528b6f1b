#pragma once

#include <cmath>
#include <cstdint>
#include <jeheap/profile.hpp>
#include <nlohmann/json.hpp>
#include <string>

// What all of the JSON that scripts read has in common.
namespace jeheap::detail {

using Json = nlohmann::ordered_json;

constexpr int json_schema = 1;

/// Whole numbers print without a fraction. NaN prints as null.
inline Json json_number(double value) {
  return value == std::trunc(value) && std::abs(value) < 0x1p53 ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

inline Json json_of(const Estimate& estimate) {
  return {
      {"value", json_number(estimate.value)}, {"low", json_number(estimate.low)}, {"high", json_number(estimate.high)}};
}

/// Adds a result's warnings to its object, in both forms.
template <typename Result>
Json with_warnings(const Result& result, Json object) {
  object["warnings"] = result.warnings;
  Json& details = object["warning_details"] = Json::array();
  for (const Warning& warning : result.warning_details) {
    Json fields = Json::object();
    for (const auto& [name, value] : warning.fields)
      fields[name] = value.index() == 0 ? Json(std::get<0>(value)) : json_number(std::get<1>(value));
    details.push_back({{"code", warning.code}, {"message", warning.message}, {"fields", std::move(fields)}});
  }
  return object;
}

inline std::string print_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace jeheap::detail
