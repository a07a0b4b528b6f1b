#pragma once

// Fails every GoogleTest test in the program that leaves an object live, from its fixture's construction to its
// destruction. Including it in one source file is enough. A test opts out by calling `jeheap::skip_leak_check()`.

#include <gtest/gtest.h>

#include <jeheap/each_test.hpp>

namespace jeheap::detail {

class GoogleTestLeakListener : public testing::EmptyTestEventListener {
 public:
  void OnTestSuiteStart(const testing::TestSuite& suite) override { begin_suite(suite.name()); }
  void OnTestStart(const testing::TestInfo& test) override { begin_test(test.name()); }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (const std::string failure = end_test(test.result()->Passed()); !failure.empty())
      ADD_FAILURE_AT(test.file(), test.line()) << failure;
  }

  void OnTestSuiteEnd(const testing::TestSuite& /*suite*/) override {
    if (const std::string failure = end_suite(); !failure.empty()) ADD_FAILURE_AT(nullptr, -1) << failure;
  }
};

/// Listeners end in reverse order. Joining only once the flags are read puts this one before those that write results.
class GoogleTestLeakSetup : public testing::Environment {
 public:
  void SetUp() override {
    if (!std::exchange(joined_, true)) testing::UnitTest::GetInstance()->listeners().Append(new GoogleTestLeakListener);
  }

  void TearDown() override {
    if (const std::string failure = end_run(); !failure.empty()) ADD_FAILURE_AT(nullptr, -1) << failure;
  }

 private:
  bool joined_ = false;
};

inline testing::Environment* const google_test_leak_setup = testing::AddGlobalTestEnvironment(new GoogleTestLeakSetup);

inline testing::AssertionResult is_clean(const LeakReport& report) {
  return report.clean() ? testing::AssertionSuccess() : testing::AssertionFailure() << '\n' << describe(report);
}

}  // namespace jeheap::detail

/// Fails the test, and goes on, unless the report is clean: `JEHEAP_CHECK(jeheap::check_leaks([&] { ... }));`
#define JEHEAP_CHECK(...) EXPECT_TRUE(::jeheap::detail::is_clean(__VA_ARGS__))
