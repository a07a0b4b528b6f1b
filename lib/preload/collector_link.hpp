#pragma once

#include "runtime/run_messages.hpp"

namespace jeheap::detail {

/// A guest's connection to the collector, made when it is first needed. It allocates nothing.
class CollectorLink {
 public:
  explicit CollectorLink(const RunSettings& settings) : settings_(settings) {}

  /// Sends a message and waits for the answer, whose text it returns in `room`. Nothing if the collector cannot be
  /// reached, or is stuck.
  std::optional<std::string_view> ask(RunMessage::Kind kind, std::uint8_t detail, int file = -1,
                                      std::span<const std::string_view> words = {}, std::span<char> room = {});

  /// Whether the collector has asked for a dump since the last call.
  bool take_dump_request();

  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  void close() { socket_ = Descriptor(); }

 private:
  bool connect();

  const RunSettings& settings_;
  Descriptor socket_;
  bool dump_requested_ = false;
};

}  // namespace jeheap::detail
