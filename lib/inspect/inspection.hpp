#pragma once

#include <jeheap/inspect.hpp>

// The calls that lib/api exports from this module. The public header states their contracts.
namespace jeheap::detail {

struct OpenedProcess;

/// The label of the samples in `Inspection::profile`.
constexpr std::string_view holder_key = "holder";
/// What stands for the holder of lost objects.
constexpr std::string_view lost_name = "(lost)";

Inspection inspect_input(const std::string& input, const InspectOptions& options);
/// The same without a base.
Inspection inspect_process(OpenedProcess& process, const InspectOptions& options);

std::string inspection_text(const Inspection& inspection, const TextOptions& options, std::size_t limit);
std::string inspection_json(const Inspection& inspection);
std::string inspection_page(const Inspection& inspection);

/// What a base has of each holder, by name, with that of lost objects.
struct EarlierHolder {
  std::optional<HolderKind> kind;
  std::uint64_t bytes = 0;
};
using EarlierHolders = std::map<std::string, EarlierHolder>;
struct EarlierInspection {
  std::string program;
  EarlierHolders holders;
};

/// From what `inspection_json` wrote. Throws `Error`, which starts with `name`, if it is anything else.
EarlierInspection read_inspection_json(std::string_view text, std::string_view name);

}  // namespace jeheap::detail
