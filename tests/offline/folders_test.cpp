// Folders of dumps, as people bring them.
#include <catch2/catch.hpp>

#include "formats/gzip.hpp"
#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace test;

namespace {

std::string any_dump() { return dump_text({{0, {bytes_of(mib)}}}, {}); }

Words sources_in(const TempDir& dir) {
  Words sources;
  jeheap::load_each({dir.path()}, [&](const jeheap::Profile& dump) {
    sources.push_back(fs::path(dump.metadata().source).lexically_relative(dir.path()));
  });
  return sources;
}

}  // namespace

TEST_CASE("a directory is read through its subdirectories only if it holds no dump itself") {
  const TempDir dir;
  for (const char* name : {"a/old", "b/deep"}) fs::create_directories(dir / name);
  for (const char* name : {"a/1.heap", "a/old/2.heap", "b/deep/unnamed"}) write_file(dir / name, any_dump());
  write_file(dir / "README", "words");
  write_file(dir / "b/index", "\n\x7f not a profile");
  fs::create_directory_symlink(dir.path(), dir / "b/loop");
  CHECK(sources_in(dir) == Words{"a/1.heap", "b/deep/unnamed"});
  write_file(dir / "own", any_dump());
  CHECK(sources_in(dir) == Words{"own"});
  CHECK_THAT(join(jeheap::load_subject({dir.path()}).warnings()), Catch::Contains(dir / "a" + " is not read"));
}

TEST_CASE("a copy and a link count once, and a core is not read") {
  const TempDir dir;
  const TempDir elsewhere;
  write_file(dir / "1.heap", any_dump());
  for (const char* name : {"1.heap.gz", "2.heap.gz"}) write_file(dir / name, jeheap::detail::gzip(any_dump()));
  fs::create_symlink("1.heap", dir / "latest");
  for (const char* name : {"3.heap", "4.heap"}) fs::create_symlink(write_file(elsewhere / "x", any_dump()), dir / name);
  fs::resize_file(write_file(dir / "core.123", ""), std::uintmax_t{3} << 30U);
  CHECK(sources_in(dir) == Words{"1.heap", "2.heap.gz", "3.heap"});
}

TEST_CASE("a file that rotates away is skipped with a note, unless it was named") {
  const TempDir dir;
  const auto read = [&](const Words& inputs) {
    for (const char* name : {"1.heap", "2.heap", "3.heap"}) write_file(dir / name, any_dump());
    return jeheap::load_subject(inputs, {.on_read = [&](const jeheap::Profile&) { fs::remove(dir / "2.heap"); }});
  };
  CHECK(read({dir.path()}).inputs() == 2);
  CHECK_THAT(join(read({dir.path()}).warnings()), Catch::Contains("went away") && Catch::Contains("2.heap"));
  CHECK_THAT(error_of([&] { read({dir / "1.heap", dir / "2.heap"}); }).what(), Catch::Contains("2.heap"));
}
