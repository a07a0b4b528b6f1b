#pragma once

#include <cstdint>
#include <functional>
#include <jeheap/process.hpp>
#include <jeheap/symbolize.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Part of `jeheap-symbolize`. What is lost in another process or a core, what is held, and by which variable. Any
// process with jemalloc 5.2 or 5.3 on x86-64 or aarch64 will do, with or without profiling. The result has names and
// counts, and nothing of what the heap contains. <jeheap/process.hpp> says what being stopped means for a process.
namespace jeheap {
inline namespace v1 {

/// How long to stop the process, and how to name what is found.
struct InspectOptions {
  /// The process is stopped for the whole scan, which is refused if it would take longer.
  std::chrono::milliseconds max_pause = std::chrono::seconds(5);
  /// Its `binaries` and `sysroot` also serve a core.
  SymbolizerOptions symbols = {};
  /// Says which frame a place of allocation is named by. Only `hide`, `hide_wrappers`, `keep_std` and `full_names`
  /// count.
  Query query = {};
  /// An earlier state to compare with: a core, or what `to_json` gave, or `Inspection::profile` saved as pprof.
  std::string base = {};
  /// Told what is being done. It may be called on another thread while the process is stopped, so it must not wait.
  std::function<void(std::string_view step)> on_progress = {};
};

/// Where some objects were allocated. This comes from the profiler's samples.
struct SiteShare {
  std::string name;   ///< As in `TopRow`.
  std::string file;   ///< Empty if unknown.
  unsigned line = 0;  ///< 0 if unknown.
  Estimate bytes;     ///< An estimate, unlike the counts of objects.
};

/// Objects that one member of a variable holds, or that are lost in one way.
struct ObjectGroup {
  /// An object on the way to most of the others.
  struct Step {
    std::uint64_t bytes = 0;     ///< Its allocated size.
    std::uint64_t pointers = 0;  ///< How many objects it leads to directly.
  };

  /// Such as `server.db`, or else the holder's name. For lost objects it is `direct` if nothing points to them,
  /// `indirect` if they are reached from those, and otherwise `cycles`.
  std::string name;
  std::uint64_t objects = 0;    ///< How many there are.
  std::uint64_t bytes = 0;      ///< Their allocated size.
  std::vector<Step> path = {};  ///< From the variable inwards.
  /// What those beyond the path most often are: a C++ type, or if that is empty, objects of `common_size`.
  std::string common_type = {};
  std::uint64_t common_size = 0;      ///< In bytes.
  std::uint64_t common_objects = 0;   ///< How many are of that type or size.
  std::vector<SiteShare> sites = {};  ///< The few largest.
};

/// Where a root is: in a variable, a thread's stack or storage, or memory that the program mapped itself.
enum class HolderKind { global, stack, thread_local_storage, mapping };

/// A root, and the objects that are nearer to it than to any other.
struct Holder {
  std::string name;  ///< A variable's demangled symbol, the function whose frame it is, or a mapping's name.
  HolderKind kind = HolderKind::global;     ///< Where the root is.
  std::uint64_t objects = 0;                ///< How many it holds.
  std::uint64_t bytes = 0;                  ///< Their allocated size.
  std::uint64_t pinned = 0;                 ///< Its share of the free space in the pages that its objects keep in use.
  std::vector<ObjectGroup> parts = {};      ///< The few largest; none for a holder of very little.
  std::optional<std::int64_t> change = {};  ///< In bytes, since the base.
};

/// All of a heap's live objects, by what holds them.
struct Inspection {
  /// The objects that have one class's vtable.
  struct Type {
    std::string name;           ///< The class, demangled.
    std::uint64_t objects = 0;  ///< How many there are.
    std::uint64_t bytes = 0;    ///< Their allocated size.
  };
  /// What became of the sampled objects from one function.
  struct Site {
    std::string name;    ///< As in `TopRow`.
    Estimate lost;       ///< The bytes that no root reaches.
    Estimate held;       ///< The other bytes.
    std::string holder;  ///< Of most of what is held; empty if nothing is.
  };
  /// The slabs of small objects of one size.
  struct SizeClass {
    std::uint64_t size = 0;  ///< Of each object, in bytes.
    std::uint64_t used = 0;  ///< The bytes in live objects.
    std::uint64_t free = 0;  ///< The bytes in the free slots between them.
    std::string pinned_by;   ///< The holder that pins most of `free`; empty for lost objects.
  };

  /// The same bytes, exactly, with holders, members and types for frames, and the label `holder`. Save it or draw it as
  /// any other.
  Profile profile;
  /// All live objects, at their allocated sizes. Each is either lost or has one holder.
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;  ///< Their total size.
  /// What no root reaches. It is a lower bound, since a stale copy of a pointer counts as one.
  Holder lost = {};
  std::vector<Holder> holders = {};           ///< Most bytes first.
  std::vector<Type> types = {};               ///< C++ objects by their vtables, most bytes first.
  std::vector<Site> sites = {};               ///< Most bytes first; none without `prof:true`.
  std::vector<SizeClass> size_classes = {};   ///< Most free space first.
  double paused_seconds = 0;                  ///< How long the process was stopped; 0 for a core.
  std::vector<std::string> warnings = {};     ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
};

/// The input is `pid:N`, or the path of a core. Throws `Error`, with the remedy, if it cannot be read whole.
JEHEAP_API Inspection inspect(const std::string& input, const InspectOptions& options = {});

/// `limit` is the most holders to show; 0 is all.
JEHEAP_API std::string to_text(const Inspection& inspection, const TextOptions& options = {}, std::size_t limit = 10);
/// As `jeheap inspect --json` prints it.
JEHEAP_API std::string to_json(const Inspection& inspection);
/// The report page, with the holders as a tree that can be opened.
JEHEAP_API std::string to_html(const Inspection& inspection);

}  // namespace v1
}  // namespace jeheap
