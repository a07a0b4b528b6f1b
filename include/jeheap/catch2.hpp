#pragma once

// Fails every Catch2 test case in the program that leaves an object live. Including it in one source file is enough.
// With Catch2 2, include it before <catch2/catch.hpp> or in its place. A test opts out with the tag [no-leak-check].

#if __has_include(<catch2/catch_version_macros.hpp>) && !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/catch_version_macros.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#else
#if !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) && !defined(CATCH_CONFIG_EXTERNAL_INTERFACES)
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#endif
#include <catch2/catch.hpp>
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#error "Include <jeheap/catch2.hpp> before <catch2/catch.hpp>, or in its place."
#endif
#endif

#include <jeheap/each_test.hpp>

namespace jeheap::detail {

#if CATCH_VERSION_MAJOR >= 3
using Catch2Listener = Catch::EventListenerBase;
#else
using Catch2Listener = Catch::TestEventListenerBase;
#endif

/// Each run through a test case is one outermost section, and a failure at its end still counts against the case.
class Catch2LeakListener : public Catch2Listener {
 public:
  using Catch2Listener::Catch2Listener;

  static std::string getDescription() { return "Checks each test case for leaks"; }

  void testCaseStarting(const Catch::TestCaseInfo& test) override {
    wanted_ = test.tagsAsString().find("[no-leak-check]") == std::string::npos;
  }

  void sectionStarting(const Catch::SectionInfo& section) override {
    if (depth_++ != 0) return;
    begin_test(section.name);
    if (!wanted_) skip_leak_check();
  }

  void sectionEnded(const Catch::SectionStats& section) override {
    if (--depth_ != 0) return;
    const std::string failure = end_test(section.assertions.allPassed());
    if (failure.empty()) return;
    Catch::AssertionHandler handler("LEAK_CHECK", section.sectionInfo.lineInfo, "",
                                    Catch::ResultDisposition::ContinueOnFailure);
    handler.handleMessage(Catch::ResultWas::ExplicitFailure, std::string(failure));
    handler.complete();
  }

  void testRunEnded(const Catch::TestRunStats& /*run*/) override { end_run_failing_at_exit(); }

 private:
  int depth_ = 0;
  bool wanted_ = true;
};

#if CATCH_VERSION_MAJOR >= 3
inline const Catch::ListenerRegistrar<Catch2LeakListener> catch2_leak_listener("jeheap");
#else
inline const Catch::ListenerRegistrar<Catch2LeakListener> catch2_leak_listener;
#endif

}  // namespace jeheap::detail

/// Fails the test, and goes on, unless the report is clean: `JEHEAP_CHECK(jeheap::check_leaks([&] { ... }));`
#define JEHEAP_CHECK(...)                                     \
  do {                                                        \
    const ::jeheap::LeakReport jeheap_report = (__VA_ARGS__); \
    if (jeheap_report.clean())                                \
      SUCCEED(jeheap_report.skipped());                       \
    else                                                      \
      FAIL_CHECK(::jeheap::detail::describe(jeheap_report));  \
  } while (false)
