// Checkpoints within one job. tests/command/objects.cpp has kills, full disks and other jobs.
#include <filesystem>
#include <fstream>
#include <random>

#include "job/job.hpp"
#include "support/scratch.hpp"

namespace parley::test::checkpoint_tests {
namespace {

namespace fs = std::filesystem;

struct cell {
  [[nodiscard]] std::size_t size() const { return values.size(); }
  [[nodiscard]] double load() const { return static_cast<double>(values.size()); }
  void clear() { values.clear(); }

  std::vector<int> values;
};

struct state {
  explicit state(const group& all) : ranks(all) {}

  void fill() {
    for (int key = ranks.rank(); key < 200; key += ranks.size()) {
      cells.insert(key, {std::vector<int>(key == 7 ? 300'000 : key, key)});
      words.add(std::to_string(key % 10), key);
    }
    step = 12;
    cells.balance().get();
  }

  void spoil() {
    cells.broadcast<&cell::clear>();
    words.add("more");
    step = 0;
    ranks.quiesce().get();
  }

  [[nodiscard]] bool is_filled() const {
    const bool is_right = step == 12 && cells.size().get() == 200 && words.size().get() == 10 &&
                          words.count("3").get() == 1960 &&
                          cells.reduce<&cell::size>(op::sum).get() == 300'000 + 199 * 100 - 7;
    ranks.quiesce().get();
    return is_right;
  }

  group ranks;
  collection<int, cell> cells{ranks, "cells"};
  distributed_counter<std::string> words{ranks, "words"};
  int step = 0;
};

struct saved_state : circle {
  saved_state() {
    world.broadcast(0, folder).get();
    all.fill();
    checkpoint(world, folder, all.cells, all.words, all.step).get();
  }
  saved_state(const saved_state&) = delete;
  ~saved_state() { world.quiesce().get(); }

  future<void> load() { return restore(world, folder, all.cells, all.words, all.step); }

  /// The largest data file, or the manifest.
  [[nodiscard]] fs::path file(bool is_data) const {
    fs::path largest = fs::path(folder) / "parley-checkpoint.json";
    for (const auto& each : fs::directory_iterator(folder)) {
      if (is_data && each.file_size() > fs::file_size(largest)) largest = each.path();
    }
    return largest;
  }

  /// Rank 0 changes the file while the others wait.
  void alter(const fs::path& path, const std::function<void(std::string&)>& change) const {
    world.barrier().get();
    if (world.rank() == 0) {
      std::string bytes = scratch.read("saved/" + path.filename().string());
      change(bytes);
      scratch.write("saved/" + path.filename().string(), bytes);
    }
    world.barrier().get();
  }

  scratch_folder scratch;
  std::string folder = scratch.path("saved");
  state all{world};
};

TEST_CASE_METHOD(saved_state, "a checkpoint replaces the last, and restores all or some parts",
                 "[.objects][any-balancer]") {
  checkpoint(world, folder, all.step, all.words, all.cells).get();
  CHECK(std::distance(fs::directory_iterator(folder), {}) <= world.size() + 2);
  all.spoil();
  CHECK(!all.is_filled());
  restore(world, folder, all.words).get();
  CHECK(!all.is_filled());
  load().get();
  CHECK(all.is_filled());

  const group half = world.split(world.rank() % 2, 0).get();
  state other(half);
  restore(half, folder, other.cells, other.words, other.step).get();
  CHECK(other.is_filled());
}

TEST_CASE_METHOD(saved_state, "a damaged checkpoint is refused by its file, and changes nothing",
                 "[.objects]") {
  all.step = 5;
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    const fs::path path = file(trial % 3 != 0);
    const std::size_t size = fs::file_size(path);
    const std::size_t place = random() % (trial % 4 == 1 ? 24 : size - 2);
    std::string whole;
    alter(path, [&](std::string& bytes) {
      whole = bytes;
      if (trial % 2 == 0) return bytes.resize(place);
      bytes[place] = static_cast<char>(bytes[place] ^ 1);
    });
    CHECK_THAT(text_of_failure(errc::checkpoint_failed, load()), mentions(path.filename()));
    CHECK(all.step == 5);
    alter(path, [&](std::string& bytes) { bytes = whole; });
  }
  all.step = 12;
  CHECK(all.is_filled());
}

TEST_CASE_METHOD(saved_state, "a checkpoint of other parts, types or formats is refused",
                 "[.objects]") {
  const auto refusal = [](future<void> attempt) {
    return text_of_failure(errc::checkpoint_failed, attempt);
  };
  const distributed_set<int> absent(world, "absent");
  double number = 0;
  CHECK_THAT(refusal(restore(world, folder, absent)),
             mentions(folder) && mentions("it has no set 'absent'"));
  CHECK_THAT(refusal(restore(world, folder, all.cells, number)),
             mentions("its variable 1 is int, but the program's is double"));
  CHECK_THAT(refusal(restore(world, folder + "/none", number)),
             mentions("there is no " + folder + "/none/parley-checkpoint.json"));
  {
    const group others = world.duplicate().get();
    const collection<long, cell> cells(others, "cells");
    CHECK_THAT(refusal(restore(others, folder, cells)),
               mentions("its collection 'cells' is int -> "));
    CHECK(failure_of(restore(world, folder, cells)) == errc::invalid_argument);
  }
  alter(file(false), [](std::string& text) {
    text.replace(text.find("\"format_version\": 1"), 19, "\"format_version\": 2");
  });
  CHECK_THAT(refusal(load()), mentions("parley-checkpoint.json has the format 2"));
  CHECK(all.is_filled());
}

TEST_CASE_METHOD(saved_state, "a manifest may have other spaces and line ends", "[.objects]") {
  alter(file(false), [](std::string& text) {
    for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos; at += 5)
      text.replace(at, 1, " \r\n\r\n");
  });
  all.spoil();
  load().get();
  CHECK(all.is_filled());
}

TEST_CASE_METHOD(circle, "a checkpoint in memory rolls back, as often as it is asked",
                 "[.objects]") {
  state all(world);
  memory_checkpoint kept;
  CHECK_THAT(text_of_failure(errc::checkpoint_failed, kept.restore(world, all.step)),
             mentions("nothing has been saved"));
  all.fill();
  kept.save(world, all.cells, all.words, all.step).get();
  for (int round = 0; round < 2; ++round) {
    all.spoil();
    kept.restore(world, all.cells, all.words, all.step).get();
    CHECK(all.is_filled());
  }

  const task_graph graph(world);
  remote<int> result = graph.define("one", [] { return 1; }).submit(0);
  CHECK_THAT(text_of_failure(errc::checkpoint_failed, kept.save(world, result)),
             mentions("a remote cannot be stored"));
}

}  // namespace
}  // namespace parley::test::checkpoint_tests
