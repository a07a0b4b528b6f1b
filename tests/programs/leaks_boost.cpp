// A Boost.Test suite as a user would write it. The two cases whose names begin with "loses" must fail.

#define BOOST_TEST_MODULE leaks

#include <jeheap/boost_test_lost.hpp>

int* volatile kept;
char* volatile passing;

BOOST_AUTO_TEST_CASE(frameworks_own_memory) {
  const std::string word(100, 'a');
  BOOST_TEST_CHECKPOINT("a message that is too long to fit inside a string: " << word);
  BOOST_TEST_CONTEXT("another that is too long to fit inside a string") { BOOST_TEST(word.size() == 100); }
  JEHEAP_CHECK(jeheap::check_allocations([] {}));
}

BOOST_AUTO_TEST_CASE(holds) { kept = new int; }

BOOST_AUTO_TEST_SUITE(inner)

struct Careless {
  Careless() { passing = new char[100], passing = nullptr; }
};
BOOST_FIXTURE_TEST_CASE(loses_in_a_fixture, Careless) {}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(loses_in_a_block) {
  jeheap::skip_leak_check();
  JEHEAP_CHECK(jeheap::check_leaks([] { kept = new int; }));
}

BOOST_AUTO_TEST_CASE(after_the_leaks) { BOOST_TEST(kept != nullptr); }
