#include "object/checkpoints/blocks.hpp"

#include <fmt/format.h>

namespace parley::detail {
namespace {

constexpr std::size_t usual_block_size = std::size_t{512} << 10U;  // it stays in the cache
constexpr std::size_t bytes_per_round = std::size_t{16} << 20U;

/// Names the part in whatever `work` throws.
void about_part(const std::string& name, const std::function<void()>& work) try {
  work();
} catch (const std::exception& failed) {
  throw std::runtime_error(fmt::format("{}: {}", name, failed.what()));
}

class record_router {
 public:
  record_router(quiet_point& point, std::vector<part_label> saved)
      : point_(point), saved_(std::move(saved)), parts_(saved_.size()) {}

  void match_parts() {
    const std::vector<part_label> wanted = labels_of(point_);
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      const auto& [name, type] = wanted[index];
      const auto found = std::ranges::find(saved_, name, &part_label::name);
      if (found == saved_.end()) throw std::runtime_error("it has no " + name);
      if (found->type != type)
        throw std::runtime_error(
            fmt::format("its {} is {}, but the program's is {}", name, found->type, type));
      parts_[static_cast<std::size_t>(found - saved_.begin())] = point_.parts[index].get();
    }
  }

  /// Stages this rank's records, and adds the others to `outgoing`. Says whether more may come.
  bool read_round(const block_source& source, std::vector<std::string>& outgoing) {
    for (std::size_t bytes = 0; bytes < bytes_per_round;) {
      const std::optional<record_block> block = source();
      if (!block) return false;
      bytes += block->records.size();
      if (parts_.at(block->part) != nullptr)
        about_part(saved_[block->part].name, [&] { route(*block, outgoing); });
    }
    return true;
  }

  void stage_arrivals(const std::string& arrived) {
    for (decoder in(bytes_of(arrived)); !in.is_at_end();) {
      const auto part = decode_value<std::uint32_t>(in);
      const bytes_view record = in.take(in.read_count(1));
      try {
        parts_.at(part)->stage(record);
      } catch (...) {
        about_part(saved_.at(part).name, [] { throw; });
      }
    }
  }

 private:
  void route(const record_block& block, std::vector<std::string>& outgoing) {
    saved_part& part = *parts_[block.part];
    for_each_record(block.records, [&](bytes_view record) {
      const auto send_to = [&](int rank) {
        if (rank == point_.ranks().rank()) return part.stage(record);
        std::array<std::byte, sizeof block.part + count_size(long_count)> head;
        const std::byte* const end =
            write_count(direct_codec::write(head.data(), block.part), record.size());
        outgoing[static_cast<std::size_t>(rank)]
            .append(as_text({head.data(), end}))
            .append(as_text(record));
      };
      if (const int home = part.home_of_record(record); home != saved_part::every_rank)
        return send_to(home);
      for (int rank = 0; rank < point_.ranks().size(); ++rank) send_to(rank);
    });
  }

  quiet_point& point_;
  std::vector<part_label> saved_;
  std::vector<saved_part*> parts_;  // by label; null if the program does not ask for it
};

}  // namespace

std::vector<part_label> labels_of(const quiet_point& point) {
  std::vector<part_label> labels;
  int variables = 0;
  for (const auto& each : point.parts) {
    const keyed_core* const keyed = each->as_keyed();
    labels.push_back(
        {keyed != nullptr ? keyed->title : fmt::format("variable {}", ++variables), each->type()});
  }
  return labels;
}

void save_blocks(const quiet_point& point, const std::function<void(record_block)>& take) {
  const std::vector<part_label> labels = labels_of(point);
  encoder out;
  out.readers = encoder::stored;
  for (std::uint32_t part = 0; part < labels.size(); ++part) {
    const auto hand_on = [&](std::size_t least) {
      if (out.result().bytes.size() < least) return;
      take({part, out.result().bytes});
      out.clear();
    };
    about_part(labels[part].name, [&] {
      point.parts[part]->save(out, [&] { hand_on(usual_block_size); });
      hand_on(1);
    });
  }
}

task<> restore_blocks(quiet_point& point, std::vector<part_label> saved, block_source source) {
  const group& ranks = point.ranks();
  record_router router(point, std::move(saved));
  point.attempt([&] { router.match_parts(); });
  for (int has_more = 1; has_more != 0;) {
    parcels leaving{std::vector<std::string>(static_cast<std::size_t>(ranks.size()))};
    has_more = 0;
    point.attempt([&] { has_more = router.read_round(source, leaving.outgoing) ? 1 : 0; });
    const std::vector<std::string> arrived =
        co_await exchange_bytes(ranks, collective_kind::alltoall, std::move(leaving));
    point.attempt([&] {
      for (const std::string& each : arrived) router.stage_arrivals(each);
    });
    co_await point.agree();
    has_more = co_await ranks.allreduce(has_more, op::max);
  }
  point.attempt([&] {
    for (const auto& each : point.parts) each->end_staging(true);
  });
  co_await point.agree();
}

}  // namespace parley::detail
