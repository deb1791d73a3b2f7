#pragma once

#include <csignal>

#include "parley/component/settings.hpp"

namespace parley::detail {

/// The number of the signal that `hang.signal` names, or 0.
int hang_signal_in(const settings& config);

/// While it lives, a signal adds to an eventfd instead of taking effect. One exists at a time.
class signal_diversion {
 public:
  signal_diversion(int signal, int counter);
  signal_diversion(const signal_diversion&) = delete;
  signal_diversion& operator=(const signal_diversion&) = delete;
  ~signal_diversion();

 private:
  int signal_;
  struct sigaction before_ {};
};

}  // namespace parley::detail
