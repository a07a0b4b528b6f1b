#pragma once

#include <string>
#include <vector>

#include "base/range.hpp"
#include "testing/search/other_threads.hpp"

// Where pointers from outside the heap can be. All of this allocates, so it is found before any thread is stopped.
namespace jeheap::detail {

enum class RootKind : std::uint8_t {
  variable,
  thread_local_variable,
  ignored_object,
  own_stack,     ///< Or the registers, of the thread that checks.
  other_thread,  ///< Its stack, registers or thread-local storage.
  mapping,
  epoll,
};

struct RootArea {
  RootKind kind;
  Range range = {};
  std::string module = {};  ///< The file of a variable.
  Address origin = 0;       ///< A variable's address less this is the one in its file's symbols.
  bool is_c_librarys = false;
  bool is_shared = false;
};

/// The variables of all modules, and this thread's copies of the thread-local ones.
std::vector<RootArea> find_variables();

/// Whether the file is the C library, the loader, or a part of them that is loaded on demand.
bool is_c_library_file(std::string_view path);

/// All of this thread's stack, used or not.
Range own_stack_range();

/// The C library lists every open FILE, which would hold the ones that the program has lost.
class OpenStreams {
 public:
  OpenStreams();
  /// Whether a pointer at `place` to the object at `target` is only a link of that list.
  [[nodiscard]] bool is_link(Address place, Address target) const;
  [[nodiscard]] bool has_field_at(Address place) const;
  [[nodiscard]] bool has(Address object) const { return std::ranges::binary_search(streams_, object); }

 private:
  std::vector<Address> streams_;
};

/// The rest of the process, which only a search that has found a suspect pays for. Throws `Error` if jemalloc's memory
/// cannot be told from the program's.
struct WiderRoots {
  WiderRoots();

  struct Stack {
    Range range;
    std::size_t thread;  ///< An index into `threads`.
  };

  std::vector<ThreadView> threads;  ///< With the calling one.
  std::vector<Stack> stacks;
  std::vector<RootArea> mappings;
  std::vector<Address> epoll_values;
};

}  // namespace jeheap::detail
