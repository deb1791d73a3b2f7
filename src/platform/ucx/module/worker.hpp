#pragma once

#include <ucp/api/ucp.h>

#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/intrusive_list.hpp"
#include "parley/component/bytes.hpp"
#include "platform/ucx/entry.hpp"
#include "platform/ucx/module/context.hpp"
#include "platform/ucx/module/endpoints.hpp"
#include "platform/ucx/module/pinned_share.hpp"
#include "platform/ucx/module/strided_type.hpp"
#include "platform/ucx/module/wire.hpp"
#include "reactor/lane.hpp"
#include "reactor/poll_backoff.hpp"

namespace parley::detail::ucx {

class worker;

/// A payload that is still with its sender, who waits until it is given to `worker::fetch` or
/// `worker::drop`, once.
enum class remote_payload : std::uintptr_t { none };

/// A send or a fetch that UCX may be working on. A derived class keeps the memory alive.
class transfer : public pooled {
 public:
  transfer() = default;
  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;
  virtual ~transfer() = default;

  /// UCX is done with the memory. This may run inside the call that starts the transfer.
  virtual void on_end(errc /*failure*/) noexcept {}

  /// The message whose transfer this is, if it has matched or need not.
  [[nodiscard]] virtual const operation* message() const noexcept { return nullptr; }

 private:
  friend class worker;

  header head_;          // UCX does not copy it
  buffer_view strided_;  // likewise
  int peer_ = 0;
  worker* worker_ = nullptr;
  intrusive_list<transfer>::links in_flight_;
};

/// Whether a payload travels with its header, or waits to be fetched.
enum class protocol : std::uint32_t {
  either = 0,
  eager = UCP_AM_SEND_FLAG_EAGER,
  rendezvous = UCP_AM_SEND_FLAG_RNDV,
};

/// A UCP worker that carries packets between ranks, in order, as one event source of a lane. Every
/// call but construction and destruction comes with the lane held.
class worker final : private event_source, private descriptor_handler {
 public:
  /// Is called only while the lane polls, and never from inside itself.
  class sink {
   public:
    /// `payload` lives only during the call.
    virtual void on_packet(const header& head, bytes_view payload) = 0;
    virtual void on_remote(const header& head, std::size_t size, remote_payload payload) = 0;

   protected:
    ~sink() = default;
  };

  /// No transport of UCX sends more than this without a request, so trying would be a waste.
  static constexpr std::size_t largest_immediate = std::size_t{2} << 10U;

  /// Throws `failure`.
  worker(const activation& given, const surroundings& here, duration connect_timeout, sink& user);
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;
  ~worker();

  /// The one that carries a lane's messages, if UCX does. It outlives the lane's windows. This
  /// needs no lane.
  static worker* of_messages_on(const lane& home);
  void carry_messages();

  /// Until it is null again, `windows` gets each `packet::window_request`.
  void share_with(sink* windows) noexcept { windows_ = windows != nullptr ? windows : &sink_; }

  [[nodiscard]] std::string address() const;
  void start(address_book addresses);
  void wind_down();
  [[nodiscard]] bool is_idle() const noexcept;

  /// Ends UCX's work, and then each remaining transfer with `errc::closed`.
  void stop();

  /// The peer's transfers end with `loss_of(peer)`, and its packets are dropped.
  void lose(int peer);
  [[nodiscard]] bool is_lost(int peer) const { return endpoints_.is_lost(peer); }

  /// Each `transfer::message`, with its peer.
  [[nodiscard]] std::vector<std::pair<int, const operation*>> messages_in_flight() const;

  /// Sends at once, if UCX can do that without a request.
  bool try_send(int peer, header head, bytes_view payload) noexcept {
    static constexpr ucp_request_param_t at_once{.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    std::uint32_t& next = sequences_[static_cast<std::size_t>(peer)].out;
    head.source = rank_;
    head.sequence = next;
    ucp_ep_h endpoint = endpoints_.to(peer);
    if (endpoint == nullptr) return false;
    // UCX copies each piece with a call of its own, so a short payload joins its header here.
    std::array<std::byte, sizeof head + small_copy_limit> whole;
    bytes_view apart = encode(head);
    if (payload.size() <= small_copy_limit) {
      std::memcpy(whole.data(), &head, sizeof head);
      copy_few_bytes(whole.data() + sizeof head, payload);
      payload = {whole.data(), sizeof head + payload.size()};
      apart = {};
    }
    if (ucp_am_send_nbx(endpoint, handler_id, apart.data(), apart.size(), payload.data(),
                        payload.size(), &at_once) != nullptr) {
      return false;
    }
    ++next;
    return true;
  }

  void send(int peer, header head, const const_buffer_view& payload, protocol way,
            std::unique_ptr<transfer> task);

  /// Sends eagerly, and keeps a copy of `payload` if UCX cannot take it at once.
  void send_copy(int peer, header head, bytes_view payload = {});
  [[nodiscard]] int copies_in_flight() const noexcept { return copies_in_flight_; }

  /// Starts any other operation of UCP's: `call` completes the parameters, and returns the outcome.
  template <class Call>
  void perform(int peer, std::unique_ptr<transfer> task, Call call) {
    ucp_request_param_t how = begin(peer, std::move(task));
    how.cb.send = on_request_done;
    settle(how.user_data, call(how));
  }

  /// Null if the peer is lost.
  ucp_ep_h connect(int peer);
  [[nodiscard]] ucp_context_h ucp() const noexcept { return context_->get(); }

  /// `room` must be as large as the payload.
  void fetch(int peer, remote_payload payload, const buffer_view& room,
             std::unique_ptr<transfer> task);
  void drop(remote_payload payload) noexcept;

  /// The sequence number that the next packet to `peer` gets.
  [[nodiscard]] std::uint32_t next_sequence(int peer) const noexcept {
    return sequences_[static_cast<std::size_t>(peer)].out;
  }

  /// All that this rank's workers use to reach `peer`. It connects, if need be.
  path path_to(int peer);
  [[nodiscard]] bool takes_cuda_memory() const noexcept;

 private:
  static constexpr unsigned handler_id = 0;

  struct sequence_numbers {
    std::uint32_t out = 0;
    std::uint32_t in = 0;
  };

  // A packet that is passed on after UCX's callback has returned.
  struct deferred {
    header head;
    std::vector<std::byte> payload;
    remote_payload remote;
    std::size_t size;
  };

  sink& sink_for(const header& head) noexcept {
    return head.kind() == packet::window_request ? *windows_ : sink_;
  }

  int poll() override;
  duration arm() override;
  void on_ready(std::uint32_t epoll_events) override;

  static ucs_status_t on_arrival(void* self, const void* head, std::size_t head_size, void* data,
                                 std::size_t size, const ucp_am_recv_param_t* how) noexcept;
  ucs_status_t defer(const header& head, void* data, std::size_t size, bool is_remote);
  void mark_ready(int peer);
  int pass_on_deferred();

  ucp_request_param_t begin(int peer, std::unique_ptr<transfer> task);
  std::pair<void*, std::size_t> describe(ucp_request_param_t& how, const const_buffer_view& data);
  void settle(void* task, ucs_status_ptr_t outcome) noexcept;
  static void on_request_done(void* request, ucs_status_t status, void* task) noexcept;
  void end(transfer& task, ucs_status_t status) noexcept;
  void fail(std::unique_ptr<transfer> task) noexcept;

  lane& lane_;
  sink& sink_;
  sink* windows_ = &sink_;
  const std::uint32_t rank_;
  std::vector<sequence_numbers> sequences_;
  std::unordered_map<std::uint64_t, deferred> deferred_;  // by `packet_id`
  std::vector<int> ready_peers_;                          // whose next packet may be deferred
  intrusive_list<transfer> in_flight_;                    // owns them
  std::vector<std::unique_ptr<transfer>> stricken_;       // failed, until their peer counts as lost
  int wake_descriptor_ = -1;                              // UCX's, if it can wake a sleeper
  poll_backoff backoff_;
  bool is_watching_ = false;
  int copies_in_flight_ = 0;
  int refusals_ = 0;  // to sleep, since the last work

  strided_type strided_type_;
  log_route log_;
  std::optional<context> context_;
  std::optional<pinned_share> pinned_;  // if it has an RDMA port
  wiring wiring_;
  endpoints endpoints_;
  handle<ucp_worker, ucp_worker_destroy> handle_;
};

}  // namespace parley::detail::ucx
