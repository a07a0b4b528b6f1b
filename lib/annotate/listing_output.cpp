#include <fmt/format.h>

#include <jeheap/annotate.hpp>

#include <map>
#include <set>

#include "annotate/annotate.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/table.hpp"

namespace jeheap::detail {

namespace {

std::string with_tabs_expanded(std::string_view line) {
  std::string text;
  for (const char c : line) text.append(c == '\t' ? 4 - text.size() % 4 : 1, c == '\t' ? ' ' : c);
  return text;
}

std::string unless_zero(const Estimate& estimate, Metric metric) {
  return estimate.value == 0 ? "." : format_value(estimate.value, metric);
}

Json line_json(const AnnotatedLine& line) {
  return {{"line", line.number},
          {"text", line.text},
          {"self", json_of(line.self)},
          {"cumulative", json_of(line.cumulative)}};
}

Json function_json(const AnnotatedFunction& function) {
  return {{"name", function.name},
          {"file", function.file},
          {"self", json_of(function.self)},
          {"cumulative", json_of(function.cumulative)},
          {"lines", transformed(function.lines, line_json)}};
}

}  // namespace

std::string source_listing_text(const SourceListing& listing, const TextOptions& options) {
  std::string text;
  for (const AnnotatedFunction& function : listing.functions) {
    if (!text.empty()) text += '\n';
    text += paragraph(
        fmt::format("{}: {}, cumulative {}", function.name, with_interval(function.self, listing.metric, false),
                    format_value(function.cumulative.value, listing.metric)),
        options, Style::bold);
    text += paragraph(function.file, options, Style::dim);
    TextTable table({{"self"}, {"cumulative"}, {"line"}, {"source"}}, options);
    unsigned next = function.lines.front().number;
    for (const AnnotatedLine& line : function.lines) {
      if (line.number != std::exchange(next, line.number + 1)) table.add_row({{}, {}, {"…", Style::dim}, {}});
      const Style style = line.cumulative.value != 0 ? Style::bold : Style::dim;
      table.add_row({{unless_zero(line.self, listing.metric), style},
                     {unless_zero(line.cumulative, listing.metric), style},
                     {line.number == 0 ? "?" : std::to_string(line.number), Style::dim},
                     {with_tabs_expanded(line.text)}});
    }
    text += table.render();
  }
  return text;
}

std::string call_listing_text(const CallListing& listing, const TextOptions& options) {
  const Metric space = space_of(listing.metric);
  TextTable table({{"offset", true},
                   {"objects"},
                   {"bytes"},
                   {"95% interval", false, 1},
                   {"cumulative", false, 2},
                   {"source", true},
                   {"instruction"}},
                  options);
  std::map<std::string_view, std::set<std::string_view>> namesakes;
  for (const AnnotatedCall& call : listing.calls) namesakes[file_name(call.module)].insert(call.module);
  for (const AnnotatedCall& call : listing.calls) {
    const std::string_view name = file_name(call.module);
    table.add_row({{fmt::format("{}+{:#x}", namesakes[name].size() > 1 ? call.module : name, call.offset)},
                   {unless_zero(call.objects, objects_of(space))},
                   {unless_zero(call.bytes, space), Style::bold},
                   {call.bytes.value == 0 ? "" : format_interval(call.bytes, space), Style::dim},
                   {format_value(call.cumulative_bytes.value, space)},
                   {call.line == 0 ? "?" : fmt::format("{}:{}", file_name(call.file), call.line)},
                   {call.instruction.empty() ? "(not decoded)" : call.instruction}},
                  "in " + call.function);
  }
  return paragraph(fmt::format("{} by call instruction", describe(space)), options, Style::bold) + table.render();
}

std::string source_listing_json(const SourceListing& listing) {
  Json functions = transformed(listing.functions, function_json);
  return print_json(with_warnings(
      listing, {{"schema", json_schema}, {"metric", to_string(listing.metric)}, {"functions", std::move(functions)}}));
}

std::string call_listing_json(const CallListing& listing) {
  Json rows = Json::array();
  for (const AnnotatedCall& call : listing.calls) {
    const bool decoded = !call.instruction.empty();
    rows.push_back({{"function", call.function},
                    {"file", call.file},
                    {"line", call.line},
                    {"module", call.module},
                    {"offset", call.offset},
                    {"address", decoded ? Json(call.address) : Json()},
                    {"instruction", decoded ? Json(call.instruction) : Json()},
                    {"objects", json_of(call.objects)},
                    {"bytes", json_of(call.bytes)},
                    {"cumulative_objects", json_of(call.cumulative_objects)},
                    {"cumulative_bytes", json_of(call.cumulative_bytes)}});
  }
  return print_json(with_warnings(
      listing, {{"schema", json_schema}, {"metric", to_string(listing.metric)}, {"rows", std::move(rows)}}));
}

}  // namespace jeheap::detail
