#pragma once

#include <map>
#include <unordered_map>

#include "platform/registration_cache.hpp"
#include "transport/libfabric/module/endpoint.hpp"
#include "transport/libfabric/module/retry_timer.hpp"

namespace parley::detail::libfabric {

/// Precedes each packet's payload.
struct packet_head {
  std::uint64_t header;
  std::uint32_t source;    ///< Its rank, masked with `surroundings::mask`.
  std::uint32_t sequence;  ///< Providers match in order, but need not complete in order.
};

/// Asks a peer for a sign of life, or gives one. `ofi_rxm` completes a send that has not arrived.
struct ping {
  std::uint32_t source;  ///< As in `packet_head`.
  std::uint32_t is_answer;
};

class connection;

/// What the transport lends to its connections.
struct surroundings {
  const job& ranks;
  reporter log;
  tuning tuned;
  endpoint port;
  retry_timer retry;
  std::uint32_t mask;  ///< The job's own, so that another job's packet names no rank.

  /// No call takes back one peer's reads and writes. So where the job outlives a loss, nothing but
  /// the endpoint's own buffers is given to the provider.
  bool uses_rma = !ranks.keeps_going && !ranks.is_joint();

  std::function<void()> on_doubt = {};  ///< See `connection::is_in_doubt`.

  /// It is used only with the lane held, as the domain must be.
  registration_cache cache{port.pins_memory() ? tuned.cache_limit : 0, [this](bytes_view pages) {
                             return std::shared_ptr<fid_mr>{
                                 port.register_memory(pages, FI_READ | FI_WRITE | FI_REMOTE_READ)};
                           }};

  std::vector<connection*> stalled = {};  ///< They have pieces that the provider has refused.
  bool winding_down = false;
};

/// The way to one peer. Once it has failed or is closed, it does nothing.
class connection final : public link {
 public:
  connection(surroundings& shared, int peer, fi_addr_t address);

  bool try_send(std::uint64_t header, bytes_view payload, bool more) override;
  bool try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                std::size_t size, bool more) override;
  std::optional<remote_memory> expose(bytes_view memory) override;
  void withdraw(remote_memory exposed) noexcept override;
  direct_access::outcome access(const direct_access& wanted, copy_observer& observer) override;
  void close() noexcept override;

  void on_received(const packet_head& head, bytes_view payload, packet_sink& sink);

  /// For a send or a piece, also one that has failed.
  void on_done(work& ended);
  void fail(const finding& cause);

  /// For one that was taken off the list of stalled ones. Returns how many pieces it has posted.
  int resume();

  /// Whether it has sent something that no answered ping has followed, or lacks a packet that
  /// others have overtaken. A provider over TCP tells of a silent network only after a quarter of
  /// an hour.
  [[nodiscard]] bool is_in_doubt() const noexcept {
    return !closed_ && (is_unconfirmed_ || awaits_answer_ || !early_.empty());
  }

  /// Call it now and then while that is so.
  void ask();
  void on_ping(ping heard);

  /// Changes whenever anything gets through.
  [[nodiscard]] std::uint32_t signs_of_life() const noexcept { return next_in_ + completions_; }

  [[nodiscard]] bool is_idle() const noexcept {
    return closed_ || (sending_ == 0 && copies_.empty());
  }
  [[nodiscard]] int peer() const noexcept { return peer_; }

 private:
  struct copy {
    direct_access wanted;
    std::shared_ptr<void> local;
    copy_observer* observer;
    std::size_t posted = 0;
    int pieces = 0;  ///< Under way.
  };

  [[nodiscard]] packet_head head_for(std::uint64_t header) const noexcept;
  bool was_taken(ssize_t result, std::string_view action);
  registration_cache::registration register_for(bytes_view memory, std::uint64_t access);
  void send_ping(bool is_answer);
  int post_pieces();
  bool post_piece(copy& next, std::uint64_t number);

  surroundings& shared_;
  int peer_;
  fi_addr_t address_;
  std::size_t inject_limit_;
  bool is_unconfirmed_ = false;
  bool awaits_answer_ = false;
  std::uint32_t completions_ = 0;
  bool closed_ = false;
  bool is_stalled_ = false;
  int sending_ = 0;  // buffers

  std::uint32_t next_out_ = 0;
  std::uint32_t next_in_ = 0;
  std::map<std::uint32_t, std::pair<std::uint64_t, std::string>> early_;

  std::deque<copy> copies_;  // their observers are told in this order
  std::uint64_t first_copy_ = 0;
  std::size_t copies_posted_ = 0;
  std::deque<work> pieces_;
  std::vector<work*> free_pieces_;
  std::unordered_multimap<std::uint64_t, std::shared_ptr<void>> exposed_;  // by key
};

}  // namespace parley::detail::libfabric
