#include "report/trace_writers.hpp"

#include <array>
#include <bit>

#include "base/fail.hpp"
#include "base/tables.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/table.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view trace_category = "heap";

class ChromeWriter final : public TraceWriter {
 public:
  void name_process(std::uint32_t pid, std::string_view name) override {
    start_event();
    text_ += fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", pid, quoted(name));
  }

  void add(const TraceEvent& event) override {
    start_event();
    text_ += fmt::format(R"({{"ph":"{0}","cat":"{1}","name":{2},"pid":{3},"tid":{3},"ts":{4}.{5:03})",
                         "iCbe"[index_of(event.kind)], trace_category, quoted(event.name), event.pid,
                         event.nanoseconds / 1000, event.nanoseconds % 1000);
    if (event.kind == TraceEvent::Kind::instant) text_ += R"(,"s":"t")";
    if (event.span != 0) text_ += fmt::format(R"(,"id2":{{"local":"{:#x}"}})", event.span);
    for (const TraceEvent::Argument& argument : event.arguments) {
      const auto* const number = std::get_if<double>(&argument.value);
      text_ += fmt::format(R"({}"{}":{})", &argument == event.arguments.data() ? R"(,"args":{)" : ",", argument.name,
                           number != nullptr ? json_number(*number).dump() : quoted(std::get<1>(argument.value)));
    }
    text_ += event.arguments.empty() ? "}" : "}}";
  }

  std::string finish() override { return std::move(text_ += "\n]}\n"); }

 private:
  static std::string quoted(std::string_view text) { return Json(printable(text)).dump(); }
  void start_event() { text_ += text_.ends_with('[') ? "\n" : ",\n"; }

  std::string text_ = R"({"displayTimeUnit":"ms","traceEvents":[)";
};

// Records of little-endian 64-bit words. Each starts with its type in bits 0 to 3, and its size in bits 4 to 15.
class FuchsiaWriter final : public TraceWriter {
 public:
  FuchsiaWriter() {
    constexpr std::uint64_t initialization = 1;
    bytes_ = word(0x0016547846040010) + record(initialization, word(1'000'000'000));
  }

  void name_process(std::uint32_t pid, std::string_view name) override {
    constexpr std::uint64_t kernel_object = 7;
    constexpr std::uint64_t process = 1;
    const Text text(name);
    bytes_ += record(kernel_object | process << 16U | text.reference << 24U, word(pid) + text.padded);
  }

  void add(const TraceEvent& event) override {
    constexpr std::uint64_t event_record = 4;
    constexpr std::array<std::uint64_t, 4> kinds = {0, 1, 5, 7};
    const Text category(trace_category);
    const Text name(event.name);
    std::string body = word(event.nanoseconds) + word(event.pid) + word(event.pid) + category.padded + name.padded;
    for (const TraceEvent::Argument& one : event.arguments) body += argument(one);
    if (event.kind != TraceEvent::Kind::instant) body += word(event.span);  // a counter's id is 0
    bytes_ += record(event_record | kinds[index_of(event.kind)] << 16U | event.arguments.size() << 20U |
                         category.reference << 32U | name.reference << 48U,
                     body);
  }

  std::string finish() override { return std::move(bytes_); }

 private:
  // A record holds 32 KiB, so a string is cut to well below that.
  struct Text {
    std::string padded;
    std::uint64_t reference;

    explicit Text(std::string_view text)
        : padded(shortened(text, 1000)), reference(padded.empty() ? 0 : 0x8000U | padded.size()) {
      padded.resize((padded.size() + 7) / 8 * 8);
    }
  };

  static std::string word(std::uint64_t value) {
    std::string bytes(8, '\0');
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(value >> (8 * i));
    return bytes;
  }
  static std::string record(std::uint64_t header, const std::string& body) {
    return word(header | (body.size() / 8 + 1) << 4U) + body;
  }

  static std::string argument(const TraceEvent::Argument& one) {
    constexpr std::uint64_t double_type = 5;
    constexpr std::uint64_t string_type = 6;
    const Text name(one.name);
    if (const auto* const number = std::get_if<double>(&one.value))
      return record(double_type | name.reference << 16U, name.padded + word(std::bit_cast<std::uint64_t>(*number)));
    const Text value(std::get<1>(one.value));
    return record(string_type | name.reference << 16U | value.reference << 32U, name.padded + value.padded);
  }

  std::string bytes_;
};

}  // namespace

std::unique_ptr<TraceWriter> make_trace_writer(TraceFormat format) {
  if (format == TraceFormat::json) return std::make_unique<ChromeWriter>();
  if (format == TraceFormat::fuchsia) return std::make_unique<FuchsiaWriter>();
  fail(ErrorCode::invalid_argument, "there is no trace format number {}.", static_cast<int>(format));
}

}  // namespace jeheap::detail
