// Never edit this program: it is written against a released interface, which must keep working.

#include <iostream>
#include <jeheap/symbolize.hpp>

int main() {
  jeheap::Symbolizer symbols;
  const auto profile = symbols.symbolize(jeheap::load("dumps/now.heap"));
  for (const auto& row : jeheap::top(profile, {.limit = 10})) std::cout << row.self.value << ' ' << row.name << '\n';

  jeheap::Merger fleet;
  for (const auto& entry : std::filesystem::directory_iterator("dumps")) fleet.add(jeheap::load(entry.path()));
  jeheap::save(fleet.mean(), "typical.pb.gz", jeheap::Format::pprof);
}
