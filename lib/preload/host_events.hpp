#pragma once
#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "base/scoped.hpp"
#include "preload/heaps.hpp"
#include "runtime/run_settings.hpp"

// What the functions that we put in front of the host's have the guest do. None changes errno.
namespace jeheap::detail {

/// Called once, when the library has been loaded.
void enter_host(int argc, char** argv);

/// Before the process ends. It is safe in a signal handler.
void finish_process();

/// Before an object that jemalloc may have sampled is freed.
void before_sampled_free();
/// These bits of a sampled object's address are 0.
extern constinit std::uintptr_t sample_alignment_mask;

/// Before a filter that the guest cannot work under. It leaves for good, and makes no more system calls.
void before_confinement();

void after_change_of_user();
void before_loading(const char* path, int flags);

/// Returns the attributes to use, which may be `roomier`.
const pthread_attr_t* before_new_thread(const pthread_attr_t* wanted, pthread_attr_t& roomier);

/// The action to set when the host asks for `action`: our handler in place of the default, for the signal for dumps.
const struct sigaction* stand_in_for(int number, const struct sigaction* action);
bool is_our_handler(int number, sighandler_t handler);
void after_new_action(int number);

/// `run` adopts orphans, so as to keep them in sight. They are told that init has, as they would be without it.
pid_t apparent_parent(pid_t parent);

/// Fingerprints of the starts of programs to which the collector made no change, so that it is not asked again.
using SettledStarts = std::array<std::atomic<std::uint64_t>, 256>;

struct ProgramStart {
  const RunSettings* settings = nullptr;  ///< Null if this process is not under `run`.
  bool confined = false;
  std::uint8_t circumstances = 0;  ///< See `RunMessage`.
  SettledStarts* settled = nullptr;
};
ProgramStart before_program_start();

/// While it lives, a host that has one thread is without ours too. Some changes of identity are allowed only then, or
/// reach only the calling thread.
class SingleThreaded : detail::Pinned {
 public:
  SingleThreaded();
  ~SingleThreaded();

 private:
  bool stopped_ = false;
};

}  // namespace jeheap::detail
