// Rank 0 makes the file, and the others open it through /proc. Where any cannot, as in containers
// with their own process numbers, the group keeps to messages.
#include "collective/shared_opening.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "collective/choice.hpp"

namespace parley::detail {
namespace {

struct file_offer {
  std::int32_t process = 0;  ///< Zero if there is no file.
  std::int32_t number = 0;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  [[nodiscard]] bool is_of(const struct stat& found) const noexcept {
    return found.st_dev == device && found.st_ino == inode;
  }
};

// A program that has asked for another transport gets that.
bool has_chosen_shared_memory(const collective_group& members) {
  return members.engine->uses_transports() &&
         members.engine->path_to(members.job_rank(members.rank == 0 ? 1 : 0)).transport == "shm";
}

file_offer offer_of(const descriptor& file) {
  struct stat status {};
  checked(::fstat(file.get(), &status), "fstat");
  return {::getpid(), file.get(), status.st_dev, status.st_ino};
}

// The number may be a stranger's here, and merely opening its file could have an effect.
descriptor open_offered(const file_offer& offer) {
  const std::string path = fmt::format("/proc/{}/fd/{}", offer.process, offer.number);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !offer.is_of(status)) return {};
  descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &status) != 0 || !offer.is_of(status)) return {};
  return file;
}

}  // namespace

routine open_shared_area(team all) {
  collective_group& members = all.run->members();
  const bool is_willing = has_chosen_shared_memory(members);
  descriptor file;
  file_offer offer;
  try {
    if (is_willing && all.rank == 0) {
      file = shared_area::make_file(all.size);
      offer = offer_of(file);
    }
  } catch (const std::system_error&) {
    // It offers none.
  }
  co_await broadcast(all, 0, bytes_of(offer));

  std::unique_ptr<shared_area> area;
  try {
    if (is_willing && offer.process != 0 && !all.has_failed()) {
      if (all.rank != 0) file = open_offered(offer);
      if (file) area = shared_area::map(file, all.rank, all.size);
    }
  } catch (const std::system_error&) {
    // It tells the others that it has none.
  }
  std::vector<std::uint8_t> has_area(static_cast<std::size_t>(all.size), area ? 1 : 0);
  co_await allgather(all, output_parts(bytes_of(has_area), all.size));
  members.shared->is_refused = all.has_failed() || std::ranges::count(has_area, 0) != 0;
  if (!members.shared->is_refused) members.shared->area = std::move(area);
}

}  // namespace parley::detail
