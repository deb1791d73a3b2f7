#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "transport/rail_pace.hpp"
#include "transport/reorder_buffer.hpp"
#include "transport/striped_copies.hpp"

namespace parley::detail {

/// One link to a peer, made of a link on each of several rails.
///
/// It numbers its packets and the chunks of its stream, and keeps a copy of each until the peer has
/// acknowledged it. When a rail fails, the copies of what that had go over the others. The numbers
/// are not sent while they follow each other on a rail, so a small packet has no further header.
class bond {
 public:
  /// What the bonds of a transport share.
  class owner {
   public:
    owner(int rank, reporter given) : own_rank(rank), log(std::move(given)) {}

    /// Has each poll call `attend`, until `leaves_list`.
    virtual void attend_to(bond& waiting) = 0;

    int own_rank;
    reporter log;
    packet_sink* user = nullptr;
    chunk_pool chunks;
    bool is_winding_down = false;

   protected:
    ~owner() = default;
  };

  /// Each rank has its own number for a rail. Below, `rail` is this rank's.
  struct rail_end {
    transport* carrier;
    std::size_t number;
  };

  /// Both ranks give the rails in the same order.
  bond(owner& shared, int peer, const std::vector<rail_end>& ends);

  /// Connects the rails, once. Throws `failure` if none has a link.
  link& open();
  void close() noexcept;

  // What the rails say.

  void on_packet(std::size_t rail, std::uint64_t header, bytes_view payload);
  writable_bytes stream_target(std::size_t rail);
  void on_streamed(std::size_t rail, std::size_t bytes);
  void on_broken(std::size_t rail, const finding& cause);
  void on_unanswered(std::size_t rail, const finding& cause);

  /// Sends what is owed, and returns how many things that was.
  int attend();
  bool leaves_list() noexcept;

  [[nodiscard]] bool is_idle() const noexcept { return !has_stranded_ && !copies_.has_waiting(); }

  /// Whether it has failed, or has yet to connect while another carries the traffic.
  [[nodiscard]] bool does_without(std::size_t rail) const;

 private:
  /// The payload of the bond's own packets.
  struct status {
    std::uint64_t next;      ///< The number of the unit that follows on this rail.
    std::uint64_t expected;  ///< Acknowledges all units before this one.
    std::uint32_t size;      ///< Of that unit, if it follows at once; otherwise zero.
    std::uint16_t is_chunk;
    std::uint16_t dropped;  ///< A bit for each rail that its sender has closed.
  };

  struct member : rail_end {
    std::uint32_t bit;
    link* way = nullptr;
    std::string device = {};
    bool is_connected = false;
    bool owes_status = true;  ///< The first one shows when it is connected.
    std::uint64_t next_out = 0;
    std::uint64_t next_in = 0;
    reorder_buffer::chunk_position arriving = {};
    rail_pace pace = {};
  };

  struct unit {
    [[nodiscard]] bytes_view bytes() const noexcept {
      return chunk ? bytes_view{chunk.get(), size} : std::as_bytes(std::span{payload});
    }

    std::uint64_t header;
    std::size_t size;
    const member* sent_on;
    std::string payload = {};
    chunk_pool::block chunk = {};
  };

  /// A link's traits are fixed as it is made, and a bond may come before its rails' links.
  class front final : public link {
   public:
    front(bond& whole, link_traits given) : link(given), bond_(whole) {}

    bool try_send(std::uint64_t header, bytes_view payload, bool more) override;
    std::size_t try_stream(bytes_view data) override;
    void flush() override;
    std::optional<remote_memory> expose(bytes_view memory) override;
    void withdraw(remote_memory exposed) noexcept override;
    direct_access::outcome access(const direct_access& wanted, copy_observer& observer) override;
    void close() noexcept override { bond_.close(); }

   private:
    bond& bond_;
  };

  member& member_on(std::size_t rail);
  [[nodiscard]] bool is_alive(const member& each) const noexcept {
    return (dropped_ & each.bit) == 0;
  }
  [[nodiscard]] bool works(const member& each) const noexcept {
    return each.is_connected && is_alive(each);
  }
  [[nodiscard]] bool has_working_rail() const noexcept;
  [[nodiscard]] bool has_room() const noexcept;
  [[nodiscard]] std::uint64_t next_number() const noexcept { return first_kept_ + kept_.size(); }

  void connect_rails();
  const member* send_unit(std::uint64_t number, std::uint64_t header, bytes_view bytes,
                          bool is_chunk, bool more);
  bool send_status(member& on, std::uint64_t next, std::size_t size, bool is_chunk);
  void keep(unit sent);
  int resend_stranded();

  void on_status(member& from, bytes_view payload);
  void note_arrival(member& from, std::size_t bytes);
  void after_delivery(bool was_right);
  [[nodiscard]] bool owes_acknowledgement() const noexcept;
  void drop(member& failed, const finding& cause);
  void need_attention();

  owner& shared_;
  int peer_;
  std::vector<member> members_;  // by this rank's numbers
  std::optional<front> front_;
  bool has_connected_ = false;
  bool is_closed_ = false;
  bool is_listed_ = false;
  std::uint32_t dropped_ = 0;
  std::uint32_t dropped_by_peer_ = 0;
  finding last_cause_;

  std::deque<unit> kept_;
  std::uint64_t first_kept_ = 0;
  std::size_t kept_bytes_ = 0;
  bool has_stranded_ = false;  // some of them were last sent on a rail that has failed
  bool holds_back_ = false;    // some rail may have packets that wait for a flush
  std::size_t turn_ = 0;

  reorder_buffer arrivals_;
  std::uint64_t acknowledged_bytes_ = 0;
  striped_copies copies_;
};

}  // namespace parley::detail
