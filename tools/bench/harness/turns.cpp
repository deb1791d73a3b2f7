#include "harness/turns.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>

namespace parley::bench {

turns::turns(std::span<char*>& arguments) {
  if (arguments.size() < 3 || arguments[0] != option) return;
  const auto open = [](const char* path, int mode) {
    return detail::descriptor{detail::checked(::open(path, mode | O_CLOEXEC), "opening a pipe")};
  };
  words_ = open(arguments[1], O_RDONLY);
  arrivals_ = open(arguments[2], O_WRONLY);
  arguments = arguments.subspan(3);
}

bool turns::wait(session* pair) const {
  if (!words_) return true;
  if (pair == nullptr) throw std::runtime_error("only a job of two ranks can take turns");
  // This also keeps one rank from reading the other's word.
  pair->meet();
  word next{};
  detail::checked(::write(arrivals_.get(), &next, 1), "ending a turn");
  if (detail::uninterrupted([&] { return ::read(words_.get(), &next, 1); }) != 1) {
    throw std::runtime_error("the comparison has ended");
  }
  return next == word::run;
}

}  // namespace parley::bench
