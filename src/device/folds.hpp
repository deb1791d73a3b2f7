#pragma once

#include "device/receiver.hpp"

namespace parley::detail {

/// Asks the rank that does this rank's copies to combine three of its buffers, or answers that.
struct fold_notice {
  std::uint64_t id;
  std::vector<exported_buffer> buffers = {};  ///< Left, right and out; none in an answer.
  builtin operation = {};
  std::uint8_t type = 0;    ///< As in `arithmetic`.
  bool is_refused = false;  ///< It has touched nothing.
  errc failure = {};
  std::string cause = {};
};

template <>
inline constexpr auto fields_of<fold_notice> = std::tuple{
    &fold_notice::id,         &fold_notice::buffers, &fold_notice::operation, &fold_notice::type,
    &fold_notice::is_refused, &fold_notice::failure, &fold_notice::cause};

/// Combines buffers on a device. Ranks are the job's, and the lane is held.
class device_folds {
 public:
  /// Aligned runs of one size in one context. `out` may be either of the others.
  struct operands {
    arithmetic how;
    located_buffer left;
    located_buffer right;
    located_buffer out;
  };

  device_folds(lane_context& context, device_queue& queue, device_mappings& mappings);

  void fold(const operands& given, step_callback done);

  /// Has `peer`, which shares the GPU, do it if it can. That saves two switches between processes.
  void delegate(int peer, const operands& given, step_callback done);

  [[nodiscard]] bool is_idle() const noexcept { return delegated_.empty(); }

  /// Fails what `peer`, which may be `any_rank`, was to do.
  void abandon(int peer, errc cause);

 private:
  struct delegation {
    int peer;
    operands given;
    step_callback done;
    std::vector<std::shared_ptr<void>> exports;
  };

  void on_request(int peer, const fold_notice& wish);
  void on_answer(const fold_notice& said);

  lane_context& context_;
  device_queue& queue_;
  device_mappings& mappings_;
  record_channel<fold_notice> notices_;
  std::map<std::uint64_t, delegation> delegated_;
  std::uint64_t last_id_ = 0;
};

}  // namespace parley::detail
