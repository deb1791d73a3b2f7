#include "bootstrap/pmi/wire.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/environment.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::detail::pmi {
namespace {

constexpr std::string_view digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr unsigned digit_bits = 6;
constexpr unsigned byte_bits = 8;

}  // namespace

std::string_view message::operator[](std::string_view key) const {
  for (std::string_view rest = line_; !rest.empty();) {
    const std::string_view field = rest.substr(0, rest.find(' '));
    if (field.starts_with(key) && field.substr(key.size()).starts_with('=')) {
      return field.substr(key.size() + 1);
    }
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  }
  return {};
}

std::optional<int> message::number(std::string_view key) const {
  return whole_number((*this)[key]);
}

std::string message::bytes(std::string_view key) const {
  auto spelt = from_text((*this)[key]);
  if (!spelt) throw bad_reply(line_);
  return *std::move(spelt);
}

failure bad_reply(std::string_view reply) {
  return failure({.code = "pmi.bad_reply",
                  .reason = fmt::format("the launcher answered '{}'", reply.substr(0, 200)),
                  .remedy = "Use a launcher that serves PMI-1, such as `srun --mpi=pmi2`."});
}

inbox::arrival inbox::receive(int socket) {
  if (searched_ > longest_line) return arrival::end;
  std::array<char, 16384> chunk;
  const auto size =
      uninterrupted([&] { return ::recv(socket, chunk.data(), chunk.size(), MSG_DONTWAIT); });
  if (size <= 0) return size < 0 && errno == EAGAIN ? arrival::nothing : arrival::end;
  return add({chunk.data(), static_cast<std::size_t>(size)});
}

inbox::arrival inbox::add(std::string_view bytes) {
  if (bytes.empty() || searched_ > longest_line) return arrival::end;
  unread_ += bytes;
  return arrival::bytes;
}

std::optional<message> inbox::next() {
  const auto end = unread_.find('\n', searched_);
  searched_ = end == std::string::npos ? unread_.size() : 0;
  if (end == std::string::npos) return std::nullopt;
  message first(unread_.substr(0, end));
  unread_.erase(0, end + 1);
  return first;
}

bool send_line(int socket, std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const auto sent =
        uninterrupted([&] { return ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL); });
    if (sent < 0) return false;
    rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::string to_text(std::string_view bytes) {
  std::string text;
  unsigned held = 0;
  unsigned bits = 0;
  for (const char byte : bytes) {
    held = held << byte_bits | static_cast<unsigned char>(byte);
    for (bits += byte_bits; bits >= digit_bits; bits -= digit_bits) {
      text += digits[(held >> (bits - digit_bits)) % digits.size()];
    }
  }
  if (bits != 0) text += digits[(held << (digit_bits - bits)) % digits.size()];
  return text;
}

std::optional<std::string> from_text(std::string_view text) {
  std::string bytes;
  unsigned held = 0;
  unsigned bits = 0;
  for (const char digit : text) {
    const auto value = digits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    held = held << digit_bits | static_cast<unsigned>(value);
    bits += digit_bits;
    if (bits < byte_bits) continue;
    bits -= byte_bits;
    bytes += static_cast<char>(held >> bits);
  }
  return bytes;
}

}  // namespace parley::detail::pmi
