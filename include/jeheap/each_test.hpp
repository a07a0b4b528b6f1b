#pragma once

#include <jeheap/leak_check.hpp>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

// What the headers for test frameworks share. Include one of those, not this.
namespace jeheap {
inline namespace v1 {

/// The options for the check around each test. Set them before the tests run.
JEHEAP_API LeakCheckOptions& each_test_options();

/// Call it anywhere in a test to leave that test unchecked.
JEHEAP_API void skip_leak_check();

}  // namespace v1

namespace detail {

/// Makes `lost` the mode, unless JEHEAP_LEAKS says otherwise.
JEHEAP_API bool prefer_only_lost();

JEHEAP_API void begin_suite(std::string_view name);
[[gnu::noinline]] JEHEAP_API void begin_test(std::string_view name);
// Each of these returns why the test, the suite or the run must fail, or nothing. A test that has not passed may have
// been cut short, and is not checked.
[[gnu::noinline]] JEHEAP_API std::string end_test(bool has_passed);
[[gnu::noinline]] JEHEAP_API std::string end_suite();
[[gnu::noinline]] JEHEAP_API std::string end_run();
/// For a framework that cannot fail a run as a whole. It prints the report, and the program's exit status is then not
/// 0.
[[gnu::noinline]] JEHEAP_API void end_run_failing_at_exit();

JEHEAP_API std::string describe(const LeakReport& report);

}  // namespace detail
}  // namespace jeheap
