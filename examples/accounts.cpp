// accounts [FOLDER]
//
// One object that all ranks use, wherever it lives.
#include <iostream>
#include <parley/parley.hpp>

struct account {
  long total = 0;
  void add(long amount) { total += amount; }
  [[nodiscard]] long read() const { return total; }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(total);
  }
};

int main(int count, char** words) {
  const std::string folder = count > 1 ? words[1] : "saved";
  const parley::runtime runtime;
  const parley::group world = runtime.world();

  parley::collection<std::string, account> accounts(world, "accounts");  // on every rank
  if (world.rank() == 0) accounts.insert("ada", account{});              // from any rank
  world.quiesce().get();

  accounts["ada"].post<&account::add>(5);  // wherever it lives
  world.quiesce().get();
  accounts.balance().get();  // collective
  const long total = accounts["ada"].call<&account::read>().get();

  parley::checkpoint(world, folder, accounts).get();
  parley::restore(world, folder, accounts).get();  // also in a job of another size

  if (world.rank() == 0) std::cout << "ada has " << total << '\n';
  return total == 5L * world.size() ? 0 : 1;
}
