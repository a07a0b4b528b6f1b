#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace jeheap::detail {

/// Throws as protozero does for a damaged message.
inline void require(bool condition) {
  if (!condition) throw protozero::invalid_length_exception();
}

/// Looks up a message's fields by number. protozero only asserts on a wrong wire type, so this checks each one.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  template <typename Field>
  [[nodiscard]] bool has(Field field) const {
    return reader().next(tag(field));
  }

  /// A varint, or the bits of a double; 0 if absent.
  template <typename Field>
  [[nodiscard]] std::uint64_t number(Field field) const {
    std::uint64_t last = 0;
    each_number(field, [&](std::uint64_t value) { last = value; });
    return last;
  }

  /// A string or a nested message; empty if absent.
  template <typename Field>
  [[nodiscard]] std::string_view bytes(Field field) const {
    std::string_view last;
    each(field, [&](std::string_view value) { last = value; });
    return last;
  }

  template <typename Field, typename Use>
  void each(Field field, Use use) const {
    for (protozero::pbf_reader in = reader(); in.next(tag(field));) {
      require(in.wire_type() == protozero::pbf_wire_type::length_delimited);
      const protozero::data_view view = in.get_view();
      use(std::string_view(view.data(), view.size()));
    }
  }

  /// Takes packed and unpacked fields alike.
  template <typename Field, typename Use>
  void each_number(Field field, Use use) const {
    for (protozero::pbf_reader in = reader(); in.next(tag(field));) {
      switch (in.wire_type()) {
        case protozero::pbf_wire_type::varint: use(in.get_uint64()); break;
        case protozero::pbf_wire_type::fixed64: use(in.get_fixed64()); break;
        default:
          require(in.wire_type() == protozero::pbf_wire_type::length_delimited);
          const protozero::data_view packed = in.get_view();
          const char* const end = packed.data() + packed.size();
          for (const char* at = packed.data(); at != end;) use(protozero::decode_varint(&at, end));
      }
    }
  }

 private:
  template <typename Field>
  static protozero::pbf_tag_type tag(Field field) {
    return static_cast<protozero::pbf_tag_type>(field);
  }
  [[nodiscard]] protozero::pbf_reader reader() const { return {bytes_.data(), bytes_.size()}; }

  std::string_view bytes_;
};

}  // namespace jeheap::detail
