#include "symbolize/dwarf/dwarf_image.hpp"

#include <cstring>
#include <vector>

namespace jeheap::detail {
namespace {

std::string make_image(const DwarfImage::Sections& sections, const GElf_Ehdr& like) {
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> headers(2);
  for (const auto& [name, bytes] : sections) {
    Elf64_Shdr& header = headers.emplace_back();
    header.sh_name = static_cast<Elf64_Word>(names.size());
    header.sh_type = SHT_PROGBITS;
    header.sh_size = 1;
    names += name + '\0';
  }
  headers[1].sh_type = SHT_STRTAB;
  headers[1].sh_offset = sizeof(Elf64_Ehdr) + headers.size() * sizeof(Elf64_Shdr);
  headers[1].sh_size = names.size();

  Elf64_Ehdr header = {};
  std::memcpy(header.e_ident, like.e_ident, EI_NIDENT);
  header.e_ident[EI_CLASS] = ELFCLASS64;  // each unit states its own address size
  header.e_type = ET_DYN;
  header.e_machine = like.e_machine;
  header.e_version = EV_CURRENT;
  header.e_ehsize = sizeof header;
  header.e_shoff = sizeof header;
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = static_cast<Elf64_Half>(headers.size());
  header.e_shstrndx = 1;

  std::string image(reinterpret_cast<const char*>(&header), sizeof header);
  image.append(reinterpret_cast<const char*>(headers.data()), headers.size() * sizeof(Elf64_Shdr));
  return image + names;
}

}  // namespace

DwarfImage::DwarfImage(const Sections& sections, const GElf_Ehdr& like) {
  if (like.e_ident[EI_DATA] != ELFDATA2LSB) return;
  Sections present = sections;
  std::erase_if(present, [](const auto& section) { return section.second.empty(); });
  *image_ = make_image(present, like);
  elf_.reset(elf_memory(image_->data(), image_->size()));
  std::size_t index = 2;
  for (const auto& [name, bytes] : present) {
    Elf_Scn* section = elf_getscn(elf_.get(), index++);
    // Versions of libdw differ in which of the two they read.
    for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
      if (data == nullptr) return;
      data->d_buf = const_cast<char*>(bytes.data());
      data->d_size = bytes.size();
    }
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
}

}  // namespace jeheap::detail
