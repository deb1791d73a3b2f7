#include "collective/shared_area.hpp"

namespace parley::detail {
namespace {

// Each is a mapping, and holds up to 265 KiB for each rank.
constexpr int most_areas = 32;
std::atomic<int> areas_mapped{0};

}  // namespace

descriptor shared_area::make_file(int ranks) {
  return make_shared_file(sizeof(ring) * static_cast<std::size_t>(ranks));
}

std::unique_ptr<shared_area> shared_area::map(const descriptor& file, int rank, int ranks) {
  if (areas_mapped.load(std::memory_order_relaxed) >= most_areas) return nullptr;
  return std::unique_ptr<shared_area>(new shared_area(file, rank, ranks));
}

shared_area::shared_area(const descriptor& file, int rank, int ranks)
    : memory_(file),
      rings_(reinterpret_cast<ring*>(memory_.bytes().data())),
      rank_(rank),
      ranks_(ranks) {
  if (memory_.bytes().size() != sizeof(ring) * static_cast<std::size_t>(ranks)) {
    throw std::system_error(std::make_error_code(std::errc::bad_message), "the area's file");
  }
  memory_.keep_out_of_core_dumps();
  ++areas_mapped;
}

shared_area::~shared_area() { --areas_mapped; }

bool shared_area::ask_for_wake_up(int rank) noexcept {
  return (rings_[rank].sleepers.fetch_or(bit_of(rank_)) & bit_of(rank_)) == 0;
}

void shared_area::withdraw_wake_up(int rank) noexcept {
  rings_[rank].sleepers.fetch_and(~bit_of(rank_), std::memory_order_relaxed);
}

bool shared_area::is_last_on(int cpu) noexcept {
  rings_[rank_].waits_in.store(round_ + 1, std::memory_order_relaxed);
  rings_[rank_].cpu.store(cpu, std::memory_order_relaxed);
  return std::all_of(rings_, rings_ + ranks_, [&](const ring& each) {
    return each.cpu.load(std::memory_order_relaxed) != cpu ||
           each.waits_in.load(std::memory_order_relaxed) == round_ + 1;
  });
}

void shared_area::find_slowest_reader() noexcept {
  ended_by_all_ = round_;
  for (int reader = 0; reader < ranks_; ++reader) {
    // Acquiring proves that the reader has left the posts of those rounds.
    const std::uint64_t ended = rings_[reader].rounds_ended.load(std::memory_order_acquire);
    if (ended >= ended_by_all_ || (gone_ & bit_of(reader)) != 0) continue;
    ended_by_all_ = ended;
    awaited_ = reader;
  }
}

void shared_area::populate_data() noexcept {
  has_used_data_ = true;
  populate(rings_[rank_].data);
}

}  // namespace parley::detail
