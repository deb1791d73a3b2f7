#include "run/channel.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include <array>
#include <cstdlib>

namespace parley::tool {

using detail::checked;
using detail::descriptor;

channel make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {descriptor(ends[0]), descriptor(ends[1])};
}

channel make_socket_pair() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {descriptor(ends[0]), descriptor(ends[1])};
}

channel make_terminal_like(int model) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  descriptor reader(::posix_openpt(flags));
  if (!reader || ::unlockpt(reader.get()) != 0) return make_pipe();
  descriptor writer(::ioctl(reader.get(), TIOCGPTPEER, flags));
  if (!writer) return make_pipe();

  termios mode{};
  checked(::tcgetattr(writer.get(), &mode), "tcgetattr");
  ::cfmakeraw(&mode);
  checked(::tcsetattr(writer.get(), TCSANOW, &mode), "tcsetattr");
  if (winsize size{}; ::ioctl(model, TIOCGWINSZ, &size) == 0)
    ::ioctl(writer.get(), TIOCSWINSZ, &size);
  return {std::move(reader), std::move(writer)};
}

descriptor nonblocking(descriptor end) {
  checked(::fcntl(end.get(), F_SETFL, O_NONBLOCK), "fcntl");
  return end;
}

}  // namespace parley::tool
