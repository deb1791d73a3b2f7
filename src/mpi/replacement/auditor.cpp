// Puts Parley's libraries in the place of a program's MPI. The loader asks this library, which is
// in `LD_AUDIT`, about every file that it looks for: see rtld-audit(7). So an `RPATH` or a full
// path makes no difference, each library gets its own ABI, and a process without MPI loads nothing
// more.
//
// It has a C library of its own and runs inside the loader, so it uses little, and no C++ runtime.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

using path_text = std::array<char, PATH_MAX>;

path_text mpich_library;
path_text standard_library;

std::string_view last_part(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// Whether `name` is `stem.so.VERSION`. More numbers may follow, and a wheel adds `-HASH` to a
/// stem.
bool is_library(std::string_view name, std::string_view stem, std::string_view version) {
  if (!name.starts_with(stem)) return false;
  name.remove_prefix(stem.size());
  if (name.starts_with('-')) name.remove_prefix(std::min(name.find('.'), name.size()));
  if (!name.starts_with(version)) return false;
  return name.size() == version.size() || name[version.size()] == '.';
}

char* replacement_for(std::string_view name) {
  if (is_library(name, "libmpi", ".so.12") || is_library(name, "libmpich", ".so.12"))
    return mpich_library.data();
  return is_library(name, "libmpi_abi", ".so.1") ? standard_library.data() : nullptr;
}

/// Whether the object defines or needs that symbol.
bool mentions(const link_map& object, std::string_view symbol) {
  ElfW(Addr) names = 0;
  std::size_t size = 0;
  for (const ElfW(Dyn)* each = object.l_ld; each != nullptr && each->d_tag != DT_NULL; ++each) {
    if (each->d_tag == DT_STRTAB) names = each->d_un.d_ptr;
    if (each->d_tag == DT_STRSZ) size = each->d_un.d_val;
  }
  if (names < object.l_addr) names += object.l_addr;  // the loader leaves a read-only table alone
  return size != 0 &&
         ::memmem(reinterpret_cast<const void*>(names), size, symbol.data(), symbol.size() + 1);
}

long number_in(std::initializer_list<const char*> variables) {
  for (const char* const name : variables) {
    if (const char* const text = std::getenv(name)) return std::strtol(text, nullptr, 10);
  }
  return -1;
}

// The loader has no way to refuse an object with a message, and the program has not begun to use
// it.
[[noreturn]] void refuse(const link_map& object, const char* cause, const char* remedy) {
  // One rank says it. The others do so only if the launcher has not ended them by then.
  if (const long rank = number_in({"PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}); rank > 0) {
    ::sleep(2);
    ::usleep(static_cast<useconds_t>(std::min(rank, 19L) * 50'000));
  }
  path_text program{};
  const bool is_program = object.l_name[0] == '\0' &&
                          ::readlink("/proc/self/exe", program.data(), program.size() - 1) > 0;
  ::dprintf(STDERR_FILENO, "parley: error: %s %s [mpi.other_abi]\n  %s\n",
            is_program ? program.data() : object.l_name, cause, remedy);
  if (const long launcher = number_in({"PMI_FD"}); launcher >= 0) {
    ::dprintf(static_cast<int>(launcher), "cmd=init pmi_version=1 pmi_subversion=1\n");
    path_text answer;
    if (::read(static_cast<int>(launcher), answer.data(), answer.size()) > 0)
      ::dprintf(static_cast<int>(launcher), "cmd=abort exitcode=1\n");
  }
  ::_exit(1);
}

}  // namespace

extern "C" {

unsigned la_version(unsigned version) {
  Dl_info self{};
  ::dladdr(&mpich_library, &self);
  const auto folder = static_cast<int>(last_part(self.dli_fname).data() - self.dli_fname);
  std::snprintf(mpich_library.data(), PATH_MAX, "%.*smpich/libmpi.so.12", folder, self.dli_fname);
  std::snprintf(standard_library.data(), PATH_MAX, "%.*slib/libmpi_abi.so.1", folder,
                self.dli_fname);
  return std::min<unsigned>(version, LAV_CURRENT);
}

// It is asked about the name, and then about each path that is tried. `libmpi.so` is known only by
// the file that it links to.
char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned /*flag*/) {
  const std::string_view file = last_part(name);
  char* replacement = replacement_for(file);
  path_text target;
  if (replacement == nullptr && file.starts_with("libmpi") && file.data() != name &&
      ::realpath(name, target.data()) != nullptr) {
    replacement = replacement_for(last_part(target.data()));
  }
  return replacement != nullptr ? replacement : const_cast<char*>(name);
}

unsigned la_objopen(link_map* map, Lmid_t /*lmid*/, uintptr_t* /*cookie*/) {
  if (mentions(*map, "ompi_mpi_comm_world")) {
    refuse(*map, "was built for Open MPI's ABI, which Parley cannot replace",
           "Install its build for MPICH (conda: mpich; Debian: NAME-mpich), or rebuild it with "
           "`parley cc` or `parley fortran`.");
  }
  if (mentions(*map, "MPIR_Err_create_code")) {
    refuse(*map, "is or needs the inside of an MPICH that Parley cannot replace",
           "Parley replaces libmpi.so.12, libmpich.so.12 and libmpi_abi.so.1, with their public "
           "functions.");
  }
  return 0;  // no calls are audited, so they cost nothing more
}

}  // extern "C"
