#include "process/thread_caches.hpp"

// A cache has a bin for each size class. Each bin is a stack of pointers, and the stacks adjoin in the order of the
// bins.
namespace jeheap::detail {
namespace {

constexpr std::size_t bin_size = 24;
constexpr std::uint64_t largest_stack = 65536;
/// Every cache has over thirty bins, and nothing else has a third as many records that fit together so.
constexpr std::size_t least_bins = 12;

struct Bin {
  std::uint64_t first_entry = 0;
  std::uint64_t end = 0;  ///< Of its stack. It is 0 if the bytes are no bin.
  std::optional<std::uint64_t> start = {};

  [[nodiscard]] bool is_disabled() const { return end != 0 && start == end; }
  [[nodiscard]] bool follows(const Bin& last) const {
    return start ? *start == last.end : end > last.end && end - last.end < largest_stack && first_entry >= last.end;
  }
};

// From 5.3 a bin has the address of its first entry, and the low 16 bits of its stack's two ends.
Bin bin_of_5_3(std::string_view bytes) {
  const std::uint64_t head = field_at(bytes, 0);
  const std::uint64_t below = static_cast<std::uint16_t>(head - field_at<std::uint16_t>(bytes, 18));
  const std::uint64_t above = static_cast<std::uint16_t>(field_at<std::uint16_t>(bytes, 20) - head);
  if (head < largest_stack || head >> 48U != 0 || (head | below | above) % word_size != 0 ||
      below + above >= largest_stack)
    return {};
  return {head, head + above, head - below};
}

// Before, it has the least count since it was last looked at, the count, and the end of its stack.
Bin bin_of_5_2(std::string_view bytes) {
  const auto least = field_at<std::int32_t>(bytes, 0);
  const auto count = field_at<std::int32_t>(bytes, 4);
  const std::uint64_t end = field_at(bytes, 16);
  if (end < largest_stack || end >> 48U != 0 || end % word_size != 0 || count < 0 || least < -1 || least > count)
    return {};
  return {end - std::min(largest_stack, word_size * static_cast<std::uint64_t>(count)), end};
}

/// Returns how many bytes the cache at the start of `bytes` takes, or 0 if there is none.
std::size_t read_cache(std::string_view bytes, Bin (*parse)(std::string_view), ThreadCache& cache) {
  // In 5.2 the bins of large objects come after other fields.
  constexpr std::size_t longest_gap = 192;
  Bin last = parse(bytes);
  if (last.end == 0 || last.is_disabled()) return 0;
  cache.storage.start = last.start.value_or(last.first_entry);
  cache.entries = {{last.first_entry, last.end}};
  std::size_t end = bin_size;
  for (std::size_t at = end; at + bin_size <= bytes.size() && at <= end + longest_gap;) {
    const Bin bin = parse(bytes.substr(at));
    if (bin.is_disabled()) {
      end = at += bin_size;
    } else if (bin.end != 0 && bin.follows(last)) {
      cache.entries.push_back({bin.first_entry, bin.end});
      last = bin;
      end = at += bin_size;
    } else if (cache.entries.size() >= least_bins && !last.start) {
      at += word_size;
    } else {
      break;
    }
  }
  cache.storage.end = last.end;
  return cache.entries.size() >= least_bins ? end : 0;
}

}  // namespace

std::uint64_t thread_local_bytes(const TargetModules& modules) {
  constexpr std::uint64_t most = 16U << 20U;
  constexpr std::uint64_t usual_alignment = 64;
  std::uint64_t sum = 0;
  for (const TargetModule& module : modules) {
    if (module.thread_local_bytes != 0) sum += std::min(module.thread_local_bytes, most) + usual_alignment;
  }
  return std::min(sum, most) / word_size * word_size;
}

Range local_storage_of(const Target& target, const TargetThread& thread, std::uint64_t local_bytes) {
  const std::uint64_t pointer = thread.thread_pointer / word_size * word_size;
  const Range most = target.processor->machine == EM_AARCH64 ? Range{pointer, pointer + local_bytes}
                                                             : Range{pointer - std::min(pointer, local_bytes), pointer};
  // A thread may be newer than our list of mappings.
  const TargetMapping* const mapping = target.mapping_at(pointer);
  return mapping != nullptr ? most.within(mapping->range) : most;
}

std::uint64_t program_storage_of(const TargetThread& thread, const TargetModule& program) {
  constexpr std::uint64_t control_block = 16;
  return program.machine == EM_AARCH64 ? thread.thread_pointer + std::max(control_block, program.thread_local_alignment)
                                       : thread.thread_pointer - program.thread_local_bytes;
}

std::vector<ThreadCache> find_thread_caches(const Target& target, std::span<const TargetThread> threads,
                                            std::uint64_t local_bytes) {
  std::vector<ThreadCache> caches;
  for (const TargetThread& thread : threads) {
    const Range local = local_storage_of(target, thread, local_bytes);
    const std::string bytes = target.bytes_at(local.start, local.size());
    ThreadCache cache{&thread, {}, {}};
    for (std::size_t at = 0; at + least_bins * bin_size <= bytes.size();) {
      const std::string_view rest = std::string_view(bytes).substr(at);
      std::size_t taken = read_cache(rest, bin_of_5_3, cache);
      if (taken == 0) taken = read_cache(rest, bin_of_5_2, cache);
      if (taken != 0) caches.push_back(cache);
      at += std::max<std::size_t>(taken, word_size);
    }
  }
  return caches;
}

std::vector<std::uint64_t> cached_objects(const Target& target, std::span<const ThreadCache> caches) {
  RecordBatch stacks;
  std::uint64_t total = 0;
  for (const ThreadCache& cache : caches) {
    for (const Range& entries : cache.entries) {
      total += entries.size();
      if (total <= target.most_bytes) stacks.add(entries.start, entries.size());
    }
  }
  stacks.read(target);
  std::vector<std::uint64_t> objects;
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    for (std::size_t at = 0; at < stacks[i].size(); at += word_size) objects.push_back(field_at(stacks[i], at));
  }
  std::ranges::sort(objects);
  return objects;
}

}  // namespace jeheap::detail
