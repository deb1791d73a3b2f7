#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "parley/component/bytes.hpp"
#include "parley/component/component.hpp"
#include "parley/layout.hpp"
#include "parley/verdict.hpp"

// A transport moves packets between pairs of ranks, reliably and in order. Every call here, in
// either direction, is made with the lane held and must not block. A transport calls back only from
// its `poll` or a descriptor handler, and must bear any call on its links from inside a callback.
// A broken connection goes to `reporter::lost`; its link then simply has no room.
namespace parley::detail {

/// A packet that still lies in its transport's queue.
struct arrived_packet {
  [[nodiscard]] bytes_view payload() const noexcept { return {start, size}; }

  std::uint64_t header;
  const std::byte* start;
  std::size_t size;
};

/// What a sink has seen of one peer in one poll.
struct offer_state {
  bool has_awaited = false;  ///< It has taken a packet for which the program may be waiting.
  bool wants_more = true;    ///< Otherwise further packets had better stay until the next poll.
};

/// Receives what arrives. Nothing from the wire is trusted: the sink checks it.
class packet_sink {
 public:
  /// `payload` lives only during the call.
  virtual void on_packet(int source, std::uint64_t header, bytes_view payload) = 0;

  /// In place of `on_packet`, for a transport in whose queue packets can stay at no cost. Returns
  /// how many it has taken; offer the others again in the next poll. With a new `state` it takes at
  /// least one.
  virtual std::size_t offer_packets(int source, std::span<const arrived_packet> packets,
                                    offer_state& /*state*/) {
    for (const arrived_packet& each : packets) on_packet(source, each.header, each.payload());
    return packets.size();
  }

  /// Where the next bytes of the stream from `source` belong. Empty if none are expected.
  virtual writable_bytes stream_target(int /*source*/) { return {}; }

  /// That many bytes were put at the start of `stream_target`.
  virtual void on_streamed(int /*source*/, std::size_t /*bytes*/) {}

 protected:
  ~packet_sink() = default;
};

/// Memory that a peer may copy from. `address` may be advanced within the exposed range.
struct remote_memory {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

/// Is told when a direct copy has ended. After a failure the caller moves the data another way.
class copy_observer {
 public:
  virtual void on_copied(bool succeeded) = 0;

 protected:
  ~copy_observer() = default;
};

/// Keeps memory open to the `link::access` of every peer, for as long as it lives.
struct open_memory {
  virtual ~open_memory() = default;

  remote_memory where;
  bool has_atomics = false;  ///< The device's. They are not atomic against a CPU's.
};

/// Something done to a peer's `open_memory` without its help.
struct direct_access {
  enum class kind : std::uint8_t { read, write, fetch_add, compare_swap };
  enum class outcome : std::uint8_t { refused, done, started };

  [[nodiscard]] bool is_atomic() const noexcept { return what > kind::write; }

  kind what;
  remote_memory remote;
  std::size_t size;                   ///< Not zero. An atomic has 8 aligned bytes.
  const std::byte* source = nullptr;  ///< Of a write.
  std::byte* result = nullptr;        ///< Null only for a write, or an atomic's unwanted old value.
  std::uint64_t operand = 0;          ///< What an atomic adds or stores.
  std::uint64_t expected = 0;
};

/// Writes a packet's payload.
class packet_filler {
 public:
  virtual void fill(std::byte* payload) noexcept = 0;

 protected:
  ~packet_filler() = default;
};

struct link_traits {
  /// The largest payload of a packet. At least 256.
  std::size_t packet_limit;
  /// Sending costs a system call, so packets should be gathered with `more`.
  bool gathers = false;
  /// `try_stream` works. Otherwise bulk data that cannot be copied directly travels as packets.
  bool streams = false;
  /// A packet costs little more than a copy on each side, so that these overlap if a message is cut
  /// into several.
  bool pipelines = false;
};

/// The way to one peer.
class link {
 public:
  explicit link(link_traits given) : traits(given) {}
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  virtual ~link() = default;

  /// Copies a packet out, or returns false if there is no room or no connection yet. After a
  /// refusal the transport wakes the lane, and counts it as work, when it is worth trying again.
  /// With `more` it may hold the packet back until `flush`.
  virtual bool try_send(std::uint64_t header, bytes_view payload, bool more) = 0;
  virtual void flush() {}

  /// The same for `size` bytes of `data` from `position` on. A link that packs them straight into
  /// its packet saves the copy that this makes.
  virtual bool try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                        std::size_t size, bool more);

  /// Only a link that `pipelines` has this. `source` is called only if there is room.
  virtual bool try_fill(std::uint64_t /*header*/, std::size_t /*size*/, packet_filler& /*source*/) {
    return false;
  }

  /// Takes bytes for the peer's `stream_target` straight from `data`, and returns how many; zero
  /// is a refusal. The next call continues with the rest. Packets may be sent in between.
  virtual std::size_t try_stream(bytes_view /*data*/) { return 0; }

  /// Lets the peer read `memory` until `withdraw`. Empty if this link cannot.
  virtual std::optional<remote_memory> expose(bytes_view /*memory*/) { return std::nullopt; }
  virtual void withdraw(remote_memory /*exposed*/) noexcept {}

  /// Starts a direct copy of any size but zero, or returns false if this link cannot. Copies end
  /// in the order in which they started.
  virtual bool read(writable_bytes to, remote_memory from, copy_observer& observer) {
    const direct_access wanted{
        .what = direct_access::kind::read, .remote = from, .size = to.size(), .result = to.data()};
    return access(wanted, observer) == direct_access::outcome::started;
  }

  /// Whether `read` takes so much of this CPU that packets may be faster.
  [[nodiscard]] virtual bool is_costly_to_read(remote_memory /*from*/) const { return false; }

  /// Only an access that has `started` calls the observer, once it has taken effect at the peer.
  /// Atomics take effect in order. After a refusal the caller moves the data another way.
  virtual direct_access::outcome access(const direct_access& /*wanted*/,
                                        copy_observer& /*observer*/) {
    return direct_access::outcome::refused;
  }

  /// Afterwards the link touches no buffer, calls no observer and exposes nothing.
  virtual void close() noexcept {}

  const link_traits traits;
};

class transport : public instance {
 public:
  static constexpr std::string_view framework = "transport";
  using interface_type = transport;

  /// The link to `peer`, which the transport owns. Asked for once, at first use; the peer may be
  /// connecting at the same moment, or have sent packets already. May throw `failure`.
  virtual link& connect(int peer) = 0;

  /// The device that traffic to `peer` takes or would take. Leaves `component` empty.
  [[nodiscard]] virtual path path_to(int peer) const = 0;

  /// Null if it cannot. Unlike the rest, this call and the result's end need no lane.
  virtual std::unique_ptr<open_memory> open_up(writable_bytes /*memory*/, bool /*wants_atomics*/) {
    return nullptr;
  }

  /// The sink is set before the lane is first polled, and may change.
  virtual void deliver_to(packet_sink& sink) noexcept { sink_ = &sink; }

 protected:
  [[nodiscard]] packet_sink& sink() const noexcept { return *sink_; }

 private:
  packet_sink* sink_ = nullptr;
};

}  // namespace parley::detail
