#pragma once

// Fails every Boost.Test case in the program that leaves an object live. Including it in one source file is enough,
// after Boost's own header. A test opts out by calling `jeheap::skip_leak_check()`.

#include <boost/test/results_collector.hpp>
#include <boost/test/tree/observer.hpp>
#include <boost/test/unit_test.hpp>
#include <jeheap/each_test.hpp>

namespace jeheap::detail {

/// An observer hears of a unit's end too late to fail it. So each unit is given one more fixture, around all others.
class BoostLeakFixture : public boost::unit_test::test_unit_fixture {
 public:
  explicit BoostLeakFixture(const boost::unit_test::test_unit& unit) : unit_(unit) {}

  void setup() override {
    if (is_case())
      begin_test(unit_.p_name.get());
    else if (!is_master())
      begin_suite(unit_.p_name.get());
  }

  void teardown() override {
    const boost::unit_test::test_results& results = boost::unit_test::results_collector.results(unit_.p_id);
    const std::string failure = is_case()     ? end_test(results.p_assertions_failed == 0 && !results.aborted())
                                : is_master() ? end_run()
                                              : end_suite();
    if (failure.empty()) return;
    boost::test_tools::tt_detail::report_assertion(
        false, boost::unit_test::lazy_ostream::instance() << failure, unit_.p_file_name, unit_.p_line_num,
        boost::test_tools::tt_detail::CHECK, boost::test_tools::tt_detail::CHECK_MSG, 0);
  }

 private:
  [[nodiscard]] bool is_case() const { return unit_.p_type == boost::unit_test::TUT_CASE; }
  [[nodiscard]] bool is_master() const { return unit_.p_id == boost::unit_test::framework::master_test_suite().p_id; }

  const boost::unit_test::test_unit& unit_;
};

class BoostLeakObserver : public boost::unit_test::test_observer {
 public:
  BoostLeakObserver() { boost::unit_test::framework::register_observer(*this); }

  // Boost 1.74 takes the observer with the lowest priority for its own, and then runs no test.
  int priority() override { return 5; }

  void test_unit_start(const boost::unit_test::test_unit& unit) override {
    auto& fixtures = const_cast<boost::unit_test::test_unit&>(unit).p_fixtures.value;
    fixtures.emplace(fixtures.begin(), new BoostLeakFixture(unit));
  }
};

inline BoostLeakObserver boost_leak_observer;

}  // namespace jeheap::detail

/// Fails the test, and goes on, unless the report is clean: `JEHEAP_CHECK(jeheap::check_leaks([&] { ... }));`
#define JEHEAP_CHECK(...)                                                                  \
  do {                                                                                     \
    const ::jeheap::LeakReport jeheap_report = (__VA_ARGS__);                              \
    BOOST_CHECK_MESSAGE(jeheap_report.clean(), ::jeheap::detail::describe(jeheap_report)); \
  } while (false)
