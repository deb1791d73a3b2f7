#include "parley/error.hpp"

#include "base/fork.hpp"

namespace parley {
namespace {

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "parley"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::invalid_rank: return "invalid rank";
      case errc::invalid_tag: return "invalid tag";
      case errc::truncated: return "the message is larger than the receive buffer";
      case errc::size_mismatch: return "the message does not fit the receiver's type";
      case errc::cancelled: return "the operation was cancelled";
      case errc::would_block: return "a function, continuation or task cannot wait";
      case errc::no_state: return "the future is empty";
      case errc::out_of_memory: return "no memory for the message";
      case errc::closed:
        return detail::is_forked_child ? "a forked child cannot use its parent's runtime"
                                       : "the runtime has ended";
      case errc::invalid_setting: return "invalid setting";
      case errc::start_failed: return "the job could not start";
      case errc::already_running: return "this process cannot have another runtime";
      case errc::transfer_failed: return "the transfer failed";
      case errc::invalid_argument: return "invalid argument";
      case errc::collective_mismatch: return "the ranks disagree about a collective";
      case errc::too_many_groups: return "too many groups";
      case errc::out_of_range: return "the access is out of range";
      case errc::window_failed: return "the window could not be made";
      case errc::timed_out: return "the time has run out";
      case errc::broken_promise: return "the promise was destroyed without a result";
      case errc::function_threw: return "the remote function failed";
      case errc::no_such_function: return "no such function";
      case errc::signature_mismatch: return "the ranks disagree about a function's types";
      case errc::duplicate_function: return "the function's name is taken";
      case errc::too_large: return "too large for a remote function";
      case errc::rank_lost: return "the operation depends on a lost rank";
      case errc::rank_left: return "the operation waits for a rank that has left";
      case errc::lane_failed: return "the lane could not be made";
      case errc::device_failed: return "the GPU cannot serve the operation";
      case errc::no_such_key: return "no such key";
      case errc::duplicate_key: return "the key is taken";
      case errc::object_busy: return "the objects are in use";
      case errc::checkpoint_failed: return "the checkpoint failed";
    }
    return "unknown error";
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static const category only;
  return only;
}

}  // namespace parley
