#include "process/profiler_tables.hpp"

namespace jeheap::detail {
namespace {

using TableLayout = JemallocLayout;

constexpr std::size_t cell_size = 2 * word_size;
constexpr std::uint32_t most_frames = 16384;
constexpr std::size_t longest_thread_name = 255;

/// The states of a site that count: the usual one, and the one that it has during a dump.
bool is_counted(std::uint32_t state) { return state == 1 || state == 2; }
constexpr std::uint32_t destroyed_state = 3;

// Each step reads one level of all the trees at once, since a read costs far more than its bytes.
class TableReader {
 public:
  TableReader(const Target& target, const HeapRoots& heap) : target_(target), heap_(heap), layout_(*heap.layout) {}

  ProfilerTables read() && {
    for (const std::uint64_t table : heap_.stack_tables) read_stacks(table);
    while (!pending_.empty()) read_sites();
    read_threads();
    std::erase_if(tables_.sites, [this](const ProfilerTables::Site& site) {
      return (site.live.objects == 0 && site.allocated.objects == 0) ||
             !threads_[seen_sites_[site.address].thread].counts;
    });
    return std::move(tables_);
  }

 private:
  struct PendingSite {
    std::uint64_t address;
    std::uint64_t stack_address;
    StackId stack;
  };
  struct SeenSite {
    std::uint64_t thread = 0;
    bool has_counts = false;
  };
  struct SeenThread {
    std::uint64_t number = 0;
    std::uint64_t sites = 0;
    std::uint64_t sites_with_counts = 0;
    bool counts = false;  ///< It was read, and `prof.reset` has not ended it.
    bool is_queued = false;
  };

  bool check(bool holds, std::string_view fault) {
    if (!holds && tables_.fault.empty()) tables_.fault = fault;
    return holds;
  }

  /// Pairs of a key and a value, without the empty ones.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> cells_of(std::string_view table) {
    const std::uint64_t size = cell_size * TableLayout::cells_in_bucket
                               << std::min(field_at<std::uint32_t>(table, TableLayout::table_lg_buckets), 40U);
    std::vector<std::pair<std::uint64_t, std::uint64_t>> cells;
    bytes_read_ += size;
    if (!check(bytes_read_ <= target_.most_bytes, "a table is larger than the memory")) return cells;
    const std::string bytes = target_.bytes_at(field_at(table, TableLayout::table_cells), size);
    check(bytes.size() == size, "a table cannot be read");
    for (std::size_t at = 0; at < bytes.size(); at += cell_size) {
      if (field_at(bytes, at) != 0) cells.emplace_back(field_at(bytes, at), field_at(bytes, at + word_size));
    }
    return cells;
  }

  void read_stacks(std::uint64_t table_address) {
    const std::string table = target_.bytes_at(table_address, TableLayout::table_size);
    const auto cells = cells_of(table);
    // The log's tables look the same, but each of their keys is its own value.
    if (!cells.empty() && cells[0].first == cells[0].second) return;
    check(cells.size() == field_at(table, TableLayout::table_count), "the table of stacks disagrees with its count");
    const std::size_t frames_at = layout_.stack_key + 2 * word_size;
    RecordBatch heads;
    for (const auto& [key, stack] : cells) {
      if (check(key == stack + layout_.stack_key, "a stack's key is not where its version has it"))
        heads.add(stack, frames_at);
    }
    heads.read(target_);
    RecordBatch frames;
    std::vector<std::size_t> sound;
    for (std::size_t i = 0; i < heads.size(); ++i) {
      const auto count = field_at<std::uint32_t>(heads[i], layout_.stack_key + word_size);
      const std::uint64_t first = heads.address(i) + frames_at;
      const bool is_sound = field_at(heads[i], layout_.stack_key) == first && count <= most_frames;
      if (is_sound) bytes_read_ += count * word_size;
      if (!check(is_sound && bytes_read_ <= target_.most_bytes, "a stack does not point to its own frames")) continue;
      frames.add(first, count * word_size);
      sound.push_back(i);
    }
    frames.read(target_);
    std::vector<std::uint64_t> stack;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const std::string_view head = heads[sound[i]];
      stack.resize(frames[i].size() / word_size);
      frames[i].copy(reinterpret_cast<char*>(stack.data()), frames[i].size());
      if (check(stack.size() == field_at<std::uint32_t>(head, layout_.stack_key + word_size),
                "a stack's frames cannot be read"))
        visit({field_at(head, TableLayout::stack_sites), heads.address(sound[i]), tables_.stacks.add(stack)});
    }
    seen_sites_.reserve(pending_.size());
    tables_.sites.reserve(pending_.size());
  }

  // A tree keeps a node's colour in the lowest bit of its right child.
  void visit(PendingSite site) {
    site.address &= ~std::uint64_t{1};
    if (site.address != 0) pending_.push_back(site);
  }

  SampleCounters counters_at(std::string_view site, std::size_t which) {
    const std::size_t step = layout_.has_weights ? 2 * word_size : word_size;
    const std::string_view bytes = site.substr(layout_.site_counters + which * 2 * step);
    SampleCounters counters{field_at(bytes, 0), field_at(bytes, step)};
    if (layout_.has_weights)
      counters.weighted_objects = field_at(bytes, word_size),
      counters.weighted_bytes = field_at(bytes, step + word_size);
    const bool is_empty = counters.objects == 0;
    const bool weights_agree =
        is_empty ? (counters.weighted_objects | counters.weighted_bytes) == 0
                 : counters.weighted_objects / 8 >= counters.objects && counters.weighted_bytes >= counters.bytes;
    const bool agree = (is_empty ? counters.bytes == 0 : counters.bytes / word_size >= counters.objects) &&
                       (which == 1 || counters.bytes >> 48U == 0) && (!layout_.has_weights || weights_agree);
    return check(agree, "a site's counts disagree") ? counters : SampleCounters();
  }

  void read_sites() {
    const std::vector<PendingSite> level = std::exchange(pending_, {});
    RecordBatch records;
    for (const PendingSite& site : level) records.add(site.address, layout_.site_state + sizeof(std::uint32_t));
    records.read(target_);
    for (std::size_t i = 0; i < level.size(); ++i) {
      const std::string_view record = records[i];
      const auto state = field_at<std::uint32_t>(record, layout_.site_state);
      if (!check(field_at(record, layout_.site_stack) == level[i].stack_address && state <= destroyed_state,
                 "a site does not point back to its stack"))
        continue;
      const auto [seen, added] = seen_sites_.try_emplace(level[i].address);
      if (!check(added, "a tree of sites goes round in a circle")) continue;
      for (const std::size_t child : {layout_.site_children, layout_.site_children + word_size})
        visit({field_at(record, child), level[i].stack_address, level[i].stack});
      // One that was destroyed during a dump stays in the tree until that ends, but its thread may have gone.
      if (state == destroyed_state) continue;
      SeenThread& thread = threads_[seen.value().thread = field_at(record, TableLayout::site_thread)];
      thread.number = field_at(record, TableLayout::site_thread_number);
      ++thread.sites;
      if (!is_counted(state)) continue;
      const auto& site = tables_.sites.emplace_back(ProfilerTables::Site{
          level[i].address, level[i].stack, thread.number, counters_at(record, 0), counters_at(record, 1)});
      seen.value().has_counts = site.live.objects != 0 || site.allocated.objects != 0;
      thread.sites_with_counts += seen->second.has_counts ? 1 : 0;
    }
  }

  void read_threads() {
    std::vector<std::uint64_t> level;
    const auto queue = [&](std::uint64_t address) {
      if (address != 0 && !std::exchange(threads_[address].is_queued, true)) level.push_back(address);
    };
    for (const auto& [address, thread] : NumberMap<SeenThread>(threads_)) queue(address);
    if (heap_.thread_tree != 0) queue(target_.word_at(heap_.thread_tree));
    const std::uint64_t hash =
        heap_.stack_tables.empty() ? 0 : target_.word_at(heap_.stack_tables[0] + TableLayout::table_hash);
    while (!level.empty()) {
      RecordBatch records;
      for (const std::uint64_t address : std::exchange(level, {}))
        records.add(address, std::max(layout_.thread_expired + 1, layout_.thread_sites + TableLayout::table_size));
      records.read(target_);
      for (std::size_t i = 0; i < records.size(); ++i) {
        const std::uint64_t own_hash = field_at(records[i], layout_.thread_sites + TableLayout::table_hash);
        if (!check(own_hash != 0 && (own_hash == hash || heap_.stack_tables.size() > 1),
                   "a thread's record is not as its version has it"))
          continue;
        read_thread(records.address(i), records[i]);
        for (const std::size_t child : {layout_.thread_children, layout_.thread_children + word_size})
          queue(field_at(records[i], child) & ~std::uint64_t{1});
      }
    }
    check(threads_[0].sites == 0, "a site has no thread");
  }

  void read_thread(std::uint64_t address, std::string_view record) {
    SeenThread& thread = threads_[address];
    const std::uint64_t number = field_at(record, TableLayout::thread_number);
    const bool expired = record[layout_.thread_expired] != 0;
    check(static_cast<unsigned char>(record[layout_.thread_expired]) <= 1, "a thread's state is unknown");
    tables_.was_reset = tables_.was_reset || expired || field_at(record, TableLayout::thread_resets) != 0;
    if (expired || !check(thread.sites == 0 || thread.number == number, "a site's thread has another number")) return;
    thread.counts = true;
    constexpr std::size_t inline_name = 16;
    const std::string_view name = record.substr(layout_.thread_name, inline_name);
    tables_.threads[number] = {address, layout_.has_inline_name ? std::string(name.substr(0, name.find('\0')))
                                        : field_at(name, 0) == 0
                                            ? ""
                                            : target_.text_at(field_at(name, 0), longest_thread_name)};
    const std::string_view table = record.substr(layout_.thread_sites, TableLayout::table_size);
    if (field_at(table, TableLayout::table_count) != thread.sites) check_sites_of(thread, table);
  }

  // Each site is listed twice, by its stack and by its thread. While one list is being rearranged, part of it cannot be
  // reached. While a site is being made or destroyed it is in one list only, but then has no counts.
  void check_sites_of(const SeenThread& thread, std::string_view table) {
    RecordBatch unseen;
    std::uint64_t with_counts = 0;
    for (const auto& [key, site] : cells_of(table)) {
      if (const auto seen = seen_sites_.find(site); seen != seen_sites_.end())
        with_counts += seen->second.has_counts ? 1 : 0;
      else
        unseen.add(site, layout_.site_stack);
    }
    unseen.read(target_);
    bool agree = with_counts == thread.sites_with_counts;
    for (std::size_t i = 0; i < unseen.size(); ++i)
      agree = agree && !unseen[i].empty() &&
              unseen[i].find_first_not_of('\0', layout_.site_counters) == std::string_view::npos;
    check(agree, "the lists of sites by stack and by thread differ");
  }

  const Target& target_;
  const HeapRoots& heap_;
  const JemallocLayout& layout_;
  ProfilerTables tables_;
  std::vector<PendingSite> pending_;
  NumberMap<SeenSite> seen_sites_;
  NumberMap<SeenThread> threads_;  ///< By address.
  std::uint64_t bytes_read_ = 0;
};

}  // namespace

ProfilerTables read_profiler_tables(const Target& target, const HeapRoots& heap) {
  return TableReader(target, heap).read();
}

std::uint64_t count_stacks(const Target& target, const HeapRoots& heap) {
  std::uint64_t count = 0;
  for (const std::uint64_t table : heap.stack_tables) count += target.word_at(table + TableLayout::table_count);
  return count;
}

}  // namespace jeheap::detail
