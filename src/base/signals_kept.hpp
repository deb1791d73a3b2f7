#pragma once

#include <array>
#include <csignal>

namespace parley::detail {

/// Puts back the handlers and the alternate stack that a library replaces during its life.
class signals_kept {
 public:
  signals_kept() noexcept {
    for (int number = 1; number < NSIG; ++number) ::sigaction(number, nullptr, &before_[number]);
    ::sigaltstack(nullptr, &stack_);
  }
  signals_kept(const signals_kept&) = delete;
  signals_kept& operator=(const signals_kept&) = delete;

  ~signals_kept() {
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction now {};
      ::sigaction(number, nullptr, &now);
      if (now.sa_handler != before_[number].sa_handler)
        ::sigaction(number, &before_[number], nullptr);
    }
    ::sigaltstack(&stack_, nullptr);
  }

 private:
  std::array<struct sigaction, NSIG> before_{};
  stack_t stack_{};
};

}  // namespace parley::detail
