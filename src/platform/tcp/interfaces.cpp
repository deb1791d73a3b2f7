#include "platform/tcp/interfaces.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>

#include <algorithm>
#include <asio/ip/network_v4.hpp>
#include <asio/ip/network_v6.hpp>
#include <asio/ip/udp.hpp>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>
#include <tuple>

#include "parley/component/descriptor.hpp"

namespace parley::detail::tcp {
namespace {

using asio::ip::address;
using udp_endpoint = asio::ip::udp::endpoint;

address address_in(const sockaddr& given, int family) {
  udp_endpoint point;
  std::memcpy(point.data(), &given, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  point.data()->sa_family = static_cast<sa_family_t>(family);
  return point.address();
}

std::vector<unsigned char> bytes_of(const address& given) {
  const auto copy = [](const auto& bytes) { return std::vector(bytes.begin(), bytes.end()); };
  return given.is_v4() ? copy(given.to_v4().to_bytes()) : copy(given.to_v6().to_bytes());
}

unsigned bits_set_in(const address& mask) {
  unsigned bits = 0;
  for (const unsigned char byte : bytes_of(mask))
    bits += static_cast<unsigned>(std::popcount(byte));
  return bits;
}

bool share_prefix(const address& one, const address& other, unsigned length) {
  const auto left = bytes_of(one);
  const auto right = bytes_of(other);
  if (left.size() != right.size() || length > left.size() * 8) return false;
  for (unsigned bit = 0; bit < length; ++bit) {
    if (((left[bit / 8] ^ right[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

/// Zero if the driver does not say.
int sysfs_number(std::string_view interface, std::string_view attribute) {
  int number = 0;
  std::ifstream(fmt::format("/sys/class/net/{}/{}", interface, attribute)) >> number;
  return std::max(number, 0);
}

device describe_interface(const ifaddrs& entry) {
  // An address may have a label of its own, such as `eth0:1`.
  const std::string_view label = entry.ifa_name;
  const std::string name(label.substr(0, label.find(':')));
  if ((entry.ifa_flags & IFF_LOOPBACK) != 0) return {name, "loopback"};
  const bool infiniband = sysfs_number(name, "type") == ARPHRD_INFINIBAND;
  return {name, infiniband ? "InfiniBand" : "Ethernet", sysfs_number(name, "speed") / 1000.0};
}

bool matches(const std::string& word, const local_address& own) {
  const std::size_t slash = word.find('/');
  if (slash == std::string::npos) {
    return word == own.interface.name || word == own.address.to_string();
  }
  asio::error_code problem;
  const address subnet = asio::ip::make_address(word.substr(0, slash), problem);
  unsigned length = 0;
  const char* const end = word.data() + word.size();
  const auto [rest, failed] = std::from_chars(word.data() + slash + 1, end, length);
  if (problem || failed != std::errc{} || rest != end || length > bytes_of(subnet).size() * 8) {
    throw failure({"tcp.bad_subnet",
                   fmt::format("'{}' in transport.tcp.interfaces is no subnet", word),
                   "Write one as 10.1.0.0/16 or fd00::/64."});
  }
  return share_prefix(subnet, own.address, length);
}

}  // namespace

std::vector<local_address> list_addresses() {
  ifaddrs* first = nullptr;
  checked(::getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);

  constexpr unsigned working = IFF_UP | IFF_RUNNING;
  std::vector<local_address> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & working) != working)
      continue;
    const address own = address_in(*entry->ifa_addr, family);
    if (own.is_v6() && own.to_v6().is_link_local()) continue;
    found.push_back(
        {describe_interface(*entry), own, bits_set_in(address_in(*entry->ifa_netmask, family))});
  }
  return found;
}

std::vector<local_address> allowed_addresses(std::vector<local_address> all,
                                             const name_list& wanted) {
  const auto place = [&](const local_address& own) {
    return std::find_if(wanted.names.begin(), wanted.names.end(),
                        [&](const std::string& word) { return matches(word, own); });
  };
  if (!wanted.names.empty()) {
    std::erase_if(all, [&](const local_address& own) {
      return (place(own) != wanted.names.end()) == wanted.excludes;
    });
  }
  const auto order = [&](const local_address& own) {
    return std::tuple(place(own), -own.interface.gigabits_per_second, own.address.is_v6());
  };
  std::stable_sort(all.begin(), all.end(),
                   [&](const auto& left, const auto& right) { return order(left) < order(right); });
  return all;
}

std::string subnet_of(const local_address& own) {
  const auto length = static_cast<unsigned short>(own.prefix_length);
  return own.address.is_v4()
             ? asio::ip::network_v4(own.address.to_v4(), length).canonical().to_string()
             : asio::ip::network_v6(own.address.to_v6(), length).canonical().to_string();
}

bool is_neighbour(const address& remote, const std::vector<local_address>& own) {
  return std::ranges::count(own, remote, &local_address::address) == 0 &&
         std::ranges::any_of(own, [&](const local_address& each) {
           return share_prefix(each.address, remote, each.prefix_length);
         });
}

std::vector<listening_point> points_to_try(std::vector<listening_point> published, bool same_host,
                                           const std::vector<local_address>& own) {
  std::erase_if(published, [&](const listening_point& point) {
    return point.address.is_loopback() != same_host;
  });
  // A bridge for containers has the same address on every host, so this host's own come last. They
  // do lead to a peer in another container that shares the machine's network.
  const auto remoteness = [&](const listening_point& point) {
    if (is_neighbour(point.address, own)) return 0;
    return std::ranges::count(own, point.address, &local_address::address) == 0 ? 1 : 2;
  };
  std::stable_sort(published.begin(), published.end(), [&](const auto& left, const auto& right) {
    return remoteness(left) < remoteness(right);
  });
  return published;
}

device interface_towards(const address& remote, const std::vector<local_address>& own) {
  // Connecting a datagram socket sends nothing, but chooses the route and so the local address.
  const udp_endpoint target(remote, 9);
  const descriptor probe(::socket(target.protocol().family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  udp_endpoint source;
  auto size = static_cast<socklen_t>(source.capacity());
  if (::connect(probe.get(), target.data(), static_cast<socklen_t>(target.size())) != 0 ||
      ::getsockname(probe.get(), source.data(), &size) != 0) {
    return {};
  }
  const auto found = std::find_if(own.begin(), own.end(), [&](const local_address& each) {
    return each.address == source.address();
  });
  return found == own.end() ? device{} : found->interface;
}

std::string publish(const std::vector<listening_point>& points) {
  std::string text;
  for (const auto& point : points)
    text += fmt::format("{} {} ", point.address.to_string(), point.port);
  return text;
}

std::vector<listening_point> read_published(const std::string& text) {
  std::istringstream words(text);
  std::vector<listening_point> points;
  std::string host;
  std::uint16_t port = 0;
  while (words >> host >> port) {
    asio::error_code problem;
    const address parsed = asio::ip::make_address(host, problem);
    if (!problem) points.push_back({parsed, port});
  }
  return points;
}

}  // namespace parley::detail::tcp
