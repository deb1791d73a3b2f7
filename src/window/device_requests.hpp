#pragma once

#include <deque>
#include <map>

#include "device/service.hpp"

namespace parley::detail {

class window_service;

/// Asks a target for an access, or answers that.
struct access_notice {
  std::uint64_t number;
  bool is_answer = false;
  std::optional<device_ticket> bytes = {};  ///< The operands; in an answer, the results.

  // In a request.
  std::uint64_t window_id = 0;
  access_kind kind = {};
  builtin operation = {};
  std::uint8_t type = 0;  ///< As in `arithmetic`.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  bool has_result = false;
  layout_record shape = {};

  // In an answer.
  errc failure = {};
  std::string cause = {};
};

/// Both ends of the accesses that have a GPU's memory at either end, for all windows of a lane. The
/// target serves them as transfers, so no component needs to know of devices. Ranks are the job's,
/// and the lane is held.
///
/// The atomics on a part on a device all run on one stream of its owner, which makes them atomic.
class device_requests {
 public:
  struct origin_buffers {
    located_buffer operands;
    located_buffer results;
  };

  device_requests(lane_context& context, window_service& windows);

  /// `wanted` has been checked, and has its offset in bytes. It is complete at the target, too, by
  /// `done`.
  void submit(int peer, std::uint64_t window_id, const access& wanted, const origin_buffers& own,
              step_callback done);

  /// Fails the requests to `peer`, which may be `any_rank`.
  void abandon(int peer, errc cause);

  device_service& devices;

 private:
  struct open_request {
    int peer;
    located_buffer results;
    step_callback answered;
  };

  void on_answer(int peer, const access_notice& said);
  void on_request(int peer, const access_notice& wish);
  void serve(int peer, const access_notice& wish, const std::function<void()>& served);
  void serve_next_atomic(int peer);
  located_buffer find_place(const access_notice& wish);
  void run_atomic(const access_notice& wish, const located_buffer& place,
                  const located_buffer& operands, const located_buffer& before, step_callback done);
  void answer(int peer, std::uint64_t number, const step_outcome& outcome,
              const located_buffer& results = {});

  lane_context& context_;
  window_service& windows_;
  record_channel<access_notice> notices_;
  std::map<std::uint64_t, open_request> open_;
  std::uint64_t last_number_ = 0;
  std::map<int, std::deque<access_notice>> atomics_;  // by origin; the first is being served
};

}  // namespace parley::detail
