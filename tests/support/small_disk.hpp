#pragma once

#include <sys/mount.h>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace parley::test {

/// A folder with room for `size`, such as `64k`. The test is skipped where namespaces are
/// forbidden.
class small_disk : public scratch_folder {
 public:
  explicit small_disk(const std::string& size) {
    if (::mount("tmpfs", path().c_str(), "tmpfs", 0, ("size=" + size).c_str()) != 0)
      skip("it cannot mount a small disk");
  }
  ~small_disk() { ::umount2(path().c_str(), MNT_DETACH); }

  void resize(const std::string& size) const {
    REQUIRE(::mount("", path().c_str(), "", MS_REMOUNT, ("size=" + size).c_str()) == 0);
  }
};

}  // namespace parley::test
