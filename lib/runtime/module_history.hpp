#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/stack_profile.hpp"

// A dump has the memory map of its own moment, but its stacks are older. A plugin may since have been unloaded, and
// another put at its address. So the hook remembers each unloadable module that it meets in a stack.
//
// An address stands for the first module that was met there. A stack in a later one gets a made-up frame that says
// which, so jemalloc's own dumps are as ever until an address is really reused.
namespace jeheap::detail {

struct SeenModule {
  std::atomic<bool> ready;
  bool is_first_here;
  std::uint8_t build_id_size;
  std::array<char, 32> build_id;
  std::uint64_t identity;  ///< A hash of its path and build id.
  std::uintptr_t code_start;
  std::uintptr_t code_end;
  std::uint64_t code_offset;
  std::array<char, 432> path;  ///< As the loader has it. Empty if it is too long.
};

/// Only the pages in use are resident.
struct ModuleHistory {
  std::atomic<std::uint32_t> count;
  std::array<SeenModule, 1024> seen;
};

extern constinit ModuleHistory own_module_history;

/// For the hook. It takes no lock, allocates nothing and makes no system call. Before glibc 2.35 it does nothing.
void note_modules(ModuleHistory& history, void** frames, unsigned* count, unsigned most);

/// Gives each module that has gone an address range of its own, which no process can have.
class UnloadedModules {
 public:
  /// Adds their mappings and build ids to the description. `directory` is the process's working one, if that is not
  /// ours. The history must outlive this.
  UnloadedModules(ProcessDescription& process, const ModuleHistory& history,
                  const std::filesystem::path& directory = {});

  /// Whether `place` would leave every stack as it is.
  [[nodiscard]] bool empty() const { return !has_work_; }
  /// Takes out their made-up frames, and moves the addresses of modules that have gone to their ranges.
  void place(std::vector<std::uint64_t>& stack) const;

 private:
  struct Known {
    const SeenModule* module;
    std::uint32_t index;
    bool gone;
  };

  std::vector<Known> known_;
  bool has_work_ = false;
};

}  // namespace jeheap::detail
