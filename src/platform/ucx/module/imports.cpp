#include "platform/ucx/module/imports.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace parley::detail::ucx {
namespace {

struct loaded_library {
  std::uintptr_t base;
  std::span<const Elf64_Phdr> segments;

  [[nodiscard]] const Elf64_Phdr* segment(std::uint32_t type) const {
    for (const Elf64_Phdr& each : segments) {
      if (each.p_type == type) return &each;
    }
    return nullptr;
  }
};

std::optional<loaded_library> find_library(std::string_view name) {
  struct search {
    std::string_view name;
    std::optional<loaded_library> found;
  } state{name, {}};
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* given) {
        auto& [wanted, found] = *static_cast<search*>(given);
        const std::string_view file = info->dlpi_name;
        if (!file.substr(file.rfind('/') + 1).starts_with(wanted)) return 0;
        found = loaded_library{info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}};
        return 1;
      },
      &state);
  return state.found;
}

/// An entry of the library's global offset table, which holds the address of a function.
struct import_slot {
  std::string_view name;
  std::uintptr_t address;
};

std::vector<import_slot> slots_of(const loaded_library& library) {
  const Elf64_Phdr* const dynamic = library.segment(PT_DYNAMIC);
  if (dynamic == nullptr) return {};
  std::map<Elf64_Sxword, std::uintptr_t> values;
  for (const auto* entry = std::bit_cast<const Elf64_Dyn*>(library.base + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    values[entry->d_tag] = entry->d_un.d_val;
  }
  // Some loaders have added the base to these addresses, and others have not.
  const auto address = [&](Elf64_Sxword tag) {
    return values[tag] < library.base ? values[tag] + library.base : values[tag];
  };
  const auto* const symbols = std::bit_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  const auto* const names = std::bit_cast<const char*>(address(DT_STRTAB));

  std::vector<import_slot> slots;
  const auto add = [&](Elf64_Sxword table, Elf64_Sxword size) {
    for (const Elf64_Rela& each : std::span{std::bit_cast<const Elf64_Rela*>(address(table)),
                                            values[size] / sizeof(Elf64_Rela)}) {
      slots.push_back(
          {names + symbols[ELF64_R_SYM(each.r_info)].st_name, library.base + each.r_offset});
    }
  };
  add(DT_RELA, DT_RELASZ);
  if (values[DT_PLTREL] == DT_RELA) add(DT_JMPREL, DT_PLTRELSZ);
  return slots;
}

/// Sets the protection of the part that the loader made read-only after it had filled it.
bool protect_table(const loaded_library& library, int protection) {
  const Elf64_Phdr* const part = library.segment(PT_GNU_RELRO);
  if (part == nullptr) return true;
  const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::uintptr_t start = (library.base + part->p_vaddr) / page * page;
  const std::uintptr_t end = (library.base + part->p_vaddr + part->p_memsz) / page * page;
  return ::mprotect(std::bit_cast<void*>(start), end - start, protection) == 0;
}

}  // namespace

bool redirect_imports(std::string_view library,
                      const std::map<std::string_view, void*>& replacements) {
  const std::optional<loaded_library> loaded = find_library(library);
  if (!loaded) return false;
  std::vector<import_slot> slots = slots_of(*loaded);
  std::erase_if(slots, [&](const import_slot& each) { return !replacements.contains(each.name); });
  std::set<std::string_view> names;
  for (const import_slot& each : slots) names.insert(each.name);
  if (names.size() != replacements.size() || !protect_table(*loaded, PROT_READ | PROT_WRITE)) {
    return false;
  }
  for (const auto& [name, address] : slots) *std::bit_cast<void**>(address) = replacements.at(name);
  protect_table(*loaded, PROT_READ);
  return true;
}

}  // namespace parley::detail::ucx
