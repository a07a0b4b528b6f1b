#pragma once

#include <array>

#include "base/option_names.hpp"

namespace jeheap::tool {

/// What the tool's user does where the library's messages name an option or a call.
inline constexpr auto flag_names = std::to_array<detail::OptionName>({
    {"AnnotateOptions::source_map", "--source-map FROM=TO"},
    {"InputOptions::base_binaries", "--base-binary"},
    {"InputOptions::latest", "--latest"},
    {"InputOptions::program", "--program"},
    {"InspectOptions::max_pause", "--max-pause"},
    {"LaunchOptions::jemalloc", "--jemalloc"},
    {"LaunchOptions::runtime", "--runtime"},
    {"LaunchOptions::sample", "--sample"},
    {"LoadOptions::allow_truncated", "--allow-truncated"},
    {"LoadOptions::max_bytes", "--max-input"},
    {"LoadOptions::max_depth", "--max-depth"},
    {"LoadOptions::max_line_bytes", "--max-line"},
    {"LoadOptions::max_nesting", "--max-nesting"},
    {"LogOptions::maps_from", "--maps-from"},
    {"MergeOptions::keep_labels", "merge --keep-label"},
    {"ProcessOptions::max_pause", "--max-pause"},
    {"Query::hide", "--hide"},
    {"Query::labels", "--process or --label"},
    {"Query::limit", "--limit"},
    {"Symbolizer::symbolize", "the same command without --no-symbolize"},
    {"SymbolizerOptions::binaries", "--binary"},
    {"SymbolizerOptions::debug_dirs", "--debug-dir"},
    {"SymbolizerOptions::ignore_mismatch", "--ignore-mismatch"},
    {"SymbolizerOptions::perf_maps", "--perf-map"},
    {"SymbolizerOptions::sysroot", "--sysroot"},
    {"Series::trend", "`jeheap trend`"},
    {"lg_prof_sample", "lg_prof_sample, or --sample in `jeheap run`"},
    {"load_each", "`jeheap top`"},
    {"load_process", "`jeheap top`"},
    {"load_log", "`jeheap lifetimes`"},
    {"prof_log:true in MALLOC_CONF", "`jeheap run --log`, or with prof_log:true in MALLOC_CONF"},

    {"the label process in Query::labels", "`jeheap trend --process PID`"},
    {"top with Query::cumulative", "`jeheap top --cum`"},
});

}  // namespace jeheap::tool
