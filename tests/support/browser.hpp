#pragma once

#include <httplib.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "support/process.hpp"

namespace test {

/// Headless Chromium, through its WebDriver on loopback.
class Browser {
 public:
  using Json = nlohmann::json;

  Browser() : driver_({"chromedriver", "--port=0"}), client_("127.0.0.1", port_of(driver_)) {
    client_.set_read_timeout(120);
    Words flags = split(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=1300,1200");
    if (geteuid() == 0) flags.emplace_back("--no-sandbox");
    const Json wanted = {{"goog:chromeOptions", {{"args", flags}}}, {"goog:loggingPrefs", {{"browser", "ALL"}}}};
    session_ += '/' + post("", {{"capabilities", {{"alwaysMatch", wanted}}}})["sessionId"].get<std::string>();
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() { client_.Delete(session_); }

  void open(const std::string& url) {
    post("/url", {{"url", "about:blank"}});
    post("/url", {{"url", url}});
  }
  void back() { post("/back", Json::object()); }
  void click(const std::string& selector) { post(element(selector) + "/click", Json::object()); }
  void type(const std::string& selector, const std::string& keys) {
    post(element(selector) + "/value", {{"text", keys}});
  }

  std::string evaluate(const std::string& expression) {
    return post("/execute/sync", {{"script", "return String(" + expression + ")"}, {"args", Json::array()}});
  }
  /// The text of each match, joined by `|`.
  std::string text(const std::string& selector) {
    return evaluate("[...document.querySelectorAll(" + Json(selector).dump() +
                    ")].map((one) => one.textContent).join('|')");
  }
  /// Errors and blocked requests since the last call.
  std::string console() { return post("/se/log", {{"type", "browser"}}).dump(); }

 private:
  static int port_of(const Process& driver) {
    const std::string out = driver.await_output("successfully on port ");
    return std::stoi(out.substr(out.find("successfully on port ") + 21));
  }

  Json post(const std::string& path, const Json& body) {
    const httplib::Result result = client_.Post(session_ + path, body.dump(), "application/json");
    if (!result || result->status != 200) throw std::runtime_error(path + ": " + (result ? result->body : "no answer"));
    return Json::parse(result->body)["value"];
  }

  std::string element(const std::string& selector) {
    return "/element/" + post("/element", {{"using", "css selector"}, {"value", selector}}).front().get<std::string>();
  }

  Process driver_;
  httplib::Client client_;
  std::string session_ = "/session";
};

}  // namespace test
