// The calls of `parley/other_jobs.hpp`.
#include "parley/other_jobs.hpp"

#include "config/runtime_parameters.hpp"
#include "platform/tcp/calls.hpp"
#include "runtime/lifecycle.hpp"

namespace parley::experimental {
namespace {

/// Calls `action(job, deadline)`.
template <class Action>
auto with_job(Action action) try {
  detail::refuse_forked_child();
  detail::lifecycle* const job = detail::lifecycle::current();
  if (job == nullptr) throw error(errc::closed);
  return action(*job,
                detail::clock::now() + job->config()[detail::runtime_parameters::start_timeout]);
} catch (const error&) {
  throw;
} catch (const std::runtime_error&) {
  const detail::finding cause = detail::caught_finding({});
  throw error(errc::lane_failed, cause.reason + (cause.remedy.empty() ? "" : "; ") + cause.remedy);
}

// The other end may be waiting for a transfer of this rank's before it calls or answers.
void keep_lanes_moving() {
  if (detail::lane* const home = detail::lane::main())
    home->waiting().progress(detail::lane::user_code::runs);
}

class socket_line final : public line {
 public:
  explicit socket_line(int borrowed) : socket_(borrowed) {}
  explicit socket_line(detail::descriptor owned) : socket_(owned.get()), owned_(std::move(owned)) {}

  std::string exchange(const std::string& mine) override {
    return with_job([&](auto& /*job*/, auto /*deadline*/) {
      return detail::tcp::exchange_on(socket_, mine, {keep_lanes_moving});
    });
  }

 private:
  int socket_;
  detail::descriptor owned_;
};

}  // namespace

struct port::listeners : detail::tcp::call_taker {
  using call_taker::call_taker;

  std::atomic<bool> is_closed = false;
};

port::port()
    : listeners_(with_job([](auto& job, auto /*deadline*/) {
        return std::make_unique<listeners>(job.config());
      })) {}

port::~port() = default;

const std::string& port::name() const noexcept { return listeners_->name(); }

std::unique_ptr<line> port::accept(bool is_patient) {
  return with_job([&](auto& /*job*/, auto deadline) {
    const auto meanwhile = [this] {
      if (listeners_->is_closed) throw error(errc::lane_failed, "the port has been closed");
      keep_lanes_moving();
    };
    return std::make_unique<socket_line>(
        listeners_->accept({meanwhile, is_patient ? detail::clock::time_point::max() : deadline}));
  });
}

void port::close() noexcept { listeners_->is_closed = true; }

std::unique_ptr<line> connect(const std::string& port_name,
                              std::optional<std::chrono::seconds> patience) {
  return with_job([&](auto& job, auto deadline) {
    return std::make_unique<socket_line>(detail::tcp::call(
        port_name, job.config(),
        {keep_lanes_moving, patience ? detail::deadline_after(*patience) : deadline}));
  });
}

std::unique_ptr<line> line_over(int socket) { return std::make_unique<socket_line>(socket); }

bool can_join() {
  return with_job(
      [](auto& job, auto /*deadline*/) { return job.lanes_to_other_jobs().reserve_lane(); });
}

group join(const group& own, line* to_other) {
  return with_job(
      [&](auto& job, auto /*deadline*/) { return job.lanes_to_other_jobs().join(own, to_other); });
}

void spawn(const std::vector<program>& programs, const std::string& parent_port) {
  with_job(
      [&](auto& job, auto deadline) { job.launcher().spawn(programs, parent_port, deadline); });
}

std::string parent_port() {
  return with_job([](auto& job, auto deadline) { return job.launcher().parent_port(deadline); });
}

std::optional<int> program_number() {
  return with_job([](auto& job, auto deadline) { return job.launcher().program_number(deadline); });
}

bool publish(const std::string& name, const std::string& port_name) {
  return with_job(
      [&](auto& job, auto deadline) { return job.launcher().publish(name, port_name, deadline); });
}

bool unpublish(const std::string& name) {
  return with_job(
      [&](auto& job, auto deadline) { return job.launcher().unpublish(name, deadline); });
}

std::optional<std::string> look_up(const std::string& name) {
  return with_job([&](auto& job, auto deadline) { return job.launcher().look_up(name, deadline); });
}

}  // namespace parley::experimental
