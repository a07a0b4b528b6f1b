#include "testing/search/roots.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>

#include <cstdio>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "process/extents.hpp"
#include "process/running_target.hpp"
#include "runtime/jemalloc.hpp"
#include "runtime/process_record.hpp"
#include "testing/tracking/jemalloc_calls.hpp"
#include "testing/tracking/object_table.hpp"
#include "testing/tracking/table_memory.hpp"

extern "C" std::FILE* _IO_list_all;  // NOLINT(bugprone-reserved-identifier): glibc's name for the first open FILE

namespace jeheap::detail {
namespace {

/// Places in glibc's record of a thread, which has the values of pthread_setspecific and the thread's result. They are
/// the same for every thread, and so are taken from this one.
struct RecordLayout {
  RecordLayout() {
    std::size_t unused = 0;
    syscall(SYS_get_robust_list, 0, &robust_list, &unused);
    robust_list -= pthread_self();
  }

  /// That is the record's start on x86-64, and its end on aarch64.
  Address thread_pointer = reinterpret_cast<Address>(__builtin_thread_pointer()) - pthread_self();
  /// The two words at the thread pointer lead to its table of thread-local storage.
  Address table_end = thread_pointer + 2 * sizeof(Address);
  Address size = thread_pointer == 0 ? 2304 : table_end;
  Address robust_list = 0;
};

const RecordLayout& record_layout() {
  static const RecordLayout layout;
  return layout;
}

void add_variables_of(const dl_phdr_info& module, std::vector<RootArea>& areas) {
  const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
  const auto range_of = [&](const ElfW(Phdr) & segment) {
    return Range{module.dlpi_addr + segment.p_vaddr, module.dlpi_addr + segment.p_vaddr + segment.p_memsz};
  };
  const bool is_program = module.dlpi_name[0] == 0;
  const auto has_jemalloc = [&](const ElfW(Phdr) & segment) {
    return range_of(segment).holds(reinterpret_cast<Address>(&nallocx));
  };
  if (!is_program && std::ranges::any_of(segments, has_jemalloc)) return;
  const std::string path = is_program ? "/proc/thread-self/exe" : module.dlpi_name;
  const auto constant = std::ranges::find(segments, PT_GNU_RELRO, &ElfW(Phdr)::p_type);
  for (const ElfW(Phdr) & segment : segments) {
    Range range = range_of(segment);
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0) {
      if (constant != segments.end() && range_of(*constant).holds(range.start)) range.start = range_of(*constant).end;
      areas.push_back({RootKind::variable, range, path, module.dlpi_addr, is_c_library_file(path)});
    } else if (const auto copy = reinterpret_cast<Address>(module.dlpi_tls_data);
               segment.p_type == PT_TLS && copy != 0) {
      areas.push_back(
          {RootKind::thread_local_variable, {copy, copy + segment.p_memsz}, path, copy, is_c_library_file(path)});
    }
  }
}

const HeapRoots& own_jemalloc(Target& self) {
  // Never destroyed, as the last search is made at exit.
  static const HeapRoots* const heap = [&] {
    const TargetModules modules = find_modules(self);
    for (const TargetHeap& one : find_heaps(self, modules)) {
      if (one.extent_map != 0 && one.module->has_code_at(reinterpret_cast<Address>(find_jemalloc().mallctl)))
        return new HeapRoots(one);
    }
    fail(ErrorCode::unsupported, "jemalloc's map of its memory was not found.");
  }();
  return *heap;
}

/// Its extents, free ones too, and its own tables. They are full of addresses that hold nothing.
RangeSet memory_of_jemalloc(const Target& self, const HeapRoots& heap) {
  RangeSet memory;
  const ExtentTotals totals = walk_extents(self, heap, [&](const Extent& extent) { memory.add(extent.pages); });
  for (const std::vector<Range>* ranges : {&totals.spans, &totals.metadata, &totals.leaves}) {
    for (const Range& range : *ranges) memory.add(range);
  }
  return memory;
}

/// The address of the thread's record, if the range is a stack that glibc made; or 0. A record has an empty list of
/// robust mutexes: two links to itself, and then where a mutex has its lock.
Address thread_record_in(const Target& self, Range range) {
  constexpr Address most_storage = 64U << 10U;
  constexpr auto lock_offset = static_cast<Address>(-32);
  const Address start = range.end - std::min(range.size(), most_storage);
  const std::string top = self.bytes_at(start, range.end - start);
  for (std::size_t offset = top.size(); (offset -= std::min(offset, sizeof(Address))) != 0;) {
    const auto words = field_at<std::array<Address, 3>>(top, offset - sizeof(Address));
    if (words == std::array{start + offset, start + offset, lock_offset})
      return start + offset - record_layout().robust_list;
  }
  return 0;
}

/// The C library keeps the stack of a thread that has ended, for the next. All that is still in use there is the table
/// of thread-local storage, and until the thread is joined, its result.
void add_used_parts_of_ended(const Target& self, Address record, std::vector<RootArea>& areas) {
  constexpr Address id_before_robust_list = 16;
  const RecordLayout& layout = record_layout();
  areas.push_back({RootKind::mapping, {record + layout.thread_pointer, record + layout.table_end}});
  const bool is_joined =
      static_cast<std::int32_t>(self.word_at(record + layout.robust_list - id_before_robust_list)) == -1;
  // The result comes before the thread's function and its stale argument. glibc tells debuggers where those are.
  static const auto* const function =
      static_cast<const std::uint32_t*>(dlsym(RTLD_DEFAULT, "_thread_db_pthread_start_routine"));
  if (!is_joined)
    areas.push_back({RootKind::mapping, {record, record + (function != nullptr ? function[2] : layout.size)}});
}

}  // namespace

bool is_c_library_file(std::string_view path) {
  return starts_with_one_of(file_name(path),
                            {"libc.so", "ld-linux", "libpthread.so", "libdl.so", "libresolv.so", "libnss_"});
}

std::vector<RootArea> find_variables() {
  std::vector<RootArea> areas;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
        add_variables_of(*module, *static_cast<std::vector<RootArea>*>(found));
        return 0;
      },
      &areas);
  areas.push_back({RootKind::thread_local_variable, {pthread_self(), pthread_self() + record_layout().size}});
  return areas;
}

Range own_stack_range() {
  // For the main thread, the C library reads /proc to answer.
  static constinit thread_local Range known;
  if (pthread_attr_t attributes; known.empty() && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* start = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &start, &size);
    pthread_attr_destroy(&attributes);
    known = {reinterpret_cast<Address>(start), reinterpret_cast<Address>(start) + size};
  }
  return known;
}

OpenStreams::OpenStreams() {
  // Another thread may close one meanwhile, so the list could lead anywhere, or round in a ring.
  constexpr std::size_t most_streams = 1U << 16U;
  for (auto stream = reinterpret_cast<Address>(_IO_list_all); stream != 0 && streams_.size() < most_streams;) {
    streams_.push_back(stream);
    stream = read_through_kernel<Address>(stream + offsetof(std::FILE, _chain)).value_or(0);
  }
  std::ranges::sort(streams_);
}

bool OpenStreams::has_field_at(Address place) const {
  const auto after = std::ranges::upper_bound(streams_, place);
  return after != streams_.begin() && place - *std::prev(after) < sizeof(std::FILE);
}

bool OpenStreams::is_link(Address place, Address target) const {
  return has(target) && (place == reinterpret_cast<Address>(&_IO_list_all) || has_field_at(place));
}

WiderRoots::WiderRoots() : epoll_values(ProcFolder().epoll_values()) {
  const std::unique_ptr<Target> self = open_self();
  const HeapRoots& heap = own_jemalloc(*self);
  self->hold_still({}, [&](const std::vector<TargetThread>& all) {
    for (const TargetThread& one : all) threads.push_back({static_cast<pid_t>(one.id), one.thread_pointer});
  });
  // The map is read first, or it could have memory that jemalloc took after it was asked.
  self->read_mappings();
  RangeSet not_roots = memory_of_jemalloc(*self, heap);
  for (const Range& range : table_memory_ranges()) not_roots.add(range);
  for (const TargetMapping& mapping : self->mappings) {
    if (!mapping.may_hold_pointers()) continue;
    const TargetMapping* const below = self->mapping_at(mapping.range.start - 1);
    for (const Range& part : not_roots.gaps_in(mapping.range)) {
      const bool is_main_stack = mapping.path == "[stack]";
      const bool has_guard =
          below != nullptr && !below->readable && part.start == mapping.range.start && !mapping.is_file();
      const auto owner = std::ranges::find_if(threads, [&](const ThreadView& thread) {
        return is_main_stack ? thread.id == getpid() : has_guard && thread.id != getpid() && part.holds(thread.record);
      });
      if (owner != threads.end())
        stacks.push_back({part, static_cast<std::size_t>(owner - threads.begin())});
      else if (const Address record = has_guard ? thread_record_in(*self, part) : 0;
               record != 0 && record != pthread_self())
        add_used_parts_of_ended(*self, record, mappings);
      else
        mappings.push_back({.kind = RootKind::mapping, .range = part, .is_shared = mapping.shared});
    }
  }
}

}  // namespace jeheap::detail
