// Rank 0 hands out texts of any length, and the other ranks count their words.
#include <iostream>
#include <iterator>
#include <parley/parley.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr parley::tag work{1};
constexpr parley::tag answer{2};
constexpr parley::tag stop{3};

void serve(const parley::group& world) {
  for (;;) {
    auto task = world.receive<std::string>(0, parley::any_tag).get();
    if (task.tag == stop) return;
    std::istringstream text(task.data);
    const long words = std::distance(std::istream_iterator<std::string>(text), {});
    world.send(0, words, answer).get();
  }
}

long count_words(const parley::group& world, std::vector<std::string> texts) {
  long total = 0;
  std::vector<parley::future<void>> pending;
  int worker = 0;
  for (std::string& text : texts) {
    worker = worker % (world.size() - 1) + 1;
    (void)world.send(worker, std::move(text), work);  // it owns the text, so it goes on alone
    pending.push_back(world.receive<long>(worker, answer).then([&](parley::message<long> reply) {
      total += reply.data;  // runs on this thread, inside get
    }));
  }
  for (auto& each : pending) each.get();
  return total;
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (world.size() < 2) {
    std::cerr << "This example needs at least 2 ranks.\n";
    return 2;
  }
  if (world.rank() != 0) {
    serve(world);
    return 0;
  }
  const long words = count_words(world, {"ranks negotiate", "then they talk", "", "fast"});
  for (int worker = 1; worker < world.size(); ++worker) world.send(worker, 0, stop).get();
  std::cout << words << " words\n";
  return words == 6 ? 0 : 1;
}
