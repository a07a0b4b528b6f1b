#include "inspect/heap_scan.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "inspect/root_scan.hpp"
#include "process/extents.hpp"

namespace jeheap::detail {
namespace {

using namespace std::chrono_literals;

// What a scan costs, somewhat above what `tools/dev bench inspect` measures.
constexpr Seconds pause_for_gibibyte = 900ms;
constexpr Seconds pause_for_object = 100ns;

void refuse_long_pause(const OpenedProcess& process, std::chrono::milliseconds limit) {
  const Target& target = *process.target;
  DumpNotes notes;
  target.describe(notes);
  if (!notes.metadata.memory) return;
  const KernelUse kernel = notes.facts.kernel.value_or(KernelUse());
  const auto bytes = static_cast<double>(Range{kernel.file, notes.metadata.memory->rss}.size() + kernel.swap);
  double objects = 0;
  for (const TargetHeap& heap : process.heaps)
    objects += static_cast<double>(walk_extents(target, heap, [](const Extent&) {}).objects);
  const Seconds pause = bytes / 0x1p30 * pause_for_gibibyte + objects * pause_for_object;
  if (pause <= limit) return;
  fail(ErrorCode::too_large,
       "{0}: scanning its {1} in {2} objects would stop it for about {3:.2f} s. Raise {4} if it can bear that, or take "
       "it out "
       "of service first, or inspect a core of it. If it has prof:true, `jeheap top {0}` stops it for milliseconds.",
       target.name, format_bytes(bytes), format_count(objects), pause.count(), option("InspectOptions::max_pause"));
}

// The kernel of aarch64 forgets the call of a thread that it stops. It leaves the thread at the instruction that makes
// the call, to repeat it, or else just after it.
bool is_in_system_call(const TargetThread& thread, const OpenedProcess& process) {
  constexpr std::uint32_t svc = 0xd4000001;
  const Processor& processor = *process.target->processor;
  if (processor.machine != EM_AARCH64) return static_cast<std::int64_t>(thread.registers[processor.call_number]) >= 0;
  const std::uint64_t before = thread.registers[processor.program_counter] - sizeof svc;
  const TargetModule* const module = module_at(process.modules, before);
  const std::string code = module != nullptr ? module->bytes_at(before, 2 * sizeof svc) : "";
  return field_at<std::uint32_t>(code, 0) == svc || field_at<std::uint32_t>(code, sizeof svc) == svc;
}

bool is_at_rest(const TargetThread& thread, const OpenedProcess& process) {
  if (!thread.has_registers() || !is_in_system_call(thread, process)) return false;
  const Processor& processor = *process.target->processor;
  const std::uint64_t call = thread.registers[processor.call_number];
  // A mutex waits and wakes with operations 0 and 1, and a condition variable waits with another.
  if (call == processor.futex_call) return (thread.registers[processor.second_argument] & 0x7fU) > 1;
  return std::ranges::count(processor.allocator_calls, call) == 0;
}

class ObjectScan {
 public:
  ObjectScan(OpenedProcess& process, const InspectOptions& options, HeapScan& scan)
      : process_(process), target_(*process.target), options_(options), scan_(scan), objects_(scan.graph.objects) {}

  void run(const std::vector<TargetThread>& threads) {
    target_.read_mappings();
    for (const TargetThread& thread : threads) scan_.threads.push_back({thread, is_at_rest(thread, process_)});
    for (const TargetHeap& heap : process_.heaps) list_objects(heap, threads.size());
    take_out_cached(threads);
    scan_objects();
    progress("scanning the roots");
    scan_roots(process_, allocator_, scan_);
    if (missing_bytes_ != 0) scan_.warnings.add("memory_missing", {{"bytes", missing_bytes_}});
    if (const auto count = std::ranges::count(threads, false, &TargetThread::has_registers))
      scan_.warnings.add("registers_missing", {{"count", count}});
    if (!target_.pid && std::ranges::count(threads, 0U, &TargetThread::thread_pointer) != 0)
      scan_.warnings.add("thread_storage_missing");
  }

 private:
  void progress(std::string_view step) const {
    scan_.last_step = step;
    if (options_.on_progress) options_.on_progress(step);
  }

  void list_objects(const TargetHeap& heap, std::size_t thread_count) {
    const ExtentTotals totals = walk_extents(target_, heap, [&](const Extent& extent) {
      allocator_.all.add(extent.pages);
      if (extent.slots == 0) return;
      const ObjectId first =
          objects_.add_run(extent.first_object, extent.object_size, extent.slots, extent.free_bits).first;
      if (extent.use == Extent::Use::large) allocator_.large_by_record[extent.record] = first;
      if (extent.site != 0 && heap.is_profiling) scan_.samples.push_back({first, extent.site});
      for (ObjectId object = first; extent.is_in_flux && object < first + extent.slots; ++object) {
        if (objects_.is_live(object)) allocator_.in_flux.push_back(object);
      }
    });
    if (totals.extents == 0 || totals.faults > 4 * thread_count || totals.faults > totals.extents / 2) {
      fail(ErrorCode::malformed,
           "{}: in its {}, {} of {} extents do not fit the map. Its heap is damaged, or its layout is not that of "
           "jemalloc 5.2.1, 5.3.0 or 5.3.1.",
           target_.name, heap.description(), totals.faults, totals.extents);
    }
    for (const Range& block : totals.metadata) allocator_.all.add(block), allocator_.metadata.push_back(block);
    for (const Range& leaf : totals.leaves) allocator_.all.add(leaf), allocator_.never_scanned.add(leaf);
    if (!heap.is_profiling) return;
    constexpr std::uint64_t most_bits = 63;
    const std::optional<std::uint64_t> bits = heap.number("prof.lg_sample");
    ProfilerTables tables = read_profiler_tables(target_, heap);
    if (bits > most_bits || !bits) {
      scan_.warnings.add("sites_left_out", {{"cause", "the sampling rate cannot be read."}});
      tables.sites.clear();
    }
    scan_.profilers.push_back({std::move(tables), std::uint64_t{1} << std::min(bits.value_or(0), most_bits)});
  }

  // A busy thread may be halfway through filling or emptying its cache, which then lists objects that are in use, or
  // lacks some that are not. So its cache is treated as any other object, and jemalloc holds what nothing else does.
  void take_out_cached(const std::vector<TargetThread>& threads) {
    allocator_.caches = find_thread_caches(target_, threads, thread_local_bytes(process_.modules));
    is_cache_.resize(objects_.slot_count());
    std::vector<ThreadCache> at_rest;
    std::ranges::copy_if(allocator_.caches, std::back_inserter(at_rest),
                         [&](const ThreadCache& cache) { return is_at_rest(*cache.thread, process_); });
    for (const std::uint64_t address : cached_objects(target_, at_rest)) {
      if (const ObjectId object = objects_.at(address); object != no_object) objects_.remove(object);
    }
    for (const ThreadCache& cache : at_rest) {
      allocator_.never_scanned.add(cache.storage);
      if (const ObjectId storage = objects_.at(cache.storage.start); storage != no_object) is_cache_[storage] = true;
    }
  }

  [[nodiscard]] bool needs_scan(ObjectId object) const { return objects_.is_live(object) && !is_cache_[object]; }

  void scan_object(ObjectId object, std::uint64_t offset, std::string_view bytes) {
    if (offset == 0) scan_.object_types[object] = scan_.types.type_of(bytes);
    scan_.graph.scan_object(object, bytes);
  }

  void scan_batch(std::span<const ObjectIndex::Run> runs) {
    RecordBatch& batch = batch_.restart();
    for (const ObjectIndex::Run& run : runs) batch.add(run.start, run.range().size());
    batch.read(target_);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const ObjectIndex::Run& run = runs[i];
      for (ObjectId slot = 0; slot < run.slots; ++slot) {
        if (!needs_scan(run.first + slot)) continue;
        if (batch[i].empty())
          missing_bytes_ += run.object_size;
        else
          scan_object(run.first + slot, 0, batch[i].substr(slot * run.object_size, run.object_size));
      }
    }
  }

  // Much of a large object may never have been written to, and reading that would take time and page tables.
  void scan_large(const ObjectIndex::Run& run) {
    if (!needs_scan(run.first)) return;
    std::uint64_t seen = 0;
    target_.scan(run.range(), word_size, [&](std::uint64_t start, std::string_view bytes) {
      scan_object(run.first, start - run.start, bytes);
      seen += bytes.size();
    });
    if (!target_.pid) missing_bytes_ += Range{seen, run.object_size}.size();
  }

  void scan_objects() {
    constexpr std::uint64_t batch_bytes = 256U << 10U;
    const std::span<const ObjectIndex::Run> runs = objects_.runs();
    scan_.object_types.resize(objects_.slot_count());
    std::size_t last_percent = 100;
    for (std::size_t first = 0, end = 0; first < runs.size(); first = end) {
      if (const std::size_t percent = 100 * first / runs.size(); percent != std::exchange(last_percent, percent))
        progress(fmt::format("scanning the heap, {}% done", percent));
      for (std::uint64_t bytes = 0; end < runs.size() && (bytes += runs[end].range().size()) <= batch_bytes;) ++end;
      if (end == first && runs[end].slots == 1)
        scan_large(runs[end++]);
      else
        scan_batch(runs.subspan(first, (end = std::max(end, first + 1)) - first));
    }
  }

  const OpenedProcess& process_;
  Target& target_;
  const InspectOptions& options_;
  HeapScan& scan_;
  ObjectIndex& objects_;
  AllocatorMemory allocator_;
  std::vector<bool> is_cache_;
  RecordBatch batch_;
  std::uint64_t missing_bytes_ = 0;
};

}  // namespace

std::unique_ptr<HeapScan> scan_heap(OpenedProcess& process, const InspectOptions& options) {
  Target& target = *process.target;
  if (!target.damage.empty())
    fail(ErrorCode::truncated, "{}: {}, so what is held cannot be told from what is lost. Copy it again.", target.name,
         target.damage);
  for (const TargetHeap& heap : process.heaps) {
    if (heap.extent_map != 0 && !heap.class_sizes.empty()) continue;
    fail(ErrorCode::unsupported,
         "{}: its {} has allocated nothing, or was built for pages of other than 4, 16 or 64 KiB or addresses of other "
         "than 48 "
         "bits.{}",
         target.name, heap.description(), describe_resident_set(target));
  }
  refuse_long_pause(process, options.max_pause);
  auto scan = std::make_unique<HeapScan>(process);
  try {
    scan->paused = target.hold_still(options.max_pause, [&](const std::vector<TargetThread>& threads) {
      ObjectScan(process, options, *scan).run(threads);
    });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::too_large) throw;
    // The estimate is for an idle machine. This tells the user how much more to allow.
    fail(error.code(), "{} It had got as far as {}.", error.what(), scan->last_step);
  }
  return scan;
}

}  // namespace jeheap::detail
