#include "rpc/quiescence.hpp"

#include "collective/choice.hpp"
#include "collective/start.hpp"
#include "reactor/refusals.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {

/// It keeps the group, and so the endpoint, until it is destroyed.
class quiescence::request final : public operation {
 public:
  request(quiescence& owner, std::shared_ptr<group_state> members)
      : operation(members->home.get()),
        label(take_turn_to_quiesce(collective_group::of(*members))),
        turn(collective_group::of(*members).calls.count() - 1),
        owner_(owner),
        members_(std::move(members)) {
    has_effect = true;
    is_watched = true;
    needs_user_code = true;
  }
  request(const request&) = delete;
  request& operator=(const request&) = delete;
  ~request() override { request::on_seen(); }

  void on_seen() noexcept override {
    if (!is_watched || failure != errc{}) return;
    is_watched = false;
    const lane::guard held(*home);
    owner_.see(ordinal);
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept override {
    return {label_of(collective_kind::quiesce)};
  }

  const int label;
  const std::uint64_t turn;
  std::uint32_t ordinal = 0;

 private:
  quiescence& owner_;
  std::shared_ptr<group_state> members_;
};

operation* quiescence::start(std::shared_ptr<group_state> members) {
  if (this_code.scope == &owner_.tasks()) {
    return refuse({errc::would_block, "quiesce inside a function or task would wait for itself"});
  }
  if (members->loss != errc{}) return refuse_collective(owner_.members());
  request* const made = requests_.emplace_back(new request(*this, std::move(members)));
  if (requests_.size() == 1) {
    owner_.tasks().watch([this] { owner_.attend(); });
    see(completed_);
  }
  owner_.attend();
  return made;
}

void quiescence::see(std::uint32_t times) {
  if (!has_seen(times)) seen_ = times;
  owner_.receiving().resume();
}

bool quiescence::advance() {
  if (!is_under_way() || is_in_wave_ || !owner_.is_idle()) return false;
  owner_.sending().flush();
  has_lost_work_ |= owner_.tasks().take_lost_work();
  now_ = {owner_.sending().begun(), owner_.batches_run(), has_lost_work_ ? 1U : 0U};
  is_in_wave_ = true;
  constexpr std::size_t size = sizeof now_[0];
  operation* const wave =
      start_aside(owner_.members(),
                  {.kind = collective_kind::quiesce,
                   .element_size = size,
                   .combine = builtin_reduction(builtin::sum, number_kind::unsigned_integer, size)},
                  requests_.front()->label,
                  [this](team all) { return allreduce(all, bytes_of(now_), bytes_of(now_)); });
  if (wave->done()) {
    on_complete(*wave);
  } else {
    wave->follower = this;
  }
  return true;
}

void quiescence::on_complete(operation& wave) noexcept {
  const errc outcome = wave.failure;
  requests_.front()->exception = std::move(wave.exception);
  delete &wave;
  is_in_wave_ = false;
  if (outcome != errc{} || (now_[0] == now_[1] && before_ == now_)) {
    end_first(outcome);
  } else {
    before_ = now_;
  }
  if (owner_.is_stopped()) return fail(errc::closed);
  if (owner_.members().loss != errc{}) fail(owner_.members().loss);
  owner_.attend();
}

void quiescence::end_first(errc outcome) noexcept {
  request& ended = *requests_.front();
  requests_.pop_front();
  before_.reset();
  if (outcome == errc{}) {
    owner_.sending().flush();  // what was posted so far belongs to the time before
    ended.ordinal = ++completed_;
  }
  // The lost rank is in another group, so the waves went on.
  const bool has_lost_work = outcome == errc{} && now_[2] != 0;
  if (has_lost_work) outcome = owner_.after_loss(errc::rank_lost);
  has_lost_work_ = false;
  if (requests_.empty()) owner_.tasks().watch(nullptr);
  // The next one waits for what would be held, and a failure is never seen.
  if (!requests_.empty() || has_lost_work) see(completed_);
  owner_.members().spans.end(ended.turn);
  owner_.home().complete(ended, outcome);
}

void quiescence::fail(errc cause) noexcept {
  while (is_under_way() && !is_in_wave_) end_first(cause);
}

}  // namespace parley::detail::rpc
