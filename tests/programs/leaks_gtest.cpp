// A test suite as a user would write it. Tests in the suite Leaks must fail, and all others pass.

#include <gmock/gmock.h>

#include <atomic>
#include <jeheap/gtest.hpp>

std::atomic<void*> kept;

struct Store {
  virtual ~Store() = default;
  virtual int get(const std::string& key) = 0;
};

struct MockStore : Store {
  MOCK_METHOD(int, get, (const std::string& key), (override));
};

TEST(Quiet, Bookkeeping) {
  SCOPED_TRACE("a message that is too long to fit inside a string");
  RecordProperty("a key that is too long to fit inside a string", "a value that is too long to fit inside a string");
  EXPECT_THAT(std::vector({1, 2}), testing::ElementsAre(1, 2));
}

TEST(Quiet, Mocks) {
  testing::NiceMock<MockStore> store;
  const testing::InSequence in_order;
  ON_CALL(store, get).WillByDefault(testing::Return(2));
  EXPECT_CALL(store, get("key")).WillOnce(testing::Return(1));
  EXPECT_EQ(store.get("key"), 1);
}

TEST(Quiet, Skipped) { GTEST_SKIP() << "a reason that is too long to fit inside a string"; }

TEST(Quiet, OptsOut) {
  jeheap::skip_leak_check();
  kept = new int;
}

TEST(QuietDeathTest, Forks) { EXPECT_DEATH(std::abort(), ""); }

TEST(Leaks, Plain) { kept = new int; }

TEST(Leaks, UnderATrace) {
  SCOPED_TRACE("trace");
  kept = new int;
}

TEST(Leaks, InAMocksAction) {
  MockStore store;
  EXPECT_CALL(store, get).WillOnce([](const std::string&) {
    kept = new int;
    return 0;
  });
  store.get("key");
}

TEST(Leaks, InAMatcher) {
  EXPECT_THAT(1, testing::Truly([](int) {
                kept = new int;
                return true;
              }));
}

TEST(Leaks, InABlock) {
  jeheap::skip_leak_check();
  JEHEAP_CHECK(jeheap::check_allocations([] { kept = new int, delete static_cast<int*>(kept.load()); }));
}

struct LeaksInFixture : testing::Test {
  LeaksInFixture() { kept = new int; }
};
TEST_F(LeaksInFixture, Constructor) {}

TEST(After, TheLeaks) { SUCCEED(); }
