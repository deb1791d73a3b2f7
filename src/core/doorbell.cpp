#include "core/doorbell.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

namespace parley::detail {
namespace {

struct greeting {
  std::array<std::uint64_t, 2> key;
  std::int32_t rank;
  std::int32_t is_handover;
  std::uint64_t label;
};

constexpr std::size_t name_offset = offsetof(sockaddr_un, sun_path);

}  // namespace

doorbell::doorbell(const job& ranks, reporter log)
    : ranks_(ranks),
      log_(std::move(log)),
      socket_(checked(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")) {
  const int on = 1;
  checked(setsockopt(get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on), "setsockopt");
  const sockaddr any_name{.sa_family = AF_UNIX};  // the kernel picks a free abstract one
  checked(bind(get(), &any_name, sizeof any_name.sa_family), "bind");
}

std::string doorbell::address() const {
  sockaddr_un name{};
  socklen_t size = sizeof name;
  checked(getsockname(get(), reinterpret_cast<sockaddr*>(&name), &size), "getsockname");
  return {name.sun_path, size - name_offset};
}

void doorbell::ring(int peer, descriptor file, std::uint64_t label) {
  call due{peer, std::move(file), label};
  if (!try_send(due)) owed_.push_back(std::move(due));
}

void doorbell::pay_what_is_owed() {
  std::erase_if(owed_, [this](const call& due) { return try_send(due); });
}

// Returns false if it is worth trying again.
bool doorbell::try_send(const call& due) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const std::size_t name_size = addresses_(due.peer).copy(name.sun_path, sizeof name.sun_path);
  greeting hello{ranks_.key, ranks_.rank, due.file || due.label != 0 ? 1 : 0, due.label};
  iovec part{&hello, sizeof hello};
  msghdr message{.msg_name = &name,
                 .msg_namelen = static_cast<socklen_t>(name_offset + name_size),
                 .msg_iov = &part,
                 .msg_iovlen = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> extra{};
  if (due.file) {
    message.msg_control = extra.data();
    message.msg_controllen = extra.size();
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int number = due.file.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  }
  if (sendmsg(get(), &message, MSG_NOSIGNAL) >= 0) return true;
  if (errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ETOOMANYREFS) return false;
  if (expects_end_) return true;
  log_.lost(due.peer,
            {.code = "shm.unreachable",
             .reason = "its socket cannot be reached: " + std::generic_category().message(errno)});
  return true;
}

std::optional<doorbell::handover> doorbell::answer() {
  for (;;) {
    greeting hello{};
    iovec part{&hello, sizeof hello};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_LEN(sizeof(int))> extra{};
    msghdr message{.msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = extra.data(),
                   .msg_controllen = extra.size()};
    const ssize_t size = recvmsg(get(), &message, MSG_CMSG_CLOEXEC);
    if (size < 0) return std::nullopt;

    std::optional<ucred> sender;
    descriptor file;  // there is room for only one, and the kernel closes any others
    for (cmsghdr* each = CMSG_FIRSTHDR(&message); each != nullptr;
         each = CMSG_NXTHDR(&message, each)) {
      if (each->cmsg_type == SCM_CREDENTIALS) {
        std::memcpy(&sender.emplace(), CMSG_DATA(each), sizeof(ucred));
      } else if (each->cmsg_type == SCM_RIGHTS) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(each), sizeof number);
        file = descriptor(number);
      }
    }
    const bool is_of_this_job = size == sizeof hello && sender && sender->uid == getuid() &&
                                hello.key == ranks_.key && hello.rank >= 0 &&
                                hello.rank < ranks_.size;
    if (is_of_this_job && hello.is_handover != 0) {
      return handover{hello.rank, sender->pid, std::move(file), hello.label};
    }
  }
}

}  // namespace parley::detail
