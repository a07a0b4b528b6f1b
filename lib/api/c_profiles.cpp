// The C interface: errors, profiles and their rows.

#include <deque>
#include <jeheap/diff.hpp>
#include <jeheap/io.hpp>
#include <jeheap/top.hpp>

#include "api/c_handles.hpp"
#include "capture/last_dump.hpp"
#include "model/data.hpp"

struct jeheap_rows {
  const char* keep(std::string_view text) { return texts.emplace_back(text).c_str(); }
  jeheap_row row(std::string_view name, const jeheap::Estimate& figure, std::string_view verdict,
                 std::string_view file = {}, unsigned line = 0) {
    return {keep(name), figure.value, figure.low, figure.high, keep(verdict), keep(file), line};
  }

  std::deque<std::string> texts;
  std::vector<jeheap_row> rows;
  jeheap_row total = {};
  std::vector<std::string> warnings;
};

namespace jeheap::detail {
namespace {

constinit thread_local int last_error_code = 0;
constinit thread_local const char* last_error_text = "";
/// It owns that text.
thread_local std::exception_ptr last_error;

Query query_from(const jeheap_query& given) {
  Query query{.limit = given.limit};
  if (given.label != nullptr) query.by = GroupBy::label, query.label_key = given.label;
  if (given.metric == nullptr) return query;
  const auto* const metric =
      std::ranges::find(all_metrics, std::string_view(given.metric), [](Metric one) { return to_string(one); });
  if (metric == all_metrics.end())
    fail(ErrorCode::invalid_argument,
         "there is no metric \"{}\". Use inuse_space, inuse_objects, alloc_space or alloc_objects.", given.metric);
  query.metric = *metric;
  return query;
}

void fill_rows(jeheap_rows& table, const Profile& profile, const Query& query) {
  if (data_of(profile).is_diff()) {
    const Changes found = changes(profile, query);
    for (const ChangeRow& row : found.rows)
      table.rows.push_back(table.row(row.name, row.change, to_string(row.verdict), row.file, row.line));
    table.total = table.row("total", found.change, to_string(found.verdict));
    table.warnings = found.warnings;
    return;
  }
  const Top found = top(profile, query);
  for (const TopRow& row : found) {
    if (row.self.value != 0) table.rows.push_back(table.row(row.name, row.self, "", row.file, row.line));
  }
  table.total = table.row("total", found.total, "");
  table.warnings = found.warnings;
}

}  // namespace

int keep_last_error(const std::exception& failure) noexcept {
  // A thread's first use of `last_error` allocates, and the C library aborts if it cannot.
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    last_error_text = "there is no memory left.";
    return last_error_code = static_cast<int>(ErrorCode::out_of_memory);
  }
  last_error = std::current_exception();
  last_error_text = failure.what();
  const auto* const error = dynamic_cast<const Error*>(&failure);
  return last_error_code = static_cast<int>(error != nullptr ? error->code() : ErrorCode::io);
}

// Inside a namespace, only these two lines make them the functions that the header declares.
#pragma GCC visibility push(default)
extern "C" {

const char* jeheap_last_error() { return last_error_text; }

int jeheap_last_error_code() { return last_error_code; }

int jeheap_status() {
  return code_of([] {
    if (const Status found = status(); found.problem) throw Error(*found.problem, found.message);
  });
}

int jeheap_dump(const char* path) {
  return code_of([&] { dump_to_file(given(path, "path"), {}); });
}

jeheap_profile* jeheap_snapshot() {
  // A snapshot must see whether this thread's sampling is on, so it turns that off itself.
  jeheap_profile* handle = nullptr;
  code_of([&] {
    const Profile profile = snapshot();
    handle = unprofiled([&] { return new jeheap_profile{profile}; });
  });
  return handle;
}

jeheap_profile* jeheap_load(const char* path) {
  return handle_from([&] { return new jeheap_profile{load(given(path, "path"))}; });
}

jeheap_profile* jeheap_diff(const jeheap_profile* before, const jeheap_profile* after) {
  return handle_from([&] {
    return new jeheap_profile{diff(given(before, "earlier profile")->profile, given(after, "later profile")->profile)};
  });
}

int jeheap_save(const jeheap_profile* profile, const char* path) {
  return code_of([&] { save(given(profile, "profile")->profile, given(path, "path"), Format::pprof); });
}

void jeheap_profile_free(jeheap_profile* profile) { delete profile; }

jeheap_profile* jeheap_symbolize(const jeheap_symbolizer* symbolizer, const jeheap_profile* profile) {
  return handle_from([&] {
    return new jeheap_profile{given(symbolizer, "symbolizer")->symbolize(given(profile, "profile")->profile)};
  });
}

void jeheap_symbolizer_free(jeheap_symbolizer* symbolizer) { delete symbolizer; }

jeheap_rows* jeheap_top(const jeheap_profile* profile, const jeheap_query* query) {
  return handle_from([&] {
    auto rows = std::make_unique<jeheap_rows>();
    fill_rows(*rows, given(profile, "profile")->profile, query_from(sized_copy(query)));
    return rows.release();
  });
}

const jeheap_row* jeheap_rows_at(const jeheap_rows* rows, size_t index) {
  return rows != nullptr && index < rows->rows.size() ? &rows->rows[index] : nullptr;
}

const jeheap_row* jeheap_rows_total(const jeheap_rows* rows) { return rows != nullptr ? &rows->total : nullptr; }

const char* jeheap_rows_warning(const jeheap_rows* rows, size_t index) {
  return rows != nullptr && index < rows->warnings.size() ? rows->warnings[index].c_str() : nullptr;
}

void jeheap_rows_free(jeheap_rows* rows) { delete rows; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace jeheap::detail
