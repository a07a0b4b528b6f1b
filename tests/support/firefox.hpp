#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <thread>

#include "support/browser.hpp"

namespace test {

/// Debian has no WebDriver for it, so this speaks its own protocol, Marionette, on loopback: each message is a length,
/// a colon and JSON.
class Firefox : public Browser {
 public:
  Firefox()
      : process_({"firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", with_settings(profile_)},
                 {.env = {{"HOME", profile_.path()}}}) {
    const std::string port_file = profile_ / "MarionetteActivePort";
    for (int i = 0; i < 6000 && (!fs::exists(port_file) || fs::is_empty(port_file)); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(read_file(port_file))));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw std::runtime_error("Firefox does not listen");
    receive();
    call("WebDriver:NewSession", Json::object());
  }
  Firefox(const Firefox&) = delete;
  Firefox& operator=(const Firefox&) = delete;
  ~Firefox() override { close(socket_); }

 private:
  static std::string with_settings(const TempDir& profile) {
    // Without names, it cannot reach its maker's services.
    write_file(profile / "user.js", "user_pref('marionette.port', 0);\nuser_pref('network.dns.disabled', true);\n");
    return profile.path();
  }

  Json send(const Command& command, const Json& body) override {
    return call("WebDriver:" + command.name, body)["value"];
  }

  Json call(const std::string& name, const Json& body) {
    const std::string text = Json{0, ++calls_, name, body}.dump();
    const std::string message = std::to_string(text.size()) + ':' + text;
    if (::send(socket_, message.data(), message.size(), MSG_NOSIGNAL) != std::ssize(message))
      throw std::runtime_error(name + ": Firefox has gone");
    Json answer = receive();
    if (!answer[2].is_null()) throw std::runtime_error(name + ": " + answer[2].dump());
    return answer[3];
  }

  [[nodiscard]] std::string read(std::size_t size) const {
    std::string text(size, '\0');
    if (recv(socket_, text.data(), size, MSG_WAITALL) != std::ssize(text)) throw std::runtime_error("Firefox has gone");
    return text;
  }

  Json receive() {
    std::string length;
    while (!length.ends_with(':')) length += read(1);
    return Json::parse(read(std::stoul(length)));
  }

  TempDir profile_;
  Process process_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int calls_ = 0;
};

}  // namespace test
