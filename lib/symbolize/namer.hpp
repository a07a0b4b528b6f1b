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
  std::string variable_at(const std::filesystem::path& file, std::uint64_t address, bool is_thread_local);

  /// For a module whose `file` is known to be the right build, or is empty. Null if there is none with its build id
  /// either. It is valid until the next call of another kind, and only one thread may use it.
  NameSource* source_of(const std::filesystem::path& file, const std::filesystem::path& home,
                        const std::string& build_id);
  /// Also looks among the debug files of the system with this root.
  void add_system(const std::filesystem::path& root) { debug_files_.add_system(root); }

 private:
  void open_given(const std::vector<std::filesystem::path>& extra, Warnings& warnings);
  /// For a file that the caller has named. Throws `Error` if it is not there, or is not ELF.
  NameSource& source_named(const std::filesystem::path& file);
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
