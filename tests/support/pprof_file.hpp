#pragma once

#include <protozero/pbf_writer.hpp>

#include "support/process.hpp"

namespace test {

/// A profile.proto as another producer might write it. The numbers are that format's field numbers.
struct PprofFile {
  struct Sample {
    Words frames;  ///< Innermost first. With a program, they are addresses in hexadecimal.
    std::uint64_t bytes;
  };

  std::vector<Sample> samples;
  std::string type = "inuse_space";
  int seconds = 0;
  std::string drop_frames = {};
  std::string keep_frames = {};
  /// If set, there is one mapping, which covers all addresses.
  std::string program = {};
  std::string build_id = {};

  [[nodiscard]] std::string bytes() const {
    using Fields = std::initializer_list<std::pair<protozero::pbf_tag_type, std::uint64_t>>;
    const auto message = [](Fields fields) {
      std::string text;
      for (const auto& [tag, value] : fields) protozero::pbf_writer(text).add_uint64(tag, value);
      return text;
    };
    Words strings = {""};
    const auto string = [&](const std::string& text) { return strings.push_back(text), strings.size() - 1; };
    std::string file = message({{7, string(drop_frames)},
                                {8, string(keep_frames)},
                                {10, static_cast<std::uint64_t>(seconds) * 1'000'000'000}});
    protozero::pbf_writer profile(file);
    profile.add_message(1, message({{1, string(type)}, {2, string("bytes")}}));
    if (!program.empty())
      profile.add_message(3, message({{1, 1}, {3, ~0ULL}, {5, string(program)}, {6, string(build_id)}}));
    std::uint64_t id = 0;
    for (const Sample& sample : samples) {
      std::string fields = message({{2, sample.bytes}});
      for (const std::string& frame : sample.frames) {
        fields += message({{1, ++id}});
        std::string location = message({{1, id}});
        if (program.empty()) {
          protozero::pbf_writer(location).add_message(4, message({{1, id}}));
          profile.add_message(5, message({{1, id}, {2, string(frame)}}));
        } else {
          location += message({{2, 1}, {3, std::stoull(frame, nullptr, 16)}});
        }
        profile.add_message(4, location);
      }
      profile.add_message(2, fields);
    }
    for (const std::string& text : strings) profile.add_string(6, text);
    return file;
  }
};

}  // namespace test
