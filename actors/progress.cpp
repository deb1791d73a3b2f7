// Drives lanes while the application does not. It works until its mailbox rings.
#include "actor_base.hpp"
#include "progress/loop.hpp"

namespace parley::detail {
namespace {

class progress_shell final : public actor_base<progress_actor> {
 public:
  progress_shell(caf::actor_config& config, std::vector<std::uint64_t> cpus, control* plane)
      : actor_base(config), loop_(std::move(cpus)), plane_(plane) {}

  // The ring follows the message, so one that lies behind the next `work` always ends that.
  using actor_base::enqueue;
  enqueue_result enqueue(caf::mailbox_element_ptr message, caf_worker* unit) override {
    const std::unique_ptr<progress_loop, decltype([](progress_loop* loop) { loop->ring(); })>
        ringer(message->sender.get() == ctrl() ? nullptr : &loop_);
    return actor_base::enqueue(std::move(message), unit);
  }

  behavior_type make_behavior() override {
    if (getf(is_detached_flag)) loop_.adopt_thread();
    return {[this](add_atom, lane_and_policy& given) {
              change([&] { loop_.add(*given.home, std::move(given.policy)); });
            },
            [this](remove_atom, const lane_and_policy& given) {
              return change([&] { loop_.remove(*given.home); });
            },
            [this](policy_atom, lane_and_policy& given) {
              return change([&] { loop_.set_policy(*given.home, std::move(given.policy)); });
            },
            [this](pause_atom) { return change([&] { loop_.pause(); }); },
            [this](resume_atom) { change([&] { loop_.resume(); }); },
            [this](count_atom) {
              counters::progress_actor counted = loop_.count();
              order_messages();
              return counted;
            },
            [this](stop_atom) {
              quit();
              return change([&] { loop_.clear(); });
            },
            run_deferred()};
  }

 private:
  template <class Step>
  done_atom change(Step step) {
    order_messages();
    step();
    order_messages();
    work_after_the_mail();
    return done_atom::value;
  }

  void work_after_the_mail() {
    if (!loop_.has_work() || std::exchange(is_work_due_, true)) return;
    send(this, deferred_call{[this] { work(); }});
  }

  void work() try {
    is_work_due_ = false;
    if (loop_.has_work()) loop_.work();
    work_after_the_mail();
  } catch (...) {
    plane_->abort(1, caught_finding("progress.failed"));
  }

  progress_loop loop_;
  control* plane_;
  bool is_work_due_ = false;
};

}  // namespace

progress_actor spawn_progress(caf::actor_system& system, std::vector<std::uint64_t> cpus,
                              control& plane, thread_choice where) {
  if (where == thread_choice::shared) return system.spawn<progress_shell>(std::move(cpus), &plane);
  return system.spawn<progress_shell, caf::detached>(std::move(cpus), &plane);
}

}  // namespace parley::detail
