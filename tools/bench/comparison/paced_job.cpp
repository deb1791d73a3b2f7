#include "comparison/paced_job.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace parley::bench {

namespace {

constexpr seconds launcher_limit{60};

std::string path_of(const detail::descriptor& end) {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), end.get());
}

}  // namespace

paced_job::pipe::pipe() {
  std::array<int, 2> ends{};
  detail::checked(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK), "pipe2");
  reader = detail::descriptor{ends[0]};
  writer = detail::descriptor{ends[1]};
}

paced_job::paced_job(const contender& who, const std::vector<std::string>& benchmarks,
                     seconds duration)
    : duration_(duration),
      ranks_(who.job() +
                 command{std::string(turns::option), path_of(words_.reader),
                         path_of(arrivals_.writer), std::to_string(duration.count())} +
                 benchmarks,
             who.environment) {
  await_ranks(launcher_limit);
}

void paced_job::take_turn(turns::word what) {
  tell_ranks(what);
  // A benchmark may sample several quantities, and its samples may outlast the duration.
  await_ranks(seconds{10} + 8 * duration_);
}

std::vector<series> paced_job::finish() {
  tell_ranks(turns::word::run);
  return read_series(ranks_.finish(launcher_limit));
}

void paced_job::tell_ranks(turns::word what) const {
  const std::array words{what, what};
  detail::checked(::write(words_.writer.get(), words.data(), words.size()), "starting a turn");
}

void paced_job::await_ranks(seconds limit) {
  const int arrivals = arrivals_.reader.get();
  for (int rank = 0; rank < 2; ++rank) {
    if (ranks_.ends_within(limit, arrivals)) {
      ranks_.finish(limit);
      throw std::runtime_error("it ended before its last benchmark");
    }
    if (char arrived = 0; ::read(arrivals, &arrived, 1) != 1) {
      throw std::runtime_error(fmt::format("it took more than {:.0f} s", limit.count()));
    }
  }
}

}  // namespace parley::bench
