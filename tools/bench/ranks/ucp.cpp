// The workloads on UCP, with nothing above it. Unlike `ucx_perftest`, its samples can be bracketed.
// It needs no launcher: it forks, and each rank takes one of the first two allowed cores.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>

#include <array>
#include <csignal>

#include "parley/component/descriptor.hpp"
#include "ranks/serve.hpp"

namespace parley::bench {
namespace {

using detail::checked;

void require(ucs_status_t status, const char* call) {
  if (status != UCS_OK)
    throw std::runtime_error(call + (": " + std::string{ucs_status_string(status)}));
}

/// Holds its UCP objects until the process ends.
class ucp_communicator {
 public:
  using request = ucs_status_ptr_t;

  /// `socket` leads to the other rank, and keeps the boundaries of messages.
  ucp_communicator(int rank, int socket) : rank_(rank), socket_(socket) {
    const ucp_params_t features{.field_mask = UCP_PARAM_FIELD_FEATURES,
                                .features = UCP_FEATURE_TAG};
    ucp_context_h context = nullptr;
    require(ucp_init(&features, nullptr, &context), "ucp_init");
    const ucp_worker_params_t one_thread{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SINGLE};
    require(ucp_worker_create(context, &one_thread, &worker_), "ucp_worker_create");

    ucp_address_t* mine = nullptr;
    std::size_t length = 0;
    require(ucp_worker_get_address(worker_, &mine, &length), "ucp_worker_get_address");
    checked(::send(socket_, mine, length, 0), "send");
    ucp_worker_release_address(worker_, mine);
    std::vector<std::byte> theirs(1U << 16U);
    if (checked(::recv(socket_, theirs.data(), theirs.size(), 0), "recv") == 0) {
      throw std::runtime_error("the other rank could not start");
    }
    const ucp_ep_params_t remote{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                 .address = reinterpret_cast<const ucp_address_t*>(theirs.data())};
    require(ucp_ep_create(worker_, &remote, &endpoint_), "ucp_ep_create");
  }

  [[nodiscard]] int rank() const { return rank_; }
  void progress() { ucp_worker_progress(worker_); }

  void send(outgoing data) {
    request started = nullptr;
    start_send(data, started);
    finish(started);
  }

  void receive(incoming data) {
    request started = nullptr;
    start_receive(data, started);
    finish(started);
  }

  void start_send(outgoing data, request& started) {
    started = ucp_tag_send_nbx(endpoint_, data.data(), data.size(), 0, &plain_);
  }

  void start_receive(incoming data, request& started) {
    started = ucp_tag_recv_nbx(worker_, data.data(), data.size(), 0, ~ucp_tag_t{0}, &plain_);
  }

  void wait(std::span<request> started) {
    for (request each : started) finish(each);
  }

  /// Serves the other rank until it is done too.
  void leave() {
    checked(::shutdown(socket_, SHUT_WR), "shutdown");
    char nothing = 0;
    while (::recv(socket_, &nothing, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) progress();
  }

 private:
  void finish(request started) {
    if (started == nullptr) return;
    if (UCS_PTR_IS_ERR(started)) require(UCS_PTR_STATUS(started), "starting a transfer");
    ucs_status_t status = UCS_INPROGRESS;
    while ((status = ucp_request_check_status(started)) == UCS_INPROGRESS) progress();
    ucp_request_free(started);
    if (status != UCS_OK) require(status, "a transfer");
  }

  int rank_;
  int socket_;
  ucp_request_param_t plain_{};
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
};

int run_both_ranks(std::span<char*> arguments) {
  const std::vector<int> cores = allowed_cores();
  std::array<int, 2> sockets{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()), "socketpair");
  for (const int rank : {0, 1}) {
    if (checked(::fork(), "fork") > 0) continue;
    // When one rank fails the parent ends, and with it the other rank.
    checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    confine_to({cores.at(rank)});
    ucp_communicator other(rank, sockets.at(rank));
    serve(other, arguments);
    other.leave();
    return 0;
  }
  for (int status = 0; ::wait(&status) > 0;) {
    if (status != 0) return 1;
  }
  return 0;
}

}  // namespace
}  // namespace parley::bench

int main(int argc, char** argv) try {
  return parley::bench::run_both_ranks({argv + 1, argv + argc});
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
