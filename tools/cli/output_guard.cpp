#include "output_guard.hpp"

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/perf_map_files.hpp"

namespace jeheap::tool {

namespace fs = std::filesystem;

void refuse_to_overwrite(const fs::path& input, const std::string& output) {
  const bool piped = input == "-" || input == "standard input";
  if (!fs::is_regular_file(output, detail::no_throw()) ||
      !fs::equivalent(piped ? "/dev/stdin" : input, output, detail::no_throw()))
    return;
  detail::fail(ErrorCode::invalid_argument,
               "{}: the output would overwrite an input. Choose another name or directory.", output);
}

void refuse_to_replace_evidence(const std::string& output, bool dumps_too) {
  if (!fs::is_regular_file(output, detail::no_throw())) return;
  const fs::path target = fs::canonical(output, detail::no_throw());
  const char* const kind = detail::is_elf_file(target)                  ? "a program or a library"
                           : detail::is_named_like_perf_map(target)     ? "a perf map"
                           : dumps_too && target.extension() == ".heap" ? "a dump"
                                                                        : nullptr;
  if (kind != nullptr)
    detail::fail(ErrorCode::invalid_argument, "{}: the output would overwrite {}. Choose another name.", output, kind);
}

void protect_inputs(const Arguments& arguments) {
  for (const std::string& input : arguments.inputs) {
    refuse_to_overwrite(input, arguments.output);
    if (arguments.output.ends_with(".heap"))
      refuse_to_overwrite(input / fs::path(arguments.output).filename(), arguments.output);
  }
  for (const auto& files : {arguments.symbols.binaries,
                            arguments.symbols.perf_maps,
                            arguments.reading.base_binaries,
                            {arguments.reading.base, arguments.maps_from}}) {
    for (const fs::path& file : files) refuse_to_overwrite(file, arguments.output);
  }
  refuse_to_replace_evidence(arguments.output, false);
}

}  // namespace jeheap::tool
