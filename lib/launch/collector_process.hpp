#pragma once

#include <array>
#include <functional>

#include "launch/launch.hpp"

// The collector's own side. launch/collector.hpp says what it is for.
namespace jeheap::detail {

struct CollectorSockets {
  /// `run` sends its command's pid when it gets the signal for a dump, and 0 at the end. Each answer starts with a line
  /// that says yes or no, as `Collector` asks, and the last goes on with facts as in a dump's notes.
  Descriptor control;
  std::array<Descriptor, 2> listeners;
};

constexpr std::string_view collector_says_yes = "yes\n";

/// Returns once `run` and every process under it have ended. All signals must be blocked.
void serve_guests(const Launch& launch, CollectorSockets sockets, const std::function<void(const std::string&)>& warn);

}  // namespace jeheap::detail
