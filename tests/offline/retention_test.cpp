// The marking, on made-up heaps, against a plain search.

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "retention/ownership.hpp"
#include "retention/pointer_patterns.hpp"

using namespace jeheap::detail;

namespace {

constexpr std::uint64_t pointer_mask = (std::uint64_t{1} << 47U) - 1;
constexpr std::uint64_t heap_start = 0x7f00'0000'0000;
constexpr std::uint64_t object_size = 64;

std::string words(const std::vector<std::uint64_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * 8};
}
std::uint64_t address_of(std::size_t object) { return heap_start + object * object_size; }

using Edges = std::vector<std::vector<ObjectId>>;

std::set<ObjectId> reached_from(const Edges& edges, std::vector<ObjectId> pending) {
  std::set<ObjectId> reached;
  while (!pending.empty()) {
    const ObjectId object = pending.back();
    pending.pop_back();
    if (reached.insert(object).second) pending.insert(pending.end(), edges[object].begin(), edges[object].end());
  }
  return reached;
}

}  // namespace

TEST_CASE("an object is lost exactly if no root reaches it, and an earlier rank owns all that it reaches") {
  std::mt19937_64 random(GENERATE(range(1, 40)));
  constexpr ObjectId count = 256;
  ObjectGraph graph(pointer_mask);
  graph.objects.add_run(heap_start, object_size, count);
  Edges edges(count);
  std::set<ObjectId> pointed_to;
  for (ObjectId object = 0; object < count; ++object) {
    std::vector<std::uint64_t> content = {random() >> 20U};
    for (auto left = random() % 3; left > 0; --left) {
      const auto target = static_cast<ObjectId>(random() % count);
      edges[object].push_back(target);
      if (target != object) pointed_to.insert(target);
      content.push_back(address_of(target) + random() % object_size + (random() << 47U));
    }
    graph.scan_object(object, words(content));
  }
  const std::vector<ObjectId> globals = {1, 2};
  const std::vector<ObjectId> all_roots = {1, 2, 3, 4};
  graph.scan_roots(0x2000, words({address_of(3) + 1, address_of(4) + 1}), RootRank::thread, 1);
  graph.scan_roots(0x1000, words({address_of(1) + 1, address_of(2) + 1}), RootRank::global, 0);
  const Ownership ownership(graph);
  const std::set<ObjectId> held = reached_from(edges, all_roots);
  const std::set<ObjectId> by_globals = reached_from(edges, globals);
  std::vector<ObjectId> direct;
  for (ObjectId object = 0; object < count; ++object) {
    if (!held.contains(object) && !pointed_to.contains(object)) direct.push_back(object);
  }
  const std::set<ObjectId> from_direct = reached_from(edges, direct);
  for (ObjectId object = 0; object < count; ++object) {
    const std::uint32_t owner = ownership.owner_of(object);
    REQUIRE((owner >= Ownership::first_root) == held.contains(object));
    if (held.contains(object))
      CHECK((ownership.roots()[owner - Ownership::first_root].source == 0) == by_globals.contains(object));
    else
      CHECK(owner == (!pointed_to.contains(object)   ? Ownership::direct
                      : from_direct.contains(object) ? Ownership::indirect
                                                     : Ownership::in_cycles));
  }
  std::uint64_t bytes = 0;
  for (const Root& root : ownership.roots()) bytes += ownership.bytes_through(root.object);
  CHECK(bytes == held.size() * object_size);
}

TEST_CASE("an address is in the live object that holds it, however large, and in no other") {
  ObjectIndex objects(pointer_mask);
  objects.add_run(heap_start, 48, 256, "\x02");
  const std::uint64_t giant = heap_start + (1U << 20U) + 64;
  objects.add_run(giant, std::uint64_t{3} << 30U, 1);
  CHECK(objects.at(heap_start + 47) == 0);
  CHECK(objects.at(heap_start + 48) == no_object);
  CHECK(objects.at(heap_start + 48 * 256 - 1) == 255);
  CHECK(objects.at(heap_start + 48 * 256) == no_object);
  CHECK(objects.at(giant - 1) == no_object);
  CHECK(objects.at(giant + (std::uint64_t{3} << 30U) - 1) == 256);
  CHECK(objects.at(giant + (std::uint64_t{3} << 30U)) == no_object);
}

TEST_CASE("a tagged word, a round or negative number, or a pair of ints does not point deep into an object") {
  constexpr std::uint64_t gib = std::uint64_t{1} << 30U;
  constexpr std::uint64_t start = 0xffff'0000'0000;
  ObjectIndex objects((std::uint64_t{1} << 48U) - 1);
  objects.add_run(start - 5 * gib, 8 * gib, 1);
  objects.add_run(start - 8 * gib - 4096, 8192, 1);
  CHECK(objects.pointed_to(start - 5 * gib) == 0);
  CHECK(objects.pointed_to((start - 5 * gib) | std::uint64_t{0xffff} << 48U) == 0);
  CHECK(objects.pointed_to(start + gib + 8) == 0);
  CHECK(objects.pointed_to((start - 5 * gib + 4000) | std::uint64_t{0xfffe} << 48U) == 0);
  CHECK(objects.pointed_to((start + gib + 8) | std::uint64_t{0xfffe} << 48U) == no_object);
  CHECK(objects.pointed_to(start - 8 * gib) == 1);
  CHECK(objects.pointed_to(start - 8 * gib + 8) == 1);
  CHECK(objects.pointed_to(start + gib) == no_object);
  CHECK(objects.pointed_to(static_cast<std::uint64_t>(-2'000'000'000LL)) == no_object);
  // glibc has the ints 1 and INT_MAX side by side.
  CHECK(objects.pointed_to(0x7fff'ffff'0000'0001) == no_object);
  CHECK(objects.pointed_to(start - 1) == no_object);
  CHECK(objects.pointed_to(0xffff'7ee8'ffff) == no_object);
}

TEST_CASE("the start of a GiB is a key of jemalloc's only in a row of keys and leaves") {
  constexpr std::uint64_t key = 0x7f7d'0000'0000;
  constexpr std::uint64_t leaf = 0x7f7d'02c0'00c0;
  const auto is_key_at = [](std::size_t index, const std::vector<std::uint64_t>& words) {
    return is_extent_map_key({reinterpret_cast<const char*>(words.data()), 8 * words.size()}, 8 * index);
  };
  CHECK(is_key_at(0, {key, leaf, 1, 0, 1, 0, 1, 0}));
  CHECK(is_key_at(6, {1, 0, 1, 0, key * 2, leaf, key, leaf}));
  CHECK(!is_key_at(2, {1, 0, key, leaf, 1, 0}));
  CHECK(!is_key_at(0, {key, 4096, 1, 0, 1, 0, 1, 0}));
}

TEST_CASE("the end of a full buffer holds the next object only if nothing else does, and is then in doubt") {
  const std::uint64_t start = address_of(1);
  const std::uint64_t end = address_of(2);
  using Words = std::vector<std::uint64_t>;
  // They are a vector with room, a full one, a FILE that is written, and one that has been read to the end.
  const Words buffer = GENERATE_COPY(Words{start, start + 8, end}, Words{start, end, end},
                                     Words{start, start + 9, start, start, end, 0}, Words{end, end, start, start});
  const bool is_in_object = GENERATE(false, true);
  const bool has_true_owner = GENERATE(false, true);
  ObjectGraph graph(pointer_mask);
  graph.objects.add_run(heap_start, object_size, 4);
  graph.scan_object(0, is_in_object ? words(buffer) : "");
  graph.scan_object(2, words({address_of(3)}));
  graph.scan_roots(0x1000, words(is_in_object ? Words{address_of(0)} : buffer), RootRank::global, 0);
  if (has_true_owner) graph.scan_roots(0x2000, words({end}), RootRank::thread, 1);
  const Ownership ownership(graph);
  const std::uint32_t owner = ownership.owner_of(3);
  REQUIRE(owner >= Ownership::first_root);
  CHECK(ownership.roots()[owner - Ownership::first_root].source == (has_true_owner ? 1 : 0));
  using Doubts = std::map<std::uint32_t, std::uint64_t>;
  CHECK(ownership.doubtful_bytes() == (has_true_owner ? Doubts{} : Doubts{{owner, 2 * object_size}}));
}

TEST_CASE("what tagged words would hold is counted once, with all that hangs from it, unless they are lost too") {
  constexpr std::uint64_t size = 1U << 20U;
  const auto start_of = [](ObjectId object) { return heap_start + object * size; };
  const std::uint64_t tag = GENERATE(1, 0xabcd, 0xffff);
  const auto tagged = [&](ObjectId object) { return (start_of(object) + size / 2) | tag << 48U; };
  const bool is_in_object = GENERATE(false, true);
  ObjectGraph graph(pointer_mask);
  graph.objects.add_run(heap_start, size, 7);
  // 0 is held. 1, 2 and 3 are a ring behind a tag. 4 is lost, and so are 5 and 6, as only that leads to them.
  graph.scan_roots(0x1000, words({start_of(0), tagged(0), is_in_object ? 0 : tagged(1)}), RootRank::global, 0);
  graph.scan_object(0, words({is_in_object ? tagged(1) : 0, tagged(6) | std::uint64_t{0x1'ffff} << 47U}));
  graph.scan_object(1, words({start_of(2), start_of(0)}));
  graph.scan_object(2, words({tagged(3)}));
  graph.scan_object(3, words({tagged(1)}));
  graph.scan_object(4, words({tagged(5), start_of(6)}));
  const Ownership ownership(graph);
  CHECK(ownership.owner_of(1) == Ownership::direct);
  CHECK(ownership.bytes_behind_tags() == 3 * size);
}

TEST_CASE("a table of neighbouring objects is not taken for ends of buffers") {
  ObjectGraph graph(pointer_mask);
  graph.objects.add_run(heap_start, object_size, 6);
  graph.scan_object(0, words({address_of(1), address_of(2), address_of(3), address_of(4), address_of(5)}));
  CHECK(graph.edges_of(0).size() == 5);
  CHECK(graph.buffer_ends().empty());
}

TEST_CASE("of two vectors side by side whose buffers adjoin too, each holds its own, however full they are") {
  const std::uint64_t first_used = GENERATE(as<std::uint64_t>(), 0, 8, object_size);
  const std::uint64_t second_used = GENERATE(as<std::uint64_t>(), 0, 8, object_size);
  CAPTURE(first_used, second_used);
  ObjectGraph graph(pointer_mask);
  graph.objects.add_run(heap_start, object_size, 2);
  graph.scan_roots(0,
                   words({address_of(0), address_of(0) + first_used, address_of(1), address_of(1),
                          address_of(1) + second_used, address_of(2)}),
                   RootRank::global, 0);
  const Ownership ownership(graph);
  const auto vector_of = [&](ObjectId object) {
    return ownership.roots().at(ownership.owner_of(object) - Ownership::first_root).place / 24;
  };
  CHECK(vector_of(0) == 0);
  CHECK(vector_of(1) == 1);
  CHECK(ownership.doubtful_bytes().empty());
}

TEST_CASE("the start of a vector that follows a full one is in no doubt") {
  // The first vector ends where an object that is neither's begins, and the second's buffer comes after that object.
  ObjectIndex objects(pointer_mask);
  objects.add_run(heap_start, object_size, 4);
  const std::string vectors =
      words({address_of(0), address_of(1), address_of(1), address_of(2), address_of(3), address_of(3)});
  CHECK(objects.is_end_of_buffer(vectors, 16));
  CHECK(!objects.is_end_of_buffer(vectors, 24));
}
