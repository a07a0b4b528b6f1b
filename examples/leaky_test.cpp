// A GoogleTest suite with a leak. The one include checks every test.

#include <jeheap/gtest_lost.hpp>
#include <string>

std::string* make_greeting() { return new std::string("hello"); }

TEST(Greeting, IsFreed) { delete make_greeting(); }

TEST(Greeting, IsShort) { EXPECT_EQ(make_greeting()->size(), 5U); }
