#pragma once

#include <jeheap/symbolize.hpp>
#include <map>
#include <mutex>
#include <set>

#include "symbolize/naming.hpp"

namespace jeheap::detail {

/// What a `Symbolizer` does; its header states the contract. For each module it chooses a file (match/), looks the
/// addresses up in it (name_source.hpp), and writes the names into the profile (naming.hpp).
class Namer {
 public:
  explicit Namer(SymbolizerOptions options);

  Profile symbolize(const Profile& profile, const std::vector<std::filesystem::path>& binaries);
  std::vector<std::vector<SourceFrame>> lookup(const std::filesystem::path& file,
                                               std::span<const std::uint64_t> addresses);

 private:
  void open_given(const std::vector<std::filesystem::path>& extra, Warnings& warnings);
  NameSource& source_for(const ElfPtr& file, const std::filesystem::path& home);
  std::vector<ModuleJob> plan(const ProfileData& data, Table<ModuleId, std::vector<ReturnAddress>>& returns);
  void resolve(const std::vector<ModuleJob>& jobs, const ProfileData& data) const;
  void warn_of_unused(const std::vector<ModuleJob>& jobs, ProfileData& data);

  SymbolizerOptions options_;
  std::mutex mutex_;
  OpenFiles open_files_;
  std::vector<ElfPtr> given_;  ///< For the call that is under way.
  std::set<ElfPtr> used_;      ///< The given files that have served in any call.
  DebugFiles debug_files_{options_, given_};
  AnswerCache cache_{options_.cache_dir, options_.cache_bytes};
  std::map<ElfPtr, NameSource> sources_;
};

}  // namespace jeheap::detail
