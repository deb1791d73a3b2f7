// Messages and collectives of values that are encoded.
#include <map>

#include "job/job.hpp"

namespace parley::test::value_tests {
namespace {

using table = std::map<std::string, std::vector<int>>;

struct note {
  bool operator==(const note&) const = default;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(text);
  }

  std::string text;
};

TEST_CASE_METHOD(circle, "messages and collectives carry ordinary values of any size",
                 "[collectives]") {
  const std::size_t scale = GENERATE(0, 3, 20'000);
  const auto table_of = [&](int rank) {
    return table{{std::to_string(rank), std::vector<int>(scale * (rank + 1), rank)}};
  };
  const auto text_of = [&](int rank) {
    return std::string(scale * (rank % 3), static_cast<char>('a' + rank));
  };
  const int root = world.size() - 1;

  future<void> sent = world.send(next, table_of(world.rank()));
  CHECK(world.receive<table>(previous).get().data == table_of(previous));
  sent.get();

  std::string text = text_of(world.rank());
  world.broadcast(root, text).get();
  CHECK(text == text_of(root));
  table own = table_of(world.rank());
  world.broadcast(root, own).get();
  CHECK(own == table_of(root));
  CHECK(world.broadcast(0, note{text_of(world.rank() + 1)}).get() == note{text_of(1)});

  std::vector<note> notes;
  std::string joined;
  table merged;
  for (int rank = 0; rank < world.size(); ++rank) {
    notes.push_back({text_of(rank)});
    joined += text_of(rank);
    merged.merge(table_of(rank));
  }
  const bool is_root = world.rank() == root;
  CHECK(world.allgather(notes[world.rank()]).get() == notes);
  CHECK(world.gather(root, notes[world.rank()]).get() == (is_root ? notes : std::vector<note>{}));
  const auto join = [](const std::string& left, const std::string& right) { return left + right; };
  CHECK(world.reduce(root, text_of(world.rank()), join).get() == (is_root ? joined : ""));
  const auto merge = [](table left, table right) {
    left.merge(right);
    return left;
  };
  CHECK(world.allreduce(table_of(world.rank()), merge).get() == merged);
}

TEST_CASE_METHOD(circle, "a message that is no such value is an error", "[collectives]") {
  future<void> sent = world.send(next, 7);
  CHECK(failure_of(world.receive<table>(previous)) == errc::size_mismatch);
  sent.get();
  CHECK(failure_of(world.gather(world.size(), note{})) == errc::invalid_rank);
}

}  // namespace
}  // namespace parley::test::value_tests
