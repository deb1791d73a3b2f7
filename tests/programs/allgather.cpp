// Exchanges awkward values through the PMI client alone, under a hail of signals, and prints "ok".
#include <fmt/format.h>
#include <sys/time.h>

#include <csignal>
#include <random>
#include <string>

#include "base/environment.hpp"
#include "bootstrap/pmi/client.hpp"

namespace {

using namespace parley::detail;

/// Every third rank says the same, and rank 1 says nothing.
std::string value_of(int rank, std::size_t length) {
  std::minstd_rand random(static_cast<unsigned>(rank % 3 == 0 ? 1 : rank + 1));
  std::string bytes(rank == 1 ? 0 : length, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

void interrupt_often() {
  struct sigaction action {};  // Without SA_RESTART.
  action.sa_handler = [](int) {};
  ::sigaction(SIGALRM, &action, nullptr);
  const itimerval period{.it_interval = {.tv_usec = 1000}, .it_value = {.tv_usec = 1000}};
  ::setitimer(ITIMER_REAL, &period, nullptr);
}

int number_in(const char* name) { return whole_number(variable(name)).value(); }

}  // namespace

int main() {
  interrupt_often();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{25};
  pmi::client job(descriptor(number_in("PMI_FD")),
                  {.rank = number_in("PMI_RANK"), .size = number_in("PMI_SIZE")}, deadline);
  for (const std::size_t length : {0U, 1U, 2U, 3U, 700U, 30000U}) {
    const auto values = job.gather({value_of(job.rank(), length)}, deadline).at(0);
    for (int rank = 0; rank < job.size(); ++rank) {
      if (values[rank] != value_of(rank, length)) return 1;
    }
  }
  job.leave();
  fmt::print("ok\n");
}
