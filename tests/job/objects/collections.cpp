// Objects with keys: their methods, their failures, and moving them.
#include <atomic>
#include <map>
#include <thread>

#include "job/job.hpp"

namespace parley::test::collection_tests {
namespace {

using namespace std::chrono_literals;

std::atomic<int> living{0};
std::atomic<bool> refuses_to_load{false};
std::optional<promise<void>> release;

struct ledger {
  using me = self<int, ledger>;

  void add(long amount) { total += amount; }
  [[nodiscard]] long read() const { return total; }
  void fail(const std::string& text) { throw std::runtime_error(text + std::to_string(total)); }
  void append(int sender, int number) { is_ordered &= ++last[sender] == number; }
  [[nodiscard]] int disorder() const { return is_ordered ? 0 : 1; }
  [[nodiscard]] int own_key(const me& own) const { return own.key() + static_cast<int>(total); }

  void relay(const me& own, int keys, int hops) {
    ++total;
    if (hops > 1) own[(own.key() + 1) % keys].post<&ledger::relay>(keys, hops - 1);
  }

  task<long> add_from(me own, int other) {
    const long theirs = co_await own[other].call<&ledger::read>();
    co_return total += theirs;
  }

  task<long> await_release() {
    future<void> released = release->get_future();
    co_await released;
    co_return total;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(total, last, is_ordered);
    if (Archive::is_loading::value && refuses_to_load) throw std::runtime_error("it will not load");
  }

  long total = 0;
  std::map<int, int> last = {};
  bool is_ordered = true;
  std::shared_ptr<void> life{(++living, nullptr), [](void* /*none*/) { --living; }};
};

struct weight {
  [[nodiscard]] double load() const { return amount; }
  void talk(const self<int, weight>& own, int partner) const { own[partner].post<&weight::hear>(); }
  void hear() {}

  double amount = 1;
};

struct spinner {
  void spin(int microseconds) {
    for (const auto end = std::chrono::steady_clock::now() + microseconds * 1us;
         std::chrono::steady_clock::now() < end;)
      ++turns;
  }

  long turns = 0;
};

const homes<int> all_on_first = [](int /*key*/, int /*ranks*/) { return 0; };

struct ledgers : circle {
  explicit ledgers(int count, bool is_pooled = false, homes<int> first = {})
      : pool(world, {.threads = 3}),
        all(world, "ledgers", is_pooled ? on(pool) : on(application), std::move(first)) {
    for (int key = world.rank(); key < count; key += world.size()) all.insert(key, {});
    world.quiesce().get();
  }
  ledgers(const ledgers&) = delete;
  ~ledgers() { world.quiesce().get(); }

  task_pool pool;
  collection<int, ledger> all;
};

TEST_CASE("methods run by key, for all, and in each sender's order", "[.objects][any-balancer]") {
  const ledgers on(50, GENERATE(false, true));
  const int ranks = on.world.size();
  for (int number = 1; number <= 300; ++number) {
    for (int key = 0; key < 50; ++key) on.all[key].post<&ledger::append>(on.world.rank(), number);
    if (number % 100 == 0) on.all.balance().get();
  }
  on.all.broadcast<&ledger::add>(2);
  on.all[7].post<&ledger::relay>(50, 500);
  on.world.quiesce().get();
  CHECK(on.all.size().get() == 50);
  CHECK(on.all.reduce<&ledger::disorder>(op::sum).get() == 0);
  CHECK(on.all.reduce<&ledger::read>(std::plus<>{}).get() == 600L * ranks);
  CHECK(on.all[3].call<&ledger::own_key>().get() == 3 + 12 * ranks);
  std::size_t seen = 0;
  on.all.for_each_local([&](int key, const ledger& each) {
    CHECK(on.all[key].rank() == on.world.rank());
    CHECK(each.last == std::map<int, int>([&] {
            std::map<int, int> expected;
            for (int rank = 0; rank < ranks; ++rank) expected[rank] = 300;
            return expected;
          }()));
    ++seen;
  });
  CHECK(seen == on.all.local_size());
}

TEST_CASE("a method may be a coroutine, and its object outlives an erasure", "[.objects]") {
  {
    const ledgers on(2 * everyone().size(), GENERATE(false, true),
                     in_blocks{2UL * everyone().size()});
    const int own = 2 * on.world.rank();
    CHECK(on.all[own].rank() == on.world.rank());
    on.all[own].call<&ledger::add>(5).get();
    on.world.barrier().get();
    CHECK(on.all[own + 1].call<&ledger::add_from>(2 * on.next).get() == 5);
    on.world.barrier().get();

    release.emplace();
    future<long> suspended = on.all[own].call<&ledger::await_release>();
    on.all[own].call<&ledger::add>(1).get();
    CHECK(on.all.try_erase(own).get());
    CHECK(!on.all.contains(own).get());
    CHECK(living == 2);
    release->set_value();
    CHECK(suspended.get() == 6);
    on.world.quiesce().get();
    CHECK(living == 1);
  }
  release.reset();
  CHECK(living == 0);
}

TEST_CASE("a bad key or a method that throws names the collection and the key", "[.objects]") {
  const ledgers on(4, GENERATE(false, true));
  const std::string missing = text_of_failure(errc::no_such_key, on.all[99].call<&ledger::read>());
  CHECK_THAT(missing, mentions("collection 'ledgers' on rank") && mentions("has no key 99"));
  const std::string thrown =
      text_of_failure(errc::function_threw, on.all[2].call<&ledger::fail>("broke at "));
  CHECK_THAT(thrown, mentions("'ledgers'") && mentions("ledger::fail of the key 2: broke at 0"));
  CHECK(!on.all.try_insert(2, {.total = 9}).get());
  CHECK(!on.all.try_erase(99).get());
  CHECK(on.all[2].call<&ledger::read>().get() == 0);
  CHECK_THROWS_WITH((collection<int, ledger>(on.world, "ledgers")),
                    mentions("collection 'ledgers' is registered twice"));

  const collection<int, weight> blocks(on.world, "blocks", in_blocks{10});
  CHECK_THROWS_WITH(blocks.insert(10, {}),
                    mentions("collection 'blocks' has no place for the key 10"));
}

TEST_CASE("a walk holds back what arrives", "[.objects]") {
  const ledgers on(40, GENERATE(false, true));
  on.all.for_each_local([&](int key, const ledger& each) {
    for (int post = 0; post < 2000; ++post) on.all[key].post<&ledger::add>(1);
    CHECK(each.total == 0);
    CHECK_THROWS_WITH(on.all[key].call<&ledger::read>(), mentions("while this thread walks it"));
  });
  on.world.quiesce().get();
  CHECK(on.all.reduce<&ledger::read>(op::sum).get() == 80'000);
}

TEST_CASE_METHOD(circle, "balance evens out stated loads, and moves no more than it must",
                 "[.objects][two-ranks]") {
  const collection<int, weight> all(world, "weights", all_on_first);
  const int count = 120;
  for (int key = 0; key < count && world.rank() == 0; ++key) all.insert(key, {});
  const balance_result first = all.balance().get();
  CHECK(first.moved == static_cast<unsigned>(count - count / world.size()));
  CHECK(first.imbalance_before == world.size());
  CHECK(first.imbalance_after == 1);
  CHECK(all.local_size() == static_cast<unsigned>(count / world.size()));
  CHECK(all.balance().get().moved == 0);

  // A key that has moved is erased and inserted where it is.
  for (int key = 0; key < count && world.rank() == 1; ++key) {
    CHECK(all.try_erase(key).get());
    CHECK(all.try_insert(key, {2}).get());
  }
  world.quiesce().get();
  CHECK(all.reduce<&weight::load>(op::sum).get() == 2 * count);
  world.quiesce().get();
}

TEST_CASE_METHOD(circle, "balance keeps together the objects that talk", "[.objects][two-ranks]") {
  const collection<int, weight> all(world, "pairs", all_on_first);
  const int count = 60;
  for (int key = 0; key < count && world.rank() == 0; ++key) all.insert(key, {});
  for (int round = 0; round < 2000 && world.rank() == 0; ++round) {
    for (int key = 0; key < count; ++key) all[key].post<&weight::talk>((key + count / 2) % count);
  }
  CHECK(all.balance().get().moved != 0);
  for (int key = 0; key < count / 2; ++key) CHECK(all[key].rank() == all[key + count / 2].rank());
}

TEST_CASE_METHOD(circle, "balance goes by the time that methods have taken",
                 "[.objects][two-ranks]") {
  const collection<int, spinner> all(world, "spinners", all_on_first);
  for (int key = 0; key < 100 && world.rank() == 0; ++key) all.insert(key, {});
  for (int key = 0; key < 30 && world.rank() == 0; ++key) all[key].post<&spinner::spin>(2000);
  CHECK(all.balance().get().moved != 0);
  for (int key = 30; key < 100; ++key) CHECK(all[key].rank() == 0);
}

TEST_CASE("a balance that fails leaves all objects where they were", "[.objects][two-ranks]") {
  const ledgers on(30, false, all_on_first);
  on.all.broadcast<&ledger::add>(1);
  on.world.quiesce().get();
  SECTION("since a method is suspended") {
    future<long> suspended;
    if (on.world.rank() == 0) {
      release.emplace();
      suspended = on.all[4].call<&ledger::await_release>();
    }
    CHECK_THAT(text_of_failure(errc::object_busy, on.all.balance()),
               mentions("ledger::await_release of the key 4 in collection 'ledgers' is suspended"));
    if (on.world.rank() == 0) {
      std::exchange(release, std::nullopt)->set_value();
      CHECK(suspended.get() == on.world.size());
    }
  }
  SECTION("since an object cannot be read") {
    refuses_to_load = true;
    CHECK_THAT(text_of_failure(errc::function_threw, on.all.balance()),
               mentions("'ledgers'") && mentions("the key ") && mentions("it will not load"));
    refuses_to_load = false;
  }
  CHECK(on.all.local_size() == (on.world.rank() == 0 ? 30 : 0));
  CHECK(on.all.balance().get().moved != 0);
  CHECK(on.all.reduce<&ledger::read>(op::sum).get() == 30L * on.world.size());
}

struct napper {
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it must be a method
  task<> nap() { co_await after(std::chrono::milliseconds(1700)); }
  int unused = 0;
};

TEST_CASE_METHOD(circle, "balance waits for a method that waits for a timer",
                 "[.objects][two-ranks]") {
  const collection<int, napper> all(world, "nappers");
  all.insert(world.rank(), {});
  auto napping = all[world.rank()].call<&napper::nap>();
  all.balance().get();
  CHECK_NOTHROW(napping.get());
}

TEST_CASE_METHOD(circle, "ranks that place keys differently refuse each other",
                 "[.objects][two-ranks]") {
  const collection<int, weight> all(world, "unlike", in_blocks{world.rank() == 0 ? 20U : 10U});
  if (world.rank() == 0) {
    CHECK_THAT(text_of_failure(errc::signature_mismatch, all.contains(19)),
               mentions("keys below 20") && mentions("keys below 10"));
  }
  world.quiesce().get();
}

struct cached_key {
  bool operator==(const cached_key& other) const { return number == other.number; }
  long number;
  long cache;
};

TEST_CASE_METHOD(circle, "a key whose equality ignores a member needs a hash", "[.objects]") {
  CHECK_THROWS_WITH((collection<cached_key, weight>(world, "cached")), mentions("std::hash"));
}

TEST_CASE("a collection takes no work from outside while it is balanced", "[.objects]") {
  const ledgers on(4);
  on.all[0].post<&ledger::add>(1);  // or a rank that is alone may be done at once
  future<balance_result> moving = on.all.balance();
  CHECK_THROWS_WITH(on.all[0].post<&ledger::add>(1),
                    mentions("collection 'ledgers' is being balanced"));
  CHECK(failure_of(on.all.balance()) == errc::object_busy);
  moving.get();
}

TEST_CASE_METHOD(circle, "collections of one name follow each other", "[.objects]") {
  for (int round = 0; round < 30; ++round) {
    const collection<std::pair<int, std::string>, weight> all(world, "rounds");
    all.insert({world.rank(), "key"}, {1.0 * round});
    all.balance().get();
    CHECK(all[{next, "key"}].call<&weight::load>().get() == round);
    world.quiesce().get();
  }
}

}  // namespace
}  // namespace parley::test::collection_tests
