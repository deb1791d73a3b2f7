#include "object/strand_executor.hpp"

#include "object/host.hpp"

namespace parley::detail {

class strand_executor::step final : public runnable, public pooled {
 public:
  step(strand_executor& source, runnable& due)
      : source_(source),
        due_(due),
        kept_(source.served_.owner->shared_from_this()),
        served_(source.served_),
        generation_(source.generation_) {}

  // Only the strand ends the method, so one that has not ended by now keeps its entry.
  void run() noexcept override {
    std::optional<keyed_core::timing> timed;
    {
      const std::scoped_lock lock(source_.all_.mutex_);
      if (source_.generation_ == generation_)
        timed.emplace(*kept_, served_.shard, served_.hash, nullptr, *served_.load);
    }
    this_code.what = &due_;
    this_code.where = {&source_, source_.behind_.level()};
    this_code.function = &kept_->title;
    due_.run();
    timed.reset();
    delete this;
  }

  void discard() noexcept override {
    due_.discard();
    delete this;
  }

  [[nodiscard]] code_name name() const noexcept override { return due_.name(); }

 private:
  strand_executor& source_;
  runnable& due_;
  std::shared_ptr<keyed_core> kept_;
  method served_;
  std::uint64_t generation_;
};

void strand_executor::submit(runnable& due, priority level) noexcept {
  const std::scoped_lock lock(all_.mutex_);
  if (served_.owner == nullptr) return home.continuations().submit(due, behind_);
  ++all_.steps_;
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): nobody could be told
  served_.owner->host().shards[served_.shard].order->submit(*new step(*this, due), level);
}

strand_executor& strand_executors::take(const strand_executor::method& served,
                                        std::function<std::string()> describe) {
  const placement behind = served.owner->host().where;
  const std::scoped_lock lock(mutex_);
  std::vector<strand_executor*>& free = free_[{behind.host(), behind.level()}];
  if (free.empty()) free.push_back(&all_.emplace_back(*this, home_, behind));
  strand_executor& taken = *free.back();
  free.pop_back();
  taken.served_ = served;
  taken.describe_ = std::move(describe);
  return taken;
}

const float* strand_executors::give_back(strand_executor& used) noexcept {
  const std::scoped_lock lock(mutex_);
  ++used.generation_;
  free_[{used.behind_.host(), used.behind_.level()}].push_back(&used);
  return std::exchange(used.served_, {}).load;
}

std::vector<std::string> strand_executors::suspended(std::optional<std::uint64_t> group_id) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> methods;
  for (const strand_executor& each : all_) {
    const keyed_core* const owner = each.served_.owner;
    if (owner != nullptr &&
        group_id.value_or(owner->host().functions.id()) == owner->host().functions.id())
      methods.push_back(each.describe_() + " in " + owner->title);
  }
  return methods;
}

std::uint64_t strand_executors::steps() const {
  const std::scoped_lock lock(mutex_);
  return steps_;
}

}  // namespace parley::detail
