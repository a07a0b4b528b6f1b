#include "testing/tracking/stack_table.hpp"

#include <array>
#include <atomic>

#include "testing/tracking/table_memory.hpp"

namespace jeheap::detail {
namespace {

struct StackNode {
  std::uint64_t hash;
  Address address;
  StackRef caller;
  StackRef next_in_bucket;
};

constexpr std::size_t bucket_count = 1U << 18U;
constexpr std::uint32_t most_nodes = 1U << stack_ref_bits;
constexpr std::uint32_t nodes_in_part = 1U << 16U;

constinit std::atomic<std::atomic<StackRef>*> stack_buckets = nullptr;
constinit std::array<std::atomic<StackNode*>, most_nodes / nodes_in_part> node_parts = {};
constinit std::atomic<std::uint32_t> node_count = 1;

/// Each has a stack in place of the low bits of its hash. It answers in one read, where the table takes three.
constinit std::atomic<std::atomic<std::uint64_t>*> recent_stacks = nullptr;
constexpr std::size_t recent_count = 1U << 14U;

StackNode& node_of(StackRef stack) {
  const auto index = static_cast<std::uint32_t>(stack);
  return table_at(node_parts[index / nodes_in_part], nodes_in_part)[index % nodes_in_part];
}

std::atomic<StackRef>& bucket_of(std::uint64_t hash) {
  return table_at(stack_buckets, bucket_count)[hash % bucket_count];
}

}  // namespace

StackRef find_stack(std::uint64_t hash) {
  std::atomic<std::uint64_t>& recent = table_at(recent_stacks, recent_count)[hash % recent_count];
  if (const std::uint64_t known = recent.load(std::memory_order_acquire); (known ^ hash) < most_nodes) [[likely]]
    return static_cast<StackRef>(known % most_nodes);
  StackRef stack = bucket_of(hash).load(std::memory_order_acquire);
  while (stack != StackRef::none && node_of(stack).hash != hash) stack = node_of(stack).next_in_bucket;
  if (stack != StackRef::none)
    recent.store(hash / most_nodes * most_nodes + static_cast<std::uint32_t>(stack), std::memory_order_release);
  return stack;
}

// Two threads may add one stack at once. It then has two names, and reports join them by their frames.
StackRef add_stack(std::uint64_t hash, StackRef caller, Address address) {
  const std::uint32_t index = node_count < most_nodes ? node_count++ : most_nodes;
  if (index >= most_nodes) return StackRef::none;
  const auto stack = static_cast<StackRef>(index);
  std::atomic<StackRef>& bucket = bucket_of(hash);
  StackNode& node = node_of(stack) = {hash, address, caller, bucket.load(std::memory_order_relaxed)};
  while (!bucket.compare_exchange_weak(node.next_in_bucket, stack)) continue;
  return stack;
}

std::vector<std::uint64_t> addresses_of(StackRef stack) {
  constexpr std::size_t most_frames = 128;
  std::vector<std::uint64_t> addresses;
  for (; stack != StackRef::none && addresses.size() < most_frames; stack = node_of(stack).caller)
    addresses.push_back(node_of(stack).address);
  return addresses;
}

}  // namespace jeheap::detail
