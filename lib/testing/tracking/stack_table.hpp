#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "base/hash.hpp"
#include "runtime/stack_memory.hpp"

// Every stack from which anything was allocated, as a tree: a stack is its innermost address and its caller's stack.
// Recursion makes stacks by the hundred thousand, and so each costs only the frames in which it is new. Nothing here
// takes a lock, and only `addresses_of` allocates.
namespace jeheap::detail {

constexpr unsigned stack_ref_bits = 26;
enum class StackRef : std::uint32_t { none = 0 };

/// Stacks are told apart by this alone. Among a million of them, two share a hash once in thirty million runs.
constexpr std::uint64_t hash_of_stack(std::uint64_t callers_hash, Address address) {
  return std::rotl((callers_hash ^ address) * golden_ratio, 32);
}

/// `StackRef::none` if it is not in the table.
StackRef find_stack(std::uint64_t hash);

/// For a stack that was not found. Once the table is full, it gives `StackRef::none`.
StackRef add_stack(std::uint64_t hash, StackRef caller, Address address);

/// The innermost 128 return addresses, as jemalloc would have them, and then any marks of `note_modules`.
std::vector<std::uint64_t> addresses_of(StackRef stack);

}  // namespace jeheap::detail
