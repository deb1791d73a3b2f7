// The model: however often a receiver gives up, it gets each message once, and in order.
#include <numeric>

#include "job/generated/program.hpp"

namespace parley::test::generated {
namespace {

using numbers = std::vector<word>;
using labels = std::vector<word>;  // the first number of each message that was taken

constexpr std::size_t largest_message = 20'000;

word label_of(std::span<const word> whole) {
  const bool is_whole = whole.front() + whole.size() - 1 == whole.back();
  return is_whole ? whole.front() : 0;
}

labels labels_of(const message<numbers>& got) {
  return {label_of(std::span(got.data).first(got.bytes / sizeof(word)))};
}

task<labels> take_in_coroutine(group ranks, int source, tag label, placement where, int count) {
  co_await where;
  std::vector<future<message<numbers>>> started;
  for (; count > 0; --count) started.push_back(ranks.receive<numbers>(source, label));
  labels all;
  for (auto& each : started) all.push_back(labels_of(co_await each).front());
  co_return all;
}

class impatient_receiver {
 public:
  explicit impatient_receiver(episode& here) : here_(here), where_(here.any_placement(pool_)) {}

  /// Takes none, one, or if `left` allows it two.
  labels try_once(std::size_t left) {
    const int most = left > 1 ? 2 : 1;
    switch (here_.own.below(7)) {
      case 0: return take(receive(), labels_of, false);
      case 1:
        return take(here_.ranks.receive(source(), numbers(largest_message), label_), labels_of,
                    false);
      case 2:
        return take(
            here_.ranks.receive(source(), room_, label_),
            [this](envelope got) {
              return labels{label_of(std::span(room_).first(got.bytes / sizeof(word)))};
            },
            false);
      case 3: return take(receive().then(where_, labels_of), std::identity{}, true);
      case 4:
        return take<labels>(
            take_in_coroutine(here_.ranks, source(), label_, where_, 1 + here_.own.below(most)),
            std::identity{}, true);
      case 5:
        if (!pool_) return {};
        return take(pool_->run(labels_of, receive()), std::identity{}, true);
      default:
        std::vector<future<message<numbers>>> several;
        for (int count = 0; count < most; ++count) several.push_back(receive());
        return take(
            when_all(std::move(several)),
            [](const auto& all) {
              labels found;
              for (const auto& each : all) found.push_back(labels_of(each).front());
              return found;
            },
            false);
    }
  }

 private:
  [[nodiscard]] int source() const { return here_.previous(); }
  future<message<numbers>> receive() { return here_.ranks.receive<numbers>(source(), label_); }

  template <class T, class Read>
  labels take(future<T> started, Read read, bool runs_user_code) {
    auto got = get_or_give_up(std::move(started), here_.own, runs_user_code);
    return got ? read(got->get()) : labels{};
  }

  episode& here_;
  tag label_ = here_.common.one_in(2) ? any_tag : tag{1};
  numbers room_ = numbers(largest_message);
  std::optional<task_pool> pool_;
  placement where_;
};

}  // namespace

void receive_impatiently(episode& here) {
  impatient_receiver receiver(here);
  labels expected(static_cast<std::size_t>(1 + here.common.below(12)));
  std::iota(expected.begin(), expected.end(), here.number % 1000 * 100 + 1);
  auto sending = [](group ranks, int to, labels all, dice choices) -> task<> {
    for (const word label : all) {
      co_await after(choices.time());
      numbers data(choices.one_in(5) ? largest_message : 1 + choices.next() % 50);
      std::iota(data.begin(), data.end(), label);
      static_cast<void>(ranks.send(to, std::move(data), tag{1}));
    }
  }(here.ranks, here.next(), expected, dice(here.own.next()));

  labels got;
  while (got.size() < expected.size()) {
    const labels more = receiver.try_once(expected.size() - got.size());
    got.insert(got.end(), more.begin(), more.end());
    if (more.empty() && !experimental::lost_ranks(here.ranks).empty()) here.ranks.barrier().get();
  }
  REQUIRE(got == expected);
  sending.get();
}

}  // namespace parley::test::generated
