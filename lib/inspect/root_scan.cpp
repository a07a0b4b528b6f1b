#include "inspect/root_scan.hpp"

#include "base/text.hpp"
#include "process/extents.hpp"
#include "runtime/process_record.hpp"

// Calling held memory lost is the worse mistake, so whatever might hold a pointer is scanned, unless it is known not
// to.
namespace jeheap::detail {
namespace {

using SourceKind = RootSource::Kind;

class RootScan {
 public:
  RootScan(const OpenedProcess& process, AllocatorMemory& allocator, HeapScan& scan)
      : process_(process), target_(*process.target), allocator_(allocator), scan_(scan), graph_(scan.graph) {}

  void run() {
    claim_allocators_own();
    for (const TargetModule& module : process_.modules) scan_variables(module);
    for (std::size_t i = 0; i < scan_.threads.size(); ++i) scan_thread(i);
    mark_done();
    for (const TargetMapping& mapping : target_.mappings) {
      if (mapping.may_hold_pointers())
        scan(mapping.range, RootRank::mapping,
             source({.name = mapping.path.empty() ? "anonymous mappings" : mapping.path}));
    }
    if (target_.pid) scan_epoll_registrations(*target_.pid);
    for (const Range& block : allocator_.metadata) scan_metadata(block);
    for (const ObjectId object : in_doubt_)
      graph_.add_root({0, object, HeapScan::allocator_source}, RootRank::allocator);
  }

 private:
  std::uint32_t source(RootSource one) {
    scan_.sources.push_back(std::move(one));
    return static_cast<std::uint32_t>(scan_.sources.size() - 1);
  }

  void give_to_allocator(std::uint64_t address) {
    graph_.add_root({0, graph_.objects.at(address), HeapScan::allocator_source}, RootRank::allocator);
  }

  void scan(Range range, RootRank rank, std::uint32_t from) {
    constexpr std::size_t overlap = 2 * word_size;
    for (const Range& part : allocator_.all.gaps_in({range.start / word_size * word_size, range.end})) {
      for (const Range& fresh : done_.gaps_in(part))
        target_.scan(fresh, overlap,
                     [&](std::uint64_t start, std::string_view bytes) { graph_.scan_roots(start, bytes, rank, from); });
    }
    if (rank != RootRank::mapping) pending_done_.push_back(range);
  }

  // Adding one at a time would sort the set for each of thousands of threads.
  void mark_done() {
    for (const Range& range : std::exchange(pending_done_, {})) done_.add(range);
  }

  // jemalloc keeps its records among the program's objects, and points to them from thread-local storage, and if it is
  // static from the program's variables. They are claimed first, so that neither seems to hold them.
  void claim_allocators_own() {
    for (const ThreadCache& cache : allocator_.caches) give_to_allocator(cache.storage.start);
    for (const HeapScan::Profiler& profiler : scan_.profilers) {
      for (const auto& [number, thread] : profiler.tables.threads) give_to_allocator(thread.address);
    }
    for (const TargetHeap& heap : process_.heaps) {
      for (const std::uint64_t table : heap.stack_tables)
        give_to_allocator(target_.word_at(table + JemallocLayout::table_cells));
      done_.add({heap.extent_map, heap.extent_map + heap.pages.level_bytes()});
    }
  }

  void scan_variables(const TargetModule& module) {
    const bool is_allocator = !module.is_program && contains(file_name(module.path), "jemalloc");
    const std::uint32_t from =
        is_allocator ? HeapScan::allocator_source : source({.kind = SourceKind::variables, .module = &module});
    for (const TargetModule::Segment& segment : module.segments) {
      if (segment.writable) scan(segment.range, is_allocator ? RootRank::allocator : RootRank::global, from);
    }
  }

  /// Its own stack, if it is certain that all of that mapping is. It may be on a fiber's, among others that are in use.
  [[nodiscard]] const TargetMapping* own_stack_of(const TargetThread& thread) const {
    const TargetMapping* const mapping = target_.mapping_at(thread.stack_pointer);
    if (mapping == nullptr || mapping->path == "[stack]") return mapping;
    const TargetMapping* const below = target_.mapping_at(mapping->range.start - 1);
    const bool has_guard = below != nullptr && !below->readable;
    return has_guard && mapping->range.holds(thread.thread_pointer) ? mapping : nullptr;
  }

  /// Its thread-local variables, and on the other side of the thread pointer glibc's record of it, which has the values
  /// of pthread_setspecific.
  [[nodiscard]] Range own_storage_of(const TargetThread& thread) const {
    constexpr std::uint64_t record = 2304;
    const Range local = local_storage_of(target_, thread, local_bytes_);
    return processor_.machine == EM_AARCH64 ? Range{local.start - std::min(local.start, record), local.end}
                                            : Range{local.start, local.end + record};
  }

  void scan_thread(std::size_t index) {
    constexpr std::uint64_t most_unwound = 256U << 10U;
    HeapScan::Thread& thread = scan_.threads[index];
    if (!thread.state.has_registers()) return;
    const std::uint64_t stack_pointer = thread.state.stack_pointer;
    const std::uint64_t thread_pointer = thread.state.thread_pointer;
    const Range local = own_storage_of(thread.state);
    const TargetMapping* const own = own_stack_of(thread.state);
    const TargetMapping* const around = target_.mapping_at(stack_pointer);
    const bool shares_mapping =
        around != nullptr && around->range.holds(thread_pointer) && thread_pointer > stack_pointer;
    const Range used{stack_pointer - processor_.red_zone, shares_mapping   ? std::max(local.start, stack_pointer)
                                                          : own != nullptr ? own->range.end
                                                                           : 0};
    scan(local, RootRank::thread, source({.kind = SourceKind::thread_local_storage, .thread = index}));
    // What lies below the stack pointer is mostly left by calls that have returned, so it comes last.
    const std::uint32_t stack = source({.kind = SourceKind::stack, .thread = index});
    scan(used.within({stack_pointer, used.end}), RootRank::thread, stack);
    scan(used.within({used.start, stack_pointer}), RootRank::thread, stack);
    if (own != nullptr) pending_done_.push_back({own->range.start, used.start});
    thread.stack = target_.bytes_at(
        stack_pointer, std::min(Range{stack_pointer, shares_mapping ? thread_pointer : used.end}.size(), most_unwound));

    const std::uint32_t from = source({.kind = SourceKind::registers, .thread = index});
    std::vector<std::uint64_t> words = thread.state.registers;
    const std::vector<std::uint64_t>& vectors = thread.state.vector_registers;
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      if (!thread.is_at_rest || processor_.kept_vector_words.holds(i)) words.push_back(vectors[i]);
    }
    for (const std::uint64_t word : words)
      graph_.add_root({word, graph_.objects.pointed_to(word), from}, RootRank::thread);
    if (thread.is_at_rest) return;
    // Inside malloc or free, a thread may have only the record of a large object, and not its address.
    constexpr std::size_t allocators_frames = 4096;
    for (std::size_t at = 0; at < std::min(thread.stack.size(), allocators_frames); at += word_size)
      words.push_back(field_at(thread.stack, at));
    for (const std::uint64_t word : words) {
      if (const auto large = allocator_.large_by_record.find(word);
          large != allocator_.large_by_record.end() && graph_.objects.is_live(large->second))
        in_doubt_.push_back(large->second);
    }
  }

  void scan_epoll_registrations(pid_t pid) {
    const std::uint32_t from = source({.name = "epoll, in the kernel"});
    for (const std::uint64_t value : ProcFolder(pid).epoll_values())
      graph_.add_root({0, graph_.objects.pointed_to(value), from}, RootRank::mapping);
  }

  // The metadata is all that points to a cache that the program made with tcache.create. But it also has the records of
  // the extents, each of which would hold its first object, and with that perhaps a whole lost list. In those, the
  // address is followed by a size. From 5.3 the lists of free extents have stale addresses of pages too.
  void scan_metadata(Range block) {
    constexpr std::uint64_t largest_extent = std::uint64_t{1} << 40U;
    for (const Range& part : allocator_.never_scanned.gaps_in(block)) {
      target_.scan(part, 0, [&](std::uint64_t start, std::string_view bytes) {
        graph_.objects.find_pointers(bytes, [&](std::size_t offset, ObjectId object) {
          const std::uint64_t next = field_at(bytes, offset + word_size);
          const bool is_in_record =
              (start + offset) % 64 == JemallocLayout::extent_address && next != 0 && next < largest_extent;
          const std::uint64_t value = field_at(bytes, offset);
          const bool is_of_page =
              value % process_.heaps[0].pages.size() == 0 && process_.heaps[0].layout != &layout_5_2;
          if (!is_in_record && !is_of_page && offset % word_size == 0 && value <= processor_.pointer_mask)
            graph_.add_root({0, object, HeapScan::allocator_source}, RootRank::allocator);
        });
      });
    }
  }

  const OpenedProcess& process_;
  const Target& target_;
  const Processor& processor_ = *target_.processor;
  AllocatorMemory& allocator_;
  HeapScan& scan_;
  ObjectGraph& graph_;
  const std::uint64_t local_bytes_ = thread_local_bytes(process_.modules);
  RangeSet done_;
  std::vector<Range> pending_done_;
  std::vector<ObjectId> in_doubt_ = allocator_.in_flux;
};

}  // namespace

void scan_roots(const OpenedProcess& process, AllocatorMemory& allocator, HeapScan& scan) {
  RootScan(process, allocator, scan).run();
}

}  // namespace jeheap::detail
