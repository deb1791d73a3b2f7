#include "object/host.hpp"

#include "rpc/service.hpp"

namespace parley::detail {
namespace {

// With more than this in the shards' queues, further batches wait, and so keep their senders'
// credit.
constexpr std::size_t most_queued_bytes = std::size_t{1} << 20U;

constexpr std::size_t action_number_size = sizeof(std::uint32_t);

}  // namespace

class object_host::body final : public function_body {
 public:
  explicit body(keyed_core& owner)
      : function_body(owner.members, signature_of(typeid(owner), 0) + ", placed " + owner.placing,
                      0),
        owner_(owner.shared_from_this()) {}

  void run(invocation& given) override {
    owner_->host().accept(std::exchange(given.arguments, {}), given.reply);
  }

  [[nodiscard]] std::unique_ptr<attachment> storage_for(unsigned /*index*/) const override {
    return nullptr;
  }

 private:
  std::shared_ptr<keyed_core> owner_;
};

class object_host::queued_work final : public runnable, public pooled {
 public:
  queued_work(keyed_core& owner, std::size_t bytes, std::function<void()> work,
              const responder& reply)
      : owner_(owner.shared_from_this()),
        hold_(&owner.host().functions.tasks()),
        bytes_(bytes),
        work_(std::move(work)),
        reply_(reply) {}

  void run() noexcept override {
    if (owner_->host().is_closed()) return discard();
    this_code.scope = hold_.get();
    this_code.function = &owner_->title;
    try {
      work_();
    } catch (...) {
      reply_.fail(std::current_exception());
    }
    end();
  }

  void discard() noexcept override {
    owner_->host().refuse(reply_);
    end();
  }

  [[nodiscard]] code_name name() const noexcept override { return {owner_->title.c_str()}; }

 private:
  void end() noexcept {
    object_host& host = owner_->host();
    const std::size_t before = host.queued_bytes_.fetch_sub(bytes_, std::memory_order_relaxed);
    if (before > most_queued_bytes && before - bytes_ <= most_queued_bytes) host.regulate();
    delete this;
  }

  std::shared_ptr<keyed_core> owner_;
  activity_hold hold_;
  std::size_t bytes_;
  std::function<void()> work_;
  responder reply_;
};

object_host::object_host(keyed_core& owner, placement its_place)
    : functions(open_endpoint_of(owner.members)),
      objects(object_service::of(owner.members)),
      where(its_place),
      owner_(owner) {
  for (unsigned shard = 0; shard < owner.shard_count; ++shard)
    shards.push_back({std::make_shared<strand>(functions.home(), where)});
  if (owner.shard_count == 1) return;
  spreader_ = std::make_shared<strand>(functions.home(), where);
  spread_.resize(owner.shard_count);
}

std::shared_ptr<function_body> object_host::open(const action* const& actions, placement& placed) {
  actions_ = &actions;
  placed = spreader_ ? placement(spreader_.get(), where.level()) : where;
  return std::make_shared<body>(owner_);
}

void object_host::close() noexcept {
  was_unwound_.store(std::uncaught_exceptions() > 0, std::memory_order_relaxed);
  is_closed_.store(true, std::memory_order_relaxed);
  note_walks(1);
  for (const shard_state& each : shards) {
    if (strand::occupant::current() == each.order.get()) continue;
    each.order->enter();
    each.order->leave();
  }
}

// An exception that has destroyed the collection says more than its posts could.
void object_host::refuse(const responder& reply) const noexcept {
  const lane::guard held(functions.home());
  if (reply.token == 0 && (was_unwound_.load(std::memory_order_relaxed) || functions.is_stopped()))
    return;
  if (functions.may_answer(reply))
    functions.refuse(reply, errc::no_such_function, "was destroyed first");
}

const action* object_host::action_of(bytes_view& frames, const responder& reply) const {
  const argument_frame first = first_frame(frames);
  if (first.contents.size() < action_number_size) decoder::throw_truncated();
  const auto number = load_plain<std::uint32_t>(first.contents.data());
  for (const action* each = *actions_; each != nullptr; each = each->next) {
    if (each->number == number) return each;
  }
  frames = frames.subspan(first.size);
  reply.fail(std::make_exception_ptr(refused_request(
      errc::signature_mismatch,
      "was sent a method or an operation that the program of this rank does not have")));
  return nullptr;
}

void object_host::run(unsigned shard, bytes_view frames, const responder& reply) {
  while (!frames.empty()) {
    if (const action* const next = action_of(frames, reply))
      frames = next->run(owner_, shard, frames, reply);
  }
}

void object_host::accept(bytes_view frames, const responder& reply) {
  if (spreader_) return spread(frames, reply);
  strand& only = *shards.front().order;
  if (!only.try_enter()) return queue_frames(0, {frames.begin(), frames.end()}, reply);
  const std::unique_ptr<strand, decltype([](strand* entered) { entered->leave(); })> leaver(&only);
  const strand::occupant inside(only);
  run(0, frames, reply);
}

void object_host::spread(bytes_view frames, const responder& reply) {
  std::vector<unsigned> filled;
  const auto hand_on = [&] {
    for (const unsigned shard : std::exchange(filled, {}))
      queue_frames(shard, std::exchange(spread_[shard], {}), reply);
  };
  while (!frames.empty()) {
    const action* const next = action_of(frames, reply);
    if (next == nullptr) continue;
    if (next->hash_of == nullptr) {
      hand_on();
      frames = next->run(owner_, 0, frames, reply);
      continue;
    }
    const argument_frame first = first_frame(frames);
    const unsigned shard =
        owner_.shard_of(next->hash_of(first.contents.subspan(action_number_size)));
    if (spread_[shard].empty()) filled.push_back(shard);
    spread_[shard].insert(spread_[shard].end(), frames.data(), frames.data() + first.size);
    frames = frames.subspan(first.size);
  }
  hand_on();
}

void object_host::queue_frames(unsigned shard, std::vector<std::byte> frames, responder reply) {
  reply.defer();
  const std::size_t bytes = frames.size();
  queue(
      shard, bytes, [this, shard, reply, own = std::move(frames)] { run(shard, own, reply); },
      reply);
}

void object_host::queue(unsigned shard, std::size_t bytes, std::function<void()> work,
                        const responder& reply) {
  bytes += sizeof(queued_work);
  const std::size_t before = queued_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  shards[shard].order->push(*new queued_work(owner_, bytes, std::move(work), reply));
  if (before <= most_queued_bytes && before + bytes > most_queued_bytes) regulate();
}

// Whoever takes the count across the limit comes here, so the last to come sees how it stands.
void object_host::regulate() {
  if (!spreader_) return;
  const std::scoped_lock lock(pressure_mutex_);
  spreader_->set_paused(walks_ == 0 &&
                        queued_bytes_.load(std::memory_order_relaxed) > most_queued_bytes);
}

void object_host::note_walks(int change) {
  if (!spreader_) return;
  {
    const std::scoped_lock lock(pressure_mutex_);
    walks_ += change;
  }
  regulate();
}

}  // namespace parley::detail
