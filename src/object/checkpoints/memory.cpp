// Checkpoints in memory. A rank drops the old generation only once all ranks have the new one.
#include <fmt/format.h>

#include <map>

#include "object/checkpoints/blocks.hpp"
#include "parley/checkpoint.hpp"

namespace parley {
namespace detail {

struct memory_copies {
  struct generation {
    std::vector<part_label> parts;
    int savers = 0;
    std::map<int, std::string> blocks = {};  ///< By the rank that has saved them.
  };

  std::map<std::uint64_t, generation> kept;  ///< By a rising number.
};

namespace {

/// The rank that keeps the second copy: one of the next host, or else the next of this one.
int buddy_in(const group& members) {
  const member_list& list = *group_state::of(members).members;
  const int own_host = list.host_of(members.rank());
  const auto hosts = static_cast<int>(list.leaders().size());
  if (hosts == 1) return (members.rank() + 1) % members.size();
  std::vector<int> candidates;
  std::size_t place = 0;
  for (int rank = 0; rank < members.size(); ++rank) {
    if (list.host_of(rank) == (own_host + 1) % hosts) candidates.push_back(rank);
    if (list.host_of(rank) == own_host && rank < members.rank()) ++place;
  }
  return candidates[place % candidates.size()];
}

task<quiet_point::result> save_copies(quiet_point& point, std::shared_ptr<memory_copies> copies) {
  const group& ranks = point.ranks();
  const std::uint64_t latest = copies->kept.empty() ? 0 : copies->kept.rbegin()->first;
  const std::uint64_t number = 1 + co_await ranks.allreduce(latest, op::max);
  memory_copies::generation made{labels_of(point), ranks.size()};
  parcels leaving{std::vector<std::string>(static_cast<std::size_t>(ranks.size()))};
  point.attempt([&] {
    std::string& own = made.blocks[ranks.rank()];
    own.push_back('.');  // never empty, so that its arrival shows
    save_blocks(point, [&own](record_block block) {
      const std::array<std::uint64_t, 2> head{block.part, block.records.size()};
      own.append(as_text(bytes_of(head))).append(as_text(block.records));
    });
    if (ranks.size() > 1) leaving.outgoing[static_cast<std::size_t>(buddy_in(ranks))] = own;
  });
  co_await point.agree();
  std::vector<std::string> arrived =
      co_await exchange_bytes(ranks, collective_kind::alltoall, std::move(leaving));
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (std::string& blocks = arrived[static_cast<std::size_t>(rank)]; !blocks.empty())
      made.blocks[rank] = std::move(blocks);
  }
  copies->kept[number] = std::move(made);
  co_await point.agree();
  copies->kept.erase(copies->kept.begin(), copies->kept.find(number));
  co_return nullptr;
}

struct held_copy {
  std::uint64_t number;
  std::int32_t saver;
  std::int32_t savers;
};

/// The newest generation that is whole, and for each of its savers a rank that holds the blocks.
std::pair<std::uint64_t, std::map<int, int>> choose_generation(
    const std::vector<std::vector<held_copy>>& held) {
  std::map<std::uint64_t, std::pair<int, std::map<int, int>>, std::greater<>> generations;
  for (std::size_t rank = 0; rank < held.size(); ++rank) {
    for (const auto& [number, saver, savers] : held[rank]) {
      generations[number].first = savers;
      generations[number].second.emplace(saver, static_cast<int>(rank));
    }
  }
  for (const auto& [number, found] : generations) {
    if (std::cmp_equal(found.second.size(), found.first)) return {number, found.second};
  }
  throw std::runtime_error(generations.empty() ? "nothing has been saved"
                                               : "both copies of some records are lost");
}

task<quiet_point::result> restore_copies(quiet_point& point,
                                         std::shared_ptr<memory_copies> copies) {
  const group& ranks = point.ranks();
  std::vector<held_copy> own;
  for (const auto& [number, each] : copies->kept) {
    for (const auto& [saver, blocks] : each.blocks) own.push_back({number, saver, each.savers});
  }
  const std::vector<std::vector<held_copy>> held = co_await ranks.allgather(own);
  const memory_copies::generation* chosen = nullptr;
  std::vector<decoder> served;
  std::uint64_t number = 0;
  std::map<int, int> holders;
  point.attempt([&] { std::tie(number, holders) = choose_generation(held); });
  co_await point.agree();
  if (const auto found = copies->kept.find(number); found != copies->kept.end())
    chosen = &found->second;
  for (const auto& [saver, holder] : holders) {
    if (holder == ranks.rank()) served.emplace_back(bytes_of(chosen->blocks.at(saver)).subspan(1));
  }
  // A rank that was lost in the middle of the saving may have left this one without it.
  std::vector<part_label> labels = chosen != nullptr ? chosen->parts : std::vector<part_label>();
  co_await ranks.broadcast(holders.begin()->second, labels);

  const block_source source = [&]() -> std::optional<record_block> {
    while (!served.empty() && served.back().is_at_end()) served.pop_back();
    if (served.empty()) return std::nullopt;
    const auto [part, size] = decode_value<std::array<std::uint64_t, 2>>(served.back());
    return record_block{static_cast<std::uint32_t>(part), served.back().take(size)};
  };
  const bool is_all = labels.size() == point.parts.size();
  co_await restore_blocks(point, std::move(labels), source);

  // After a loss some records have only one copy.
  if (is_all && std::cmp_not_equal(holders.size(), ranks.size()))
    co_await save_copies(point, copies);
  co_return nullptr;
}

}  // namespace
}  // namespace detail

memory_checkpoint::memory_checkpoint() : copies_(std::make_shared<detail::memory_copies>()) {}

future<void> memory_checkpoint::start_saving(const group& members, detail::part_list parts) {
  return {detail::quiet_point::start(
              members, std::move(parts), "the checkpoint to memory", errc::checkpoint_failed,
              [copies = copies_](auto& point) { return detail::save_copies(point, copies); }),
          detail::hold::borrowing};
}

future<void> memory_checkpoint::start_restoring(const group& members, detail::part_list parts) {
  return {detail::quiet_point::start(
              members, std::move(parts), "the restore from memory", errc::checkpoint_failed,
              [copies = copies_](auto& point) { return detail::restore_copies(point, copies); }),
          detail::hold::borrowing};
}

}  // namespace parley
