// Each rank passes a type of its own to a function on the next rank, and gets one back.
#include <iostream>
#include <parley/parley.hpp>
#include <string>
#include <vector>

namespace {

struct series {
  std::string name;
  std::vector<double> values;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, values);  // both writes and reads; list every member
  }
};

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int next = (world.rank() + 1) % world.size();

  const auto doubled = world.function("doubled", [](series given) {
    for (double& value : given.values) value *= 2;
    return given;
  });
  const series result = doubled.call(next, series{"pressure", {1, 2, 3}}).get();
  world.quiesce().get();  // keeps `doubled` registered until every rank has its result

  if (world.rank() == 0) std::cout << result.name << " ends with " << result.values.back() << '\n';
  return result.name == "pressure" && result.values == std::vector<double>{2, 4, 6} ? 0 : 1;
}
