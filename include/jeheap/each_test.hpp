#pragma once

#include <jeheap/leak_check.hpp>
#include <optional>
#include <sstream>
#include <string>

// What <jeheap/catch2.hpp> and <jeheap/gtest.hpp> share. Include one of those, not this.
namespace jeheap::inline v1 {

/// The options for the check around each test. Set them before the tests run.
inline LeakCheckOptions& each_test_options() {
  static LeakCheckOptions options;
  return options;
}

}  // namespace jeheap::inline v1

namespace jeheap::detail {

inline std::string describe(const LeakReport& report) {
  const IgnoreLeaks ignore;
  std::ostringstream text;
  text << report;
  return text.str();
}

class TestScope {
 public:
  static TestScope& current() {
    static TestScope scope;
    return scope;
  }

  void begin() {
    abandon();
    try {
      check_.emplace(each_test_options());
    } catch (const Error& error) {
      failure_ = error.what();
    }
  }

  void abandon() {
    check_.reset();
    failure_.clear();
  }

  /// Why the test must fail, or nothing.
  std::string end() {
    try {
      if (check_) {
        if (const LeakReport report = check_->finish(); !report.clean()) failure_ = describe(report);
      }
    } catch (const Error& error) {
      failure_ = error.what();
    }
    check_.reset();
    return std::exchange(failure_, {});
  }

 private:
  std::optional<LeakCheck> check_;
  std::string failure_;
};

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

/// Call it anywhere in a test to leave that test unchecked.
inline void skip_leak_check() { detail::TestScope::current().abandon(); }

}  // namespace jeheap::inline v1
