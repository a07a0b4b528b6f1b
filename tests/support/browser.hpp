#pragma once

#include <httplib.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/process.hpp"

namespace test {

/// A headless browser, as a user works it.
class Browser {
 public:
  using Json = nlohmann::json;

  Browser() = default;
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  virtual ~Browser() = default;

  void open(const std::string& url) {
    send({"/url", "Navigate"}, {{"url", "about:blank"}});
    send({"/url", "Navigate"}, {{"url", url}});
  }
  void back() { send({"/back", "Back"}, Json::object()); }
  void click(const std::string& selector) {
    const std::string id = element(selector).front();
    send({"/element/" + id + "/click", "ElementClick"}, {{"id", id}});
  }
  void type(const std::string& selector, const std::string& keys) {
    const std::string id = element(selector).front();
    send({"/element/" + id + "/value", "ElementSendKeys"}, {{"id", id}, {"text", keys}});
  }
  /// With the mouse, across the element's middle, between two shares of its width.
  void drag(const std::string& selector, double from, double to) {
    const std::string found = "document.querySelector(" + Json(selector).dump() + ')';
    const double width =
        std::stod(evaluate('(' + found + ".scrollIntoView({block: 'center'}), " + found + ".clientWidth)"));
    const auto move = [&](double share) -> Json {
      return {
          {"type", "pointerMove"}, {"origin", element(selector)}, {"x", std::lround((share - 0.5) * width)}, {"y", 0}};
    };
    const Json steps = {
        move(from), {{"type", "pointerDown"}, {"button", 0}}, move(to), {{"type", "pointerUp"}, {"button", 0}}};
    send({"/actions", "PerformActions"},
         {{"actions", Json::array({{{"type", "pointer"}, {"id", "mouse"}, {"actions", steps}}})}});
  }

  std::string evaluate(const std::string& expression) {
    return send({"/execute/sync", "ExecuteScript"},
                {{"script", "return String(" + expression + ")"}, {"args", Json::array()}});
  }
  /// The text of each match, joined by `|`.
  std::string text(const std::string& selector) {
    return evaluate("[...document.querySelectorAll(" + Json(selector).dump() +
                    ")].map((one) => one.textContent).join('|')");
  }

 protected:
  /// A command of WebDriver, by its route and by its name in Firefox's own protocol.
  struct Command {
    std::string path;
    std::string name = {};
  };

  virtual Json send(const Command& command, const Json& body) = 0;

 private:
  Json element(const std::string& selector) {
    return send({"/element", "FindElement"}, {{"using", "css selector"}, {"value", selector}});
  }
};

/// It is driven through its WebDriver on loopback.
class Chromium : public Browser {
 public:
  Chromium() : driver_({"chromedriver", "--port=0"}), client_("127.0.0.1", port_of(driver_)) {
    client_.set_read_timeout(120);
    Words flags = split(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=1300,1200");
    if (geteuid() == 0) flags.emplace_back("--no-sandbox");
    const Json wanted = {{"goog:chromeOptions", {{"args", flags}}}, {"goog:loggingPrefs", {{"browser", "ALL"}}}};
    session_ += '/' + post("", {{"capabilities", {{"alwaysMatch", wanted}}}})["sessionId"].get<std::string>();
  }
  Chromium(const Chromium&) = delete;
  Chromium& operator=(const Chromium&) = delete;
  ~Chromium() override { client_.Delete(session_); }

  /// A window cannot be as narrow as a phone, so this sets the size of what is in it.
  void resize(int width, int height) {
    post("/goog/cdp/execute",
         {{"cmd", "Emulation.setDeviceMetricsOverride"},
          {"params", {{"width", width}, {"height", height}, {"deviceScaleFactor", 1}, {"mobile", false}}}});
  }
  /// Errors and blocked requests since the last call.
  std::string console() { return post("/se/log", {{"type", "browser"}}).dump(); }

 private:
  static int port_of(const Process& driver) {
    const std::string out = driver.await_output("successfully on port ");
    return std::stoi(out.substr(out.find("successfully on port ") + 21));
  }

  Json send(const Command& command, const Json& body) override { return post(command.path, body); }

  Json post(const std::string& path, const Json& body) {
    const httplib::Result result = client_.Post(session_ + path, body.dump(), "application/json");
    if (!result || result->status != 200) throw std::runtime_error(path + ": " + (result ? result->body : "no answer"));
    return Json::parse(result->body)["value"];
  }

  Process driver_;
  httplib::Client client_;
  std::string session_ = "/session";
};

}  // namespace test
