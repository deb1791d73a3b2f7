#include "rpc/lifelines.hpp"

#include <algorithm>

#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {

movable_task::movable_task(slot& function, int spawner, std::size_t size) noexcept
    : function_(function),
      size_(static_cast<std::uint32_t>(size)),
      spawner_(spawner),
      level_(function.where.level()) {}

movable_task& movable_task::make(slot& function, int spawner, bytes_view arguments) {
  auto* const made = new (pooled::operator new(sizeof(movable_task) + arguments.size()))
      movable_task(function, spawner, arguments.size());
  copy_bytes(reinterpret_cast<std::byte*>(made + 1), arguments);
  return *made;
}

void movable_task::run() noexcept {
  invocation given{.arguments = arguments(), .reply = {function_.function, spawner_, 0, false}};
  if (!function_.invoke(given)) {
    const lane::guard held(function_.function->owner.home());
    refuse();
  }
  discard();
}

// An exception that destroys the function tells the program that its work is unfinished.
void movable_task::refuse() const {
  slot& function = *function_.function;
  if (function.was_unwound) return;
  function.owner.refuse({&function, spawner_, 0, false}, errc::no_such_function,
                        "was destroyed before it ran");
}

void movable_task::discard() noexcept {
  pooled::operator delete(this, sizeof(movable_task) + size_);
}

lifelines::lifelines(endpoint& owner) : owner_(owner), can_wish_(owner.members().size > 1) {
  const group_state& members = owner.members();
  for (std::int64_t distance = 1; distance < members.size; distance *= 2) {
    lines_.push_back({static_cast<int>((members.rank + distance) % members.size)});
  }
}

void lifelines::detach() {
  store_ = nullptr;
  for (line& each : lines_) {
    if (std::exchange(each.has_wish, false)) owner_.signal(each.rank, batch_kind::wish_withdrawn);
  }
  can_wish_.store(!lines_.empty(), std::memory_order_relaxed);
}

void lifelines::wish() {
  if (store_ == nullptr) return;
  can_wish_.store(false, std::memory_order_relaxed);
  for (line& each : lines_) {
    if (!std::exchange(each.has_wish, true)) owner_.signal(each.rank, batch_kind::wish);
  }
}

void lifelines::on_wish(int rank, bool stands) {
  std::erase(wishers_, rank);
  if (stands) wishers_.push_back(rank);
  is_wished_of_.store(!wishers_.empty(), std::memory_order_relaxed);
  share(1);
}

void lifelines::share(std::size_t least) {
  while (store_ != nullptr && !wishers_.empty() && !owner_.is_closing()) {
    const std::size_t waiting = store_->movable_tasks();
    if (waiting < least) return;
    std::size_t given = 0;
    for (std::size_t left = (waiting + 1) / 2; left > 0; --left) {
      movable_task* const task = store_->take_oldest();
      if (task == nullptr) break;
      if (task->function_.is_current()) {
        owner_.sending().give_task(wishers_.front(), *task->function_.function, task->spawner_,
                                   task->arguments());
        ++given;
      } else {
        task->refuse();
      }
      task->discard();
    }
    if (given == 0) return;
    owner_.sending().flush();
    wishers_.erase(wishers_.begin());
    is_wished_of_.store(!wishers_.empty(), std::memory_order_relaxed);
  }
}

bool lifelines::take_in(int giver, slot& function, int spawner, bytes_view arguments) {
  if (const auto from = std::ranges::find(lines_, giver, &line::rank); from != lines_.end()) {
    from->has_wish = false;
    can_wish_.store(true, std::memory_order_relaxed);
  }
  if (store_ == nullptr || function.where.host() != store_->host()) return false;
  store_->take_in(movable_task::make(function, spawner, arguments));
  if (is_wished_of()) owner_.attend();
  return true;
}

bool lifelines::take_back(const record& returned) {
  slot* const function = owner_.slot_numbered(returned.head.function);
  if (function == nullptr || (function->stride != 0 && returned.body.size() != function->stride)) {
    return false;
  }
  movable_task& task =
      movable_task::make(*function, static_cast<int>(returned.number), returned.body);
  if (store_ != nullptr) {
    store_->take_in(task);
    if (is_wished_of()) owner_.attend();
  } else {
    task.refuse();
    task.discard();
  }
  return true;
}

}  // namespace parley::detail::rpc
