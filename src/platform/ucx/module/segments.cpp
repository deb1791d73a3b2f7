#include "platform/ucx/module/segments.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <uct/api/uct.h>

#include <array>
#include <span>
#include <string_view>

#include "parley/component/descriptor.hpp"
#include "platform/ucx/module/context.hpp"
#include "platform/ucx/module/imports.hpp"

namespace parley::detail::ucx {
namespace {

bool is_posix_segment(std::string_view name) { return name.starts_with("/ucx_shm_posix_"); }

int open_segment(const char* name, int flags, mode_t mode) {
  if (!is_posix_segment(name) || (flags & O_CREAT) == 0) return ::shm_open(name, flags, mode);
  return ::open("/dev/shm", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
}

int unlink_segment(const char* name) { return is_posix_segment(name) ? 0 : ::shm_unlink(name); }

/// Whether peers open a segment as /proc/PID/fd/N, which is the default, and so need no name.
bool are_segments_opened_by_descriptor() {
  uct_component_h* list = nullptr;
  unsigned count = 0;
  if (uct_query_components(&list, &count) != UCS_OK) return false;
  const handle<uct_component_h, uct_release_component_list> owner{list};
  for (uct_component_h component : std::span{list, count}) {
    uct_component_attr_t about{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    if (uct_component_query(component, &about) != UCS_OK) continue;
    uct_md_config_t* config = nullptr;
    if (std::string_view{about.name} != "posix" ||
        uct_md_config_read(component, nullptr, nullptr, &config) != UCS_OK) {
      continue;
    }
    std::array<char, 8> value{};
    uct_config_get(config, "USE_PROC_LINK", value.data(), value.size());
    uct_config_release(config);
    return value.front() == 'y';
  }
  return false;
}

bool can_make_nameless_file() {
  return static_cast<bool>(descriptor{::open("/dev/shm", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)});
}

/// The kernel gives its first namespace of each kind a fixed number.
bool is_in_first_namespace(const char* file, ino_t first) {
  struct stat own {};
  return ::stat(file, &own) == 0 && own.st_ino == first;
}

}  // namespace

bool make_posix_segments_nameless() {
  static const bool is_done =
      are_segments_opened_by_descriptor() && can_make_nameless_file() &&
      redirect_imports("libuct.so", {{"shm_open", reinterpret_cast<void*>(open_segment)},
                                     {"shm_unlink", reinterpret_cast<void*>(unlink_segment)}});
  return is_done;
}

bool can_posix_replace_sysv() {
  const bool may_share_only_ipc = is_in_first_namespace("/proc/self/ns/ipc", 0xEFFFFFFF) &&
                                  !is_in_first_namespace("/proc/self/ns/pid", 0xEFFFFFFC);
  return is_in_first_namespace("/proc/self/ns/user", 0xEFFFFFFD) && !may_share_only_ipc &&
         ::prctl(PR_GET_DUMPABLE) == 1;
}

}  // namespace parley::detail::ucx
