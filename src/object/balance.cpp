// `collection::balance`: asks the strategy, moves the objects, and tells all ranks where they are.
#include <fmt/format.h>

#include <numeric>

#include "base/trace/recorder.hpp"
#include "object/host.hpp"
#include "object/quiet_point.hpp"
#include "parley/collection.hpp"
#include "parley/values.hpp"

namespace parley::detail {
namespace {

double imbalance_of(const std::vector<double>& loads) {
  const double total = std::reduce(loads.begin(), loads.end());
  return total > 0 ? std::ranges::max(loads) * static_cast<double>(loads.size()) / total : 1;
}

class balancing {
 public:
  balancing(keyed_core& objects, quiet_point& point)
      : objects_(objects),
        point_(point),
        ranks_(point.ranks()),
        size_(static_cast<std::size_t>(ranks_.size())) {}

  task<balance_result> run() {
    const trace::scope traced(trace::kind::user, "balance of " + objects_.title);
    point_.attempt([this] { survey(); });
    co_await learn_loads();
    point_.attempt([this] { decide(); });
    co_await point_.agree();

    // The loads that will result, and then the count of the objects that move.
    std::vector<double> sums(size_ + 1);
    for (std::size_t object = 0; object < loads_.size(); ++object) {
      const int rank = plan_.destinations[object];
      sums[static_cast<std::size_t>(rank)] += loads_[object];
      sums.back() += rank != ranks_.rank() ? 1 : 0;
    }
    sums = co_await ranks_.allreduce(std::move(sums), op::sum);
    const auto moved = static_cast<std::uint64_t>(sums.back());
    sums.pop_back();
    if (moved != 0) co_await stage_arrivals();
    co_await finish(moved != 0);

    const balance_result done{moved, imbalance_of(rank_loads_), imbalance_of(sums)};
    if (ranks_.rank() == 0) {
      objects_.host().objects.note_balance({objects_.title, 1, moved, name_, plan_.reason,
                                            done.imbalance_before, done.imbalance_after});
    }
    co_return done;
  }

 private:
  void survey() {
    std::tie(name_, strategy_) = objects_.host().objects.strategy();
    const auto has_talks = [](const object_host::shard_state& each) { return !each.talks.empty(); };
    if (!std::ranges::any_of(objects_.host().shards, has_talks))
      return objects_.survey(loads_, nullptr);
    std::vector<std::uint64_t> hashes;
    objects_.survey(loads_, &hashes);
    number_conversations(hashes);
  }

  void number_conversations(const std::vector<std::uint64_t>& hashes) {
    constexpr std::uint32_t elsewhere = balancer::conversation::elsewhere;
    keyed_table<std::uint64_t, std::uint32_t> numbers;
    const auto number_of = [&](std::uint64_t hash) -> std::uint32_t& {
      return numbers.try_add(hash, hash, [] { return elsewhere; }).first->value;
    };
    for (const auto& shard : objects_.host().shards) {
      for (const object_host::talk& each : shard.talks) number_of(each.from) = number_of(each.to);
    }
    for (std::uint32_t object = 0; object < hashes.size(); ++object) {
      if (auto* const talker = numbers.find(hashes[object], hashes[object])) talker->value = object;
    }
    for (const auto& shard : objects_.host().shards) {
      for (const object_host::talk& each : shard.talks) {
        if (number_of(each.from) != elsewhere)
          conversations_.push_back(
              {number_of(each.from), number_of(each.to), each.rank, each.messages});
      }
    }
  }

  task<> learn_loads() {
    const std::array<double, 2> own{std::accumulate(loads_.begin(), loads_.end(), 0.0),
                                    strategy_ && strategy_->wants_all_loads() ? 1.0 : 0.0};
    bool are_all_wanted = false;
    const std::vector<std::array<double, 2>> all = co_await ranks_.allgather(own);
    for (const auto& [load, wants_all] : all) {
      rank_loads_.push_back(load);
      are_all_wanted |= wants_all != 0;
    }
    if (are_all_wanted) all_loads_ = co_await ranks_.allgather(loads_);
  }

  void decide() {
    plan_ = strategy_->decide({ranks_.rank(), rank_loads_, loads_, conversations_, all_loads_});
    const auto is_rank = [this](int rank) { return rank >= 0 && rank < ranks_.size(); };
    if (plan_.destinations.size() != loads_.size() ||
        !std::ranges::all_of(plan_.destinations, is_rank))
      throw std::runtime_error(
          fmt::format("the balancer '{}' has not given each object a rank of the group", name_));
  }

  task<> stage_arrivals() {
    parcels leaving{std::vector<std::string>(size_)};
    point_.attempt([&] {
      std::vector<encoder> records(size_);
      objects_.pack_leavers(plan_.destinations, records);
      for (std::size_t rank = 0; rank < size_; ++rank) {
        encoder full = std::move(records[rank]);
        leaving.outgoing[rank] = as_text(full.result().bytes);
        if (trace::is_on() && !leaving.outgoing[rank].empty())
          trace_move(static_cast<int>(rank), bytes_of(leaving.outgoing[rank]));
      }
    });
    std::vector<std::string> arrived =
        co_await exchange_bytes(ranks_, collective_kind::alltoall, std::move(leaving));
    point_.attempt([&] {
      for (std::string& each : arrived) {
        for_each_record(bytes_of(std::as_const(each)),
                        [this](bytes_view record) { objects_.take_arrival(record); });
        std::string().swap(each);
      }
    });
    co_await point_.agree();
  }

  void trace_move(int rank, bytes_view records) const {
    constexpr int most_keys = 8;
    int count = 0;
    std::string keys;
    for_each_record(records, [&](bytes_view record) {
      if (count++ < most_keys) keys += (keys.empty() ? "" : ", ") + objects_.key_of_record(record);
    });
    const trace::scope traced(trace::kind::user,
                              fmt::format("{} moves {} to rank {}, as {}: {}{}", name_, count, rank,
                                          plan_.reason, keys, count > most_keys ? ", ..." : ""));
  }

  task<> finish(bool has_moved) {
    parcels away{std::vector<std::string>(1)};
    point_.attempt([&] {
      encoder keys;
      objects_.finish_moves(plan_.destinations, keys);
      away.outgoing.front() = as_text(keys.result().bytes);
      for (auto& each : objects_.host().shards) each.talks.clear();
    });
    if (has_moved) {
      const std::vector<std::string> all =
          co_await exchange_bytes(ranks_, collective_kind::allgather, std::move(away));
      point_.attempt([&] { objects_.learn_locations(all); });
    }
    co_await point_.agree();
  }

  keyed_core& objects_;
  quiet_point& point_;
  const group& ranks_;
  std::size_t size_;
  std::string name_;
  std::shared_ptr<balancer> strategy_;
  std::vector<float> loads_;
  std::vector<balancer::conversation> conversations_;
  std::vector<double> rank_loads_;
  std::vector<std::vector<float>> all_loads_;
  balancer::plan plan_;
};

task<quiet_point::result> balance_at(quiet_point& point) {
  balancing steps(*point.parts.front()->as_keyed(), point);
  balance_result done = co_await steps.run();
  co_return std::make_unique<stored_value<balance_result>>(balance_result(done));
}

}  // namespace

future<balance_result> keyed_core::balance() {
  return {quiet_point::start(members, {shared_from_this()}, "the balance of " + title,
                             errc::function_threw, balance_at),
          hold::owning};
}

}  // namespace parley::detail
