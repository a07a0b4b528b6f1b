// Never edit this program: it is written against a released interface, which must keep working.

#include <jeheap/jeheap.hpp>

char* volatile buffer;

void serve_for_a_while() { buffer = new char[64 << 20]; }

int main() {
  const jeheap::Profile before = jeheap::snapshot();
  serve_for_a_while();
  const jeheap::Profile growth = jeheap::diff(before, jeheap::snapshot());
  const jeheap::Estimate bytes = growth.total();
  if (bytes.low > 0) jeheap::save(growth, "growth.pb.gz", jeheap::Format::pprof);
  jeheap::dump("dumps/now.heap");
}
