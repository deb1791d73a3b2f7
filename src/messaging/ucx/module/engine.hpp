#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "messaging/messaging.hpp"
#include "platform/ucx/module/worker.hpp"

namespace parley::detail::ucx {

/// Messages over a UCP worker.
///
/// A message with credit is one packet, and UCX moves its payload eagerly or by its own rendezvous.
/// Without credit only an announcement goes, and the receiver demands the body once it has matched.
/// UCX cannot fetch part of a payload, so a truncated receive demands its part too.
class engine final : public messaging, private worker::sink {
 public:
  engine(const activation& given, surroundings here, tuning tuned);

  [[nodiscard]] std::string address() const override;
  void start(const address_book& addresses) override;
  void wind_down() override;
  [[nodiscard]] bool is_idle() const override;
  void stop() override;

  operation* send(match_key to, bytes_view data) override;
  operation* send_synchronously(match_key to, const const_buffer_view& data) override;
  void send_active(int peer, active_channel channel, bytes_view payload) override;
  [[nodiscard]] std::vector<open_transfer> own_transfers() const override;
  [[nodiscard]] bool takes_device_memory() const noexcept override {
    return worker_.takes_cuda_memory();
  }
  operation* send_from_device(match_key to, const const_buffer_view& data) override {
    return send_strided(to, data);
  }
  void lose(int peer) override;
  path path_to(int peer) override;

 private:
  class send_operation;
  class sending;

  struct account {
    std::int64_t credit = 0;  // what this rank may still send; zero before the first use
    bool is_open = false;
  };

  struct announced {
    std::uint64_t size : 63;
    std::uint64_t lacks_credit : 1;  // and would otherwise wait for no receive
  };

  // What the matcher keeps of a message whose payload has not come.
  struct ticket {
    std::uint32_t sequence;
    std::uint32_t has_credit;
  };

  struct awaited_body {
    receive_operation* taker;
    remote_payload whole;  // of a truncated message: it holds the send open until the body is here
  };

  account& account_of(int peer) { return accounts_[static_cast<std::size_t>(peer)]; }
  void open_account(int peer);
  operation* send_strided(match_key to, const const_buffer_view& data) override;
  operation* start_send(match_key to, const const_buffer_view& data, bool may_use_credit);

  void on_packet(const header& head, bytes_view payload) override;
  void on_remote(const header& head, std::size_t size, remote_payload payload) override;
  bool on_other_packet(const header& head, bytes_view payload);
  bool copy_from_self(std::uint64_t id, receive_operation& matched);
  bool on_demand(int peer, std::uint32_t sequence, bytes_view payload);
  receive_operation* take_awaited(const header& head, std::size_t size);
  void drop_unmatched(int peer);
  void reject(const header& head);

  void fetch(receive_operation& matched, bytes_view kept) override;
  void adjust_credit(int peer, std::int32_t amount) override;

  int own_rank_;
  reporter log_;
  surroundings here_;
  address_book addresses_;
  bool is_winding_down_ = false;
  std::vector<account> accounts_;

  // These three are keyed by the `packet_id` of a message or an announcement.
  std::unordered_map<std::uint64_t, send_operation*> offered_;  // sends that may get a demand
  std::unordered_map<std::uint64_t, remote_payload> unmatched_;
  std::unordered_map<std::uint64_t, awaited_body> awaited_;

  worker worker_;
};

}  // namespace parley::detail::ucx
