// Checkpoints in a folder. New data goes into new files, and one rename makes them the checkpoint.
#include <fmt/format.h>

#include "base/files.hpp"
#include "base/hash.hpp"
#include "base/outputs.hpp"
#include "object/checkpoints/files.hpp"
#include "parley/checkpoint.hpp"

namespace parley {
namespace detail {
namespace {

std::string read_manifest(const std::string& folder) {
  if (!has_checkpoint(folder))
    throw std::runtime_error("there is no " + checkpoint_manifest::path_in(folder).string());
  return read_file(checkpoint_manifest::path_in(folder));
}

/// Keeps all if it cannot tell which files the folder's checkpoint needs.
void remove_stale_data(const std::string& folder) try {
  std::optional<std::uint64_t> kept;
  if (has_checkpoint(folder))
    kept = checkpoint_manifest::parse(read_manifest(folder), folder).generation;
  remove_data(folder, [kept](std::uint64_t generation) { return generation != kept; });
} catch (const std::runtime_error&) {
  return;
}

void commit(const std::string& folder, const checkpoint_manifest& whole) {
  for (std::size_t rank = 0; rank < whole.sizes.size(); ++rank) {
    const std::filesystem::path data = data_path(folder, whole.generation, rank);
    if (!std::filesystem::exists(data)) {
      throw std::runtime_error(fmt::format(
          "rank 0 does not see {}, which rank {} has written; use a folder that all hosts share",
          data.string(), rank));
    }
  }
  whole.write(folder);
}

task<quiet_point::result> write_at(quiet_point& point, std::string folder) {
  const group& ranks = point.ranks();
  const bool is_first = ranks.rank() == 0;
  std::optional<output_lock> lock;
  checkpoint_manifest whole{.parts = labels_of(point)};
  point.attempt([&] {
    if (!is_first) return;
    std::filesystem::create_directories(folder);
    if (lock.emplace(folder + "/parley-checkpoint.lock").is_held_by_another())
      throw std::runtime_error("another job is writing a checkpoint there");
    remove_stale_data(folder);
    whole.generation = random_word();
  });
  co_await point.agree();
  co_await ranks.broadcast(0, whole.generation);

  std::uint64_t size = 0;
  point.attempt([&] {
    data_writer file(folder, whole.generation, static_cast<std::size_t>(ranks.rank()));
    save_blocks(point, [&file](record_block block) { file.write(block); });
    size = file.finish();
  });
  std::exception_ptr failure;
  try {
    co_await point.agree();
    whole.sizes = co_await ranks.allgather(size);
    if (is_first) point.attempt([&] { commit(folder, whole); });
  } catch (const error&) {
    failure = std::current_exception();
  }
  if (is_first) remove_stale_data(folder);
  lock.reset();
  // A rank that had its error now could end the job while rank 0 tidies up.
  co_await ranks.barrier();
  if (failure) std::rethrow_exception(failure);
  co_await point.agree();
  co_return nullptr;
}

task<quiet_point::result> read_at(quiet_point& point, std::string folder) {
  const group& ranks = point.ranks();
  std::string text;
  if (ranks.rank() == 0) point.attempt([&] { text = read_manifest(folder); });
  co_await point.agree();
  co_await ranks.broadcast(0, text);
  checkpoint_manifest whole;
  point.attempt([&] { whole = checkpoint_manifest::parse(text, folder); });

  auto next_file = static_cast<std::size_t>(ranks.rank());
  std::optional<data_reader> file;
  const block_source source = [&]() -> std::optional<record_block> {
    for (;;) {
      if (const auto block = file ? file->next() : std::nullopt) return block;
      if (next_file >= whole.sizes.size()) return std::nullopt;
      file.emplace(folder, whole,
                   std::exchange(next_file, next_file + static_cast<std::size_t>(ranks.size())));
    }
  };
  co_await restore_blocks(point, whole.parts, source);
  co_return nullptr;
}

future<void> start_in_folder(const group& members, const char* purpose, std::string folder,
                             part_list parts,
                             task<quiet_point::result> (*work)(quiet_point&, std::string)) {
  if (folder.empty())
    return {refuse({errc::invalid_argument, "the folder of a checkpoint has no name"}),
            hold::owning};
  // The program may change its working directory before the work begins.
  return {quiet_point::start(members, std::move(parts), fmt::format("{} '{}'", purpose, folder),
                             errc::checkpoint_failed,
                             [work, path = std::filesystem::absolute(folder)](quiet_point& point) {
                               return work(point, path);
                             }),
          hold::borrowing};
}

}  // namespace

future<void> write_checkpoint(const group& members, std::string folder, part_list parts) {
  return start_in_folder(members, "the checkpoint to", std::move(folder), std::move(parts),
                         write_at);
}

future<void> read_checkpoint(const group& members, std::string folder, part_list parts) {
  return start_in_folder(members, "the restore from", std::move(folder), std::move(parts), read_at);
}

}  // namespace detail

bool has_checkpoint(const std::string& folder) {
  return std::filesystem::exists(detail::checkpoint_manifest::path_in(folder));
}

}  // namespace parley
