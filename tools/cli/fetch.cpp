#include "fetch.hpp"

#include <curl/curl.h>

#include <array>
#include <memory>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/loaded_library.hpp"
#include "base/text.hpp"

namespace jeheap::tool {
namespace {

using detail::fail;

constexpr long connect_seconds = 10;
constexpr long silent_seconds = 30;
constexpr long total_seconds = 600;

struct Curl {
  detail::LoadedLibrary library{{"libcurl.so.4", "libcurl-gnutls.so.4"},
                                "fetching a URL needs libcurl. Install libcurl4, or download the profile first."};
  decltype(&curl_easy_init) init = library.find("curl_easy_init");
  decltype(&curl_easy_setopt) set = library.find("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = library.find("curl_easy_perform");
  decltype(&curl_easy_getinfo) info = library.find("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe = library.find("curl_easy_strerror");
  decltype(&curl_easy_cleanup) cleanup = library.find("curl_easy_cleanup");
};

struct Body {
  detail::Buffer bytes;
  std::size_t limit = 0;
  bool too_large = false;
};

std::size_t append(char* data, std::size_t /*one*/, std::size_t size, void* target) noexcept {
  Body& body = *static_cast<Body*>(target);
  body.too_large = body.bytes.size() + size > body.limit;
  try {
    if (!body.too_large) body.bytes.append({data, size});
  } catch (const std::bad_alloc&) {
    body.too_large = true;
  }
  return body.too_large ? 0 : size;
}

// A request for a delta is rightly silent for that long.
long delta_seconds(std::string_view url) {
  const std::size_t at = url.find("seconds=");
  if (at == std::string_view::npos) return 0;
  url.remove_prefix(at + 8);
  return static_cast<long>(std::min<std::uint64_t>(detail::to_number(detail::take_until(url, '&')).value_or(0), 86400));
}

struct Answer {
  std::string url;
  long status;
  std::string body;
};

Answer request_url(const std::string& url, std::size_t max_bytes, const std::optional<std::string>& post) {
  static const Curl curl;
  std::array<char, CURL_ERROR_SIZE> reason = {};  // it must outlive the request
  const std::unique_ptr<CURL, decltype(curl.cleanup)> request(curl.init(), curl.cleanup);
  if (!request) throw std::bad_alloc();
  Body body{.bytes = {}, .limit = max_bytes};
  const auto set = [&](CURLoption option, auto value) { curl.set(request.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  if (post) set(CURLOPT_POSTFIELDS, post->c_str());
  // The library that is loaded may be older than its header, and would ignore the newer form of this option.
  constexpr auto allowed_protocols = static_cast<CURLoption>(181);
  set(allowed_protocols, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_POSTREDIR, long{CURL_REDIR_POST_301 | CURL_REDIR_POST_302});  // or the addresses to name are dropped
  set(CURLOPT_MAXREDIRS, 5L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, silent_seconds + delta_seconds(url));
  set(CURLOPT_TIMEOUT, total_seconds + delta_seconds(url));
  set(CURLOPT_USERAGENT, "jeheap/" JEHEAP_VERSION);
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &body);
  set(CURLOPT_ERRORBUFFER, reason.data());

  const CURLcode result = curl.perform(request.get());
  const std::string name = public_url(url);
  if (body.too_large) detail::fail_too_large(name, max_bytes);
  if (result != CURLE_OK) {
    fail(ErrorCode::io, "{}: cannot fetch: {}{}. Check that the service is running and answers there.", name,
         result == CURLE_OPERATION_TIMEDOUT ? "timed out: " : "",
         reason[0] != 0 ? reason.data() : curl.describe(result));
  }
  long status = 0;
  curl.info(request.get(), CURLINFO_RESPONSE_CODE, &status);
  return {name, status, std::string(body.bytes.view())};
}

}  // namespace

std::string public_url(const std::string& url) {
  const std::size_t host = url.find("//") + 2;
  const std::size_t at = url.rfind('@');  // even past a slash, which a password may hold unescaped
  return at == std::string::npos || at < host ? url : url.substr(0, host) + url.substr(at + 1);
}

std::string fetch(const std::string& url, std::size_t max_bytes, const std::optional<std::string>& post) {
  constexpr long ok = 200;
  constexpr long not_found = 404;
  const std::size_t path = url.find('/', url.find("//") + 2);
  const bool bare = path == std::string::npos || path + 1 == url.size();
  // The first route has names, so it needs no binaries here.
  Answer answer = request_url(bare ? url.substr(0, path) + "/debug/pprof/heap" : url, max_bytes, post);
  if (bare && answer.status == not_found) answer = request_url(url.substr(0, path) + "/pprof/heap", max_bytes, post);
  if (answer.status == ok) return std::move(answer.body);
  std::string_view text = std::string_view(answer.body).substr(0, 500);
  fail(ErrorCode::io, "{}: the server answered {}: \"{}\".{}", answer.url, answer.status,
       detail::trim(detail::take_until(text, '\n')),
       answer.status == not_found ? " Profiles are usually at /pprof/heap or /debug/pprof/heap." : "");
}

}  // namespace jeheap::tool
