#include "http/symbol_page.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/frames/sites.hpp"
#include "runtime/dump_text.hpp"

namespace jeheap::detail {
namespace {

std::vector<std::uint64_t> read_addresses(std::string_view request) {
  std::string text(request);
  std::ranges::replace_if(text, [](char c) { return c == '+' || c == '\n'; }, ' ');
  std::vector<std::uint64_t> addresses;
  for (std::string_view rest = text, word = take_word(rest); !word.empty(); word = take_word(rest)) {
    const auto address = to_number(word, 16);
    if (!address)
      fail(ErrorCode::invalid_argument, "\"{}\" is not an address. Send hexadecimal addresses joined by +.",
           word.substr(0, 40));
    addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace

std::string name_addresses(std::string_view request, const std::function<Profile(const Profile&)>& symbolize) {
  // Clients have already stepped back from each return address into its call.
  const std::vector<std::uint64_t> addresses = read_addresses(request);
  const Profile named = symbolize(profile_of_instructions(addresses, describe_own_process()));
  const ProfileData& data = data_of(named);
  if (data.samples.size() != addresses.size())
    fail(ErrorCode::unsupported, "the service's symbolize function must keep every stack.");

  const Sites sites(data);
  std::vector<SiteId> frames;
  std::string answer;
  for (const SampleId sample : data.samples.ids()) {
    const StackId stack = data.samples[sample].stack;
    sites.expand(stack, frames);
    // jeprof drops the allocator's frames only under a few names, and would blame these. It drops all that
    // they call too, so the made-up outermost frame of a labelled stack needs another name.
    std::string names = data.stacks[stack].empty() ? "(labelled)" : frames.empty() ? "malloc" : "";
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      names += (names.empty() ? "" : "--") + printable(sites.label(*frame, true));
    answer += fmt::format("{:#x}\t{}\n", addresses[index_of(sample)], names);
  }
  return answer;
}

}  // namespace jeheap::detail
