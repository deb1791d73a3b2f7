// Seeded random traffic between all ranks, checked against a model of matching.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <optional>
#include <random>

#include "job/job.hpp"

namespace parley::test {
namespace {

constexpr int tags_per_round = 3;

struct round_plan {
  std::uint64_t seed;
  int first_tag;
  bool has_all_tags;  ///< No other traffic is under way, so `any_tag` may be used.
};

struct planned_message {
  tag label;
  std::size_t size;
  std::uint64_t content;
};

/// Both ends derive the same list.
std::vector<planned_message> messages_between(const round_plan& plan, int source, int target) {
  std::mt19937_64 random(plan.seed * 1'000'003 + static_cast<unsigned>(source * 1000 + target));
  std::vector<planned_message> messages(random() % scaled(16, 6));
  for (planned_message& each : messages) {
    const std::vector<std::size_t>& sizes = telling_sizes();
    const std::size_t one = random() % sizes.size();
    const std::size_t other = random() % sizes.size();
    each = {.label = tag{plan.first_tag + static_cast<int>(random() % tags_per_round)},
            .size = sizes[std::min(one, other)],
            .content = random() % 100'000};
  }
  return messages;
}

struct posted_receive {
  int source;
  tag label;
  future<message<std::vector<std::byte>>> pending;
  bool was_cancelled_early = false;
  std::optional<message<std::vector<std::byte>>> result = {};

  [[nodiscard]] bool accepts(int sender, tag sent) const {
    return (source == any_rank || source == sender) && (label == any_tag || label == sent);
  }
};

/// The model. In the order of sending, each message must have gone to the earliest receive that
/// accepts it and that no other sender's message took. Returns what is wrong.
std::string check_sender(const std::vector<posted_receive>& receives, int sender,
                         const std::vector<planned_message>& messages) {
  std::vector<bool> is_used(receives.size());
  for (std::size_t number = 0; number < messages.size(); ++number) {
    const planned_message& sent = messages[number];
    std::size_t index = 0;
    for (; index < receives.size(); ++index) {
      const posted_receive& each = receives[index];
      const bool is_gone = is_used[index] || each.was_cancelled_early ||
                           (each.result && each.result->source != sender);
      if (!is_gone && each.accepts(sender, sent.label)) break;
    }
    const auto& got = receives.at(index).result;
    if (!got || got->tag != sent.label || got->data.size() != sent.size ||
        !is_pattern(sent.content, got->data)) {
      return fmt::format("receive {} lacks message {} of rank {}. ", index, number, sender);
    }
    is_used[index] = true;
  }
  return {};
}

class traffic_round {
 public:
  traffic_round(group world, const round_plan& plan)
      : world_(std::move(world)),
        plan_(plan),
        random_(plan.seed * 977 + static_cast<unsigned>(world_.rank())) {}

  std::string play() {
    for (int step = 0; step < world_.size(); ++step) {
      const int target = (world_.rank() + step) % world_.size();
      for (const planned_message& each : messages_between(plan_, world_.rank(), target)) {
        while (random_() % 2 == 0) act_at_random();
        sends_.push_back(world_.send(target, pattern(each.content, each.size), each.label));
      }
    }
    // Whatever the random receives leave, these take.
    std::size_t due = 0;
    for (int source = 0; source < world_.size(); ++source) {
      for (const planned_message& each : messages_between(plan_, source, world_.rank())) {
        post(source, each.label);
        ++due;
      }
    }
    while (due > 0) due -= collect();
    for (auto& each : sends_) each.get();

    std::string faults;
    for (posted_receive& each : receives_) {
      if (each.pending.valid() && !each.pending.cancel()) faults += "a spare receive matched. ";
    }
    for (int source = 0; source < world_.size(); ++source) {
      faults += check_sender(receives_, source, messages_between(plan_, source, world_.rank()));
    }
    return faults;
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }

  void post(int source, tag label) {
    receives_.push_back({source, label, world_.receive<std::vector<std::byte>>(source, label)});
  }

  void act_at_random() {
    const int choice = below(8);
    if (choice == 0) {
      this_runtime().progress();
    } else if (choice == 1 && !receives_.empty()) {
      posted_receive& victim = receives_[random_() % receives_.size()];
      if (!victim.pending.valid() || !victim.pending.cancel()) return;
      victim.was_cancelled_early = true;
      victim.pending = {};
    } else {
      const int source = below(3) == 0 ? any_rank : below(world_.size());
      const bool takes_any_tag = plan_.has_all_tags && below(3) == 0;
      post(source, takes_any_tag ? any_tag : tag{plan_.first_tag + below(tags_per_round)});
    }
  }

  std::size_t collect() {
    std::size_t count = 0;
    auto patience = std::chrono::microseconds(200);
    for (posted_receive& each : receives_) {
      if (!each.pending.valid() || !each.pending.wait_for(std::exchange(patience, {}))) continue;
      each.result = each.pending.get();
      ++count;
    }
    return count;
  }

  group world_;
  round_plan plan_;
  std::mt19937_64 random_;
  std::vector<future<void>> sends_;
  std::vector<posted_receive> receives_;
};

}  // namespace

TEST_CASE("random traffic with wildcards and cancels matches as the model says") {
  for (std::uint64_t seed = 1; seed <= scaled(60, 6); ++seed) {
    CAPTURE(seed);
    const circle ranks;
    REQUIRE(traffic_round(ranks.world, {.seed = seed, .has_all_tags = true}).play() == "");
  }
}

TEST_CASE("random traffic from several threads at once matches as the model says") {
  const circle ranks;
  constexpr int thread_count = 3;
  const auto rounds = static_cast<int>(scaled(20, 2));
  const auto play = [&](int thread) {
    std::string faults;
    for (int number = thread * rounds; number < (thread + 1) * rounds; ++number) {
      const round_plan plan{.seed = 1000U + static_cast<unsigned>(number),
                            .first_tag = number * tags_per_round};
      faults += traffic_round(ranks.world, plan).play();
    }
    return faults;
  };
  std::vector<std::future<std::string>> others;
  for (int thread = 1; thread < thread_count; ++thread) {
    others.push_back(std::async(std::launch::async, play, thread));
  }
  std::string faults = play(0);
  for (auto& each : others) faults += each.get();
  REQUIRE(faults == "");
}

TEST_CASE("threads that sleep in get are each woken by their own message") {
  const circle ranks;
  std::vector<std::future<int>> sleepers;
  sleepers.reserve(4);
  for (int label = 0; label < 4; ++label) {
    sleepers.push_back(std::async(std::launch::async, [&ranks, label] {
      return ranks.world.receive<int>(ranks.previous, tag{label}).get().data;
    }));
  }
  for (const int label : {2, 0, 3, 1}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    ranks.world.send(ranks.next, label * 10, tag{label}).get();
    REQUIRE(sleepers[static_cast<std::size_t>(label)].get() == label * 10);
  }
}

}  // namespace parley::test
