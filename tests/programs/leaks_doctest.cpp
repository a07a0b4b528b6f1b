// A doctest suite as a user would write it. The two cases whose names begin with "loses" must fail.

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <jeheap/doctest_lost.hpp>

int* volatile kept;

TEST_CASE("the framework's own memory is no leak") {
  const std::string word(100, 'a');
  INFO("a message that is too long to fit inside a string: ", word);
  SUBCASE("a subcase with a name that is too long to fit inside a string") { CHECK(word.size() == 100); }
  SUBCASE("a second") { CHECK_THROWS(static_cast<void>(word.at(200))); }
  JEHEAP_CHECK(jeheap::check_allocations([] {}));
}

TEST_CASE("holds") { kept = new int; }

TEST_CASE("loses in a subcase") {
  SUBCASE("clean") {}
  SUBCASE("not") { static_cast<void>(doctest::toString(static_cast<void*>(new char[100]))); }
}

TEST_CASE("loses in a block") {
  jeheap::skip_leak_check();
  JEHEAP_CHECK(jeheap::check_leaks([] { kept = new int; }));
}

TEST_CASE("after the leaks") { CHECK(kept != nullptr); }
