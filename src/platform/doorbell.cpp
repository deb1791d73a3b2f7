#include "platform/doorbell.hpp"

#include <array>
#include <cstring>

#include "base/local_socket.hpp"
#include "platform/mac.hpp"

namespace parley::detail {
namespace {

struct calling_card {
  std::int64_t rank;
  std::int64_t label;
  std::uint64_t mac;
};

/// A card, with room for one descriptor. The kernel closes any others.
struct socket_message {
  socket_message() = default;
  socket_message(const socket_message&) = delete;
  socket_message& operator=(const socket_message&) = delete;

  calling_card card{};
  iovec part{&card, sizeof card};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> extra{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = extra.data(),
                 .msg_controllen = extra.size()};
};

bool is_worth_retrying(int error) {
  return error == EAGAIN || error == EINTR || error == ENOBUFS || error == ETOOMANYREFS;
}

finding no_descriptor_left() {
  return {.code = "shm.no_descriptor",
          .reason = "this rank has no descriptor left for a neighbour's shared memory",
          .remedy = "raise the limit on open files (ulimit -n)"};
}

}  // namespace

doorbell::doorbell(const job& ranks, reporter log, std::string name)
    : ranks_(ranks),
      log_(std::move(log)),
      name_(name.empty() ? fmt::format("parley-{:x}", random_word()) : std::move(name)),
      bell_(bind_datagrams(name_)),
      door_(listen_locally(name_)) {}

void doorbell::ring(int peer, descriptor file, std::uint64_t label) {
  const bool gives = file || label != 0;
  call due{peer, std::move(file), label, gives,
           gives ? signal_kind::accept_handover : signal_kind::wake};
  if (!try_send(due)) owed_.push_back(std::move(due));
}

void doorbell::pay_what_is_owed() {
  for (call& due : std::exchange(owed_, {})) {
    if (!try_send(due)) owed_.push_back(std::move(due));
  }
}

int doorbell::hand_over(const call& due) const {
  const local_call visit = dial_locally(addresses_(due.peer));
  if (!visit.socket) return visit.error;
  const auto label = static_cast<std::int64_t>(due.label);
  socket_message out;
  out.card = {ranks_.rank, label,
              compute_mac(ranks_, mac_purpose::handover, {ranks_.rank, due.peer, label})};
  cmsghdr* const rights = CMSG_FIRSTHDR(&out.message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int number = due.file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  if (!due.file) out.message.msg_controllen = 0;
  return ::sendmsg(visit.socket.get(), &out.message, MSG_NOSIGNAL) >= 0 ? 0 : errno;
}

int doorbell::kind(const call& due) const {
  const local_name name(addresses_(due.peer));
  return ::sendto(get(), &due.kind, 1, MSG_NOSIGNAL, name.data(), name.size()) >= 0 ? 0 : errno;
}

// Returns false if it is worth trying again.
bool doorbell::try_send(call& due) {
  int error = due.must_hand_over ? hand_over(due) : 0;
  due.must_hand_over = error != 0;
  if (error == 0) {
    due.file.close();
    error = kind(due);
  } else if (error == EAGAIN) {
    kind(due);  // strangers may crowd its door, and it looks only when it is called
  }
  if (is_worth_retrying(error)) return false;
  if (error == 0 || expects_end_) return true;
  if (error == EMFILE || error == ENFILE) {
    log_.lost(ranks_.rank, no_descriptor_left());
  } else {
    log_.lost(due.peer,
              {.code = "shm.unreachable",
               .reason = "its socket cannot be reached: " + std::generic_category().message(error),
               .remedy = error == EACCES ? "run all ranks of a host as one user" : ""});
  }
  return true;
}

std::optional<doorbell::handover> doorbell::answer() {
  for (signal_kind heard{}; ::recv(get(), &heard, 1, 0) >= 0;) {
    has_visitors_to_hear_ |= heard == signal_kind::accept_handover;
  }
  // One visitor is let in at a time, so that a crowd needs no more descriptors than one.
  for (std::size_t index = 0; has_visitors_to_hear_; ++index) {
    if (index == visitors_.size()) open_door();
    if (index == visitors_.size()) break;
    std::optional<handover> given = take_from(visitors_[index]);
    if (!visitors_[index])
      visitors_.erase(visitors_.begin() + static_cast<std::ptrdiff_t>(index--));
    if (given) return given;
  }
  has_visitors_to_hear_ = false;
  return std::nullopt;
}

void doorbell::open_door() {
  for (;;) {
    descriptor visitor(::accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!visitor && (errno == EMFILE || errno == ENFILE)) {
      log_.lost(ranks_.rank, no_descriptor_left());
    }
    if (!visitor) return;
    if (trusted_peer(visitor)) return visitors_.push_back(std::move(visitor));
  }
}

// Closes `visitor`, unless it has yet to speak.
std::optional<doorbell::handover> doorbell::take_from(descriptor& visitor) const {
  socket_message in;
  const ssize_t size = ::recvmsg(visitor.get(), &in.message, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  const pid_t process = trusted_peer(visitor).value_or(0);
  visitor.close();
  if (size < 0) return std::nullopt;

  int number = -1;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&in.message)) {
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  }
  descriptor file(number);
  const auto [rank, label, mac] = in.card;
  if (size != sizeof in.card || rank < 0 || rank >= ranks_.size ||
      mac != compute_mac(ranks_, mac_purpose::handover, {rank, ranks_.rank, label})) {
    return std::nullopt;
  }
  return handover{static_cast<int>(rank), process, std::move(file),
                  static_cast<std::uint64_t>(label)};
}

}  // namespace parley::detail
