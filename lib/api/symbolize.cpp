#include "annotate/annotate.hpp"
#include "api/c_handles.hpp"
#include "launch/doctor.hpp"
#include "runtime/unprofiled.hpp"
#include "symbolize/namer.hpp"

namespace jeheap::inline v1 {

using namespace detail;

struct Symbolizer::State : Namer {
  using Namer::Namer;
};

Symbolizer::Symbolizer() : Symbolizer(SymbolizerOptions{}) {}
Symbolizer::Symbolizer(SymbolizerOptions options)
    : state_(unprofiled([&] { return std::make_unique<State>(std::move(options)); })) {}
Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;
Profile Symbolizer::symbolize(const Profile& profile, const std::vector<std::filesystem::path>& binaries) {
  return unprofiled(&State::symbolize, state_, profile, binaries);
}
std::vector<std::vector<SourceFrame>> Symbolizer::lookup(const std::filesystem::path& file,
                                                         std::span<const std::uint64_t> addresses) {
  return unprofiled(&State::lookup, state_, file, addresses);
}

std::string Symbolizer::variable_at(const std::filesystem::path& file, std::uint64_t address, bool is_thread_local) {
  return unprofiled(&State::variable_at, state_, file, address, is_thread_local);
}

std::vector<Finding> diagnose(const ProgramSetup& setup, const SymbolizerOptions& symbols) {
  return unprofiled(diagnose_program, setup, symbols);
}

SourceListing annotate_source(const Profile& profile, const AnnotateOptions& options) {
  return unprofiled(list_source, profile, options);
}
CallListing annotate_calls(const Profile& profile, const AnnotateOptions& options) {
  return unprofiled(list_calls, profile, options);
}
std::string to_text(const SourceListing& listing, const TextOptions& options) {
  return unprofiled(source_listing_text, listing, options);
}
std::string to_text(const CallListing& listing, const TextOptions& options) {
  return unprofiled(call_listing_text, listing, options);
}
std::string to_json(const SourceListing& listing) { return unprofiled(source_listing_json, listing); }
std::string to_json(const CallListing& listing) { return unprofiled(call_listing_json, listing); }

}  // namespace jeheap::inline v1

jeheap_symbolizer* jeheap_symbolizer_new(int symbols_only) try {
  const jeheap::detail::Unprofiled own_work;
  const auto shared =
      std::make_shared<jeheap::Symbolizer>(jeheap::SymbolizerOptions{.symbols_only = symbols_only != 0});
  return new jeheap_symbolizer{[shared](const jeheap::Profile& profile) { return shared->symbolize(profile); }};
} catch (const std::bad_alloc&) {
  return nullptr;
}
