#include <optional>

#include "gpu/gpu.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

/// A stream whose work waits until the test lets it go.
class held_stream {
 public:
  held_stream() = default;
  held_stream(const held_stream&) = delete;
  held_stream& operator=(const held_stream&) = delete;
  ~held_stream() {
    let_go();
    driver::try_call("cuStreamSynchronize", stream);
    driver::try_call("cuStreamDestroy_v2", stream);
  }

  void let_go() { hold_ = {}; }

  const cuda::stream stream = driver::make_stream<cuda::stream>();

 private:
  future<void> hold_ = cuda::make_wait(stream, after(1h));
};

void fill(const buffer<int>& whole, int value, cuda::stream on) {
  driver::call("cuMemsetD32Async", whole.data(), value, whole.size(), on);
}

void copy(const buffer<int>& to, const buffer<int>& from, cuda::stream on) {
  driver::call("cuMemcpyAsync", to.data(), from.data(), from.size() * sizeof(int), on);
}

}  // namespace

TEST_CASE("the futures of a stream and of an event wait for the work before them") {
  const buffer data(storage::device, std::vector<int>(100));
  cuda::event marked = nullptr;
  driver::call("cuEventCreate", &marked, 2);
  held_stream work;
  fill(data, 7, work.stream);
  driver::call("cuEventRecord", marked, work.stream);
  auto of_stream = cuda::completion_of(work.stream);
  auto of_event = cuda::completion_of(marked);
  REQUIRE(failure_of(cuda::completion_of(work.stream).within(2ms)) == errc::timed_out);
  REQUIRE(!of_stream.ready());
  REQUIRE(!of_event.ready());
  work.let_go();
  of_event.get();
  of_stream.get();
  REQUIRE(data.read() == std::vector<int>(100, 7));
  driver::call("cuEventDestroy_v2", marked);
  REQUIRE(failure_of(cuda::completion_of(cuda::event{})) == errc::device_failed);
}

TEST_CASE("a stream waits for a future, and goes on after its value, its failure or its end") {
  const auto stream = driver::make_stream<cuda::stream>();
  for (int ending = 0; ending < 3; ++ending) {
    promise<int> given;
    future<int> same = cuda::make_wait(stream, given.get_future());
    auto passed = cuda::completion_of(stream);
    REQUIRE(!passed.wait_for(5ms));
    if (ending == 0) given.set_value(5);
    if (ending == 1) given = {};
    if (ending == 2) same = {};
    passed.get();
    if (ending == 0) REQUIRE(same.get() == 5);
    if (ending == 1) REQUIRE(failure_of(same) == errc::broken_promise);
  }
  driver::call("cuStreamDestroy_v2", stream);
}

TEST_CASE("an operation in a stream starts after the earlier work, with no thread in Parley",
          "[background]") {
  const circle ring;
  const storage kind = GENERATE(storage::device, storage::pooled);
  const std::vector<int> zeros(100'000);
  const buffer out(kind, zeros);
  const buffer in(kind, zeros);
  const buffer kept(storage::device, zeros);
  held_stream work;
  fill(out, ring.world.rank() + 1, work.stream);
  auto exchanged = cuda::enqueue(work.stream, [&] {
    return when_all(ring.world.receive(ring.previous, in.on_device()),
                    ring.world.send(ring.next, out.on_device()));
  });
  auto summed = cuda::enqueue(
      work.stream, [&] { return ring.world.allreduce(out.on_device(), out.on_device(), op::sum); });
  copy(kept, in, work.stream);
  work.let_go();
  driver::call("cuStreamSynchronize", work.stream);
  REQUIRE(same_bits(kept.read(), std::vector<int>(zeros.size(), ring.previous + 1)));
  REQUIRE(out.read().back() == ring.world.size() * (ring.world.size() + 1) / 2);
  exchanged.get();
  summed.get();
}

TEST_CASE("a program may queue more steps than its stream holds", "[background]") {
  const circle ring;
  const auto stream = driver::make_stream<cuda::stream>();
  const int steps = std::getenv("PARLEY_TEST_REAL_GPU") != nullptr ? 1500 : 60;
  const buffer out(storage::device, std::vector<int>(100, ring.world.rank()));
  const buffer in(storage::device, std::vector<int>(100));
  std::vector<future<void>> running;
  for (int step = 0; step < steps; ++step) {
    running.push_back(cuda::enqueue(stream, [&] {
      return when_all(ring.world.receive(ring.previous, in.on_device()),
                      ring.world.send(ring.next, out.on_device()))
          .then(on(background), [](const auto& /*results*/) {});
    }));
    copy(out, in, stream);
  }
  driver::call("cuStreamSynchronize", stream);
  for (auto& each : running) each.get();
  REQUIRE(out.read().back() ==
          (ring.world.rank() + steps * (ring.world.size() - 1)) % ring.world.size());
  driver::call("cuStreamDestroy_v2", stream);
}

TEST_CASE("Parley unmaps no memory while a stream waits for it", "[background][two-ranks]") {
  const circle ring;
  const std::vector<int> zeros(100'000);
  const buffer out(storage::device, zeros);
  const buffer in(storage::device, zeros);
  const auto exchange = [&](const buffer<int>& from) {
    return when_all(ring.world.receive(ring.previous, in.on_device()),
                    ring.world.send(ring.next, from.on_device()));
  };
  std::optional<buffer<int>> brief(std::in_place, storage::device, zeros);
  exchange(*brief).get();
  std::optional<held_stream> work;
  if (ring.world.rank() == 0) work.emplace();
  ring.world.barrier().get();
  if (ring.world.rank() != 0) brief.reset();
  after(50ms).get();  // rank 0 hears of that
  REQUIRE(std::get<0>(exchange(out).get()).bytes == zeros.size() * sizeof(int));
}

TEST_CASE("a program that makes streams wait has its kernels loaded at its start") {
  REQUIRE(std::string(std::getenv("CUDA_MODULE_LOADING")) == "EAGER");
}

// It ends the job.
TEST_CASE("freeing memory while a stream waits for a transfer is an error, and no hang",
          "[.][deadlock]") {
  const group world = circle().world;
  const buffer out(storage::device, std::vector<int>(100));
  const buffer in(storage::device, std::vector<int>(100));
  const auto stream = driver::make_stream<cuda::stream>();
  auto late = cuda::make_wait(stream, after(100ms).then(on(background), [&] {
    return when_all(world.receive(world.rank(), in.on_device()),
                    world.send(world.rank(), out.on_device()));
  }));
  { const raw_buffer freed_at_once(storage::device, 4'000'000); }
  FAIL("the driver has let the memory be freed");
}

// It hangs, and the report of `--timeout` must say why.
TEST_CASE("a stream waits for a reduction that only the waiting thread could run",
          "[.][due-code]") {
  const buffer data(storage::device, std::vector<int>(100));
  const auto stream = driver::make_stream<cuda::stream>();
  const auto reduced = cuda::enqueue(stream, [world = circle().world, all = data.on_device()] {
    return world.allreduce(all, all, [](int left, int right) { return left + right; });
  });
  driver::call("cuStreamSynchronize", stream);
  FAIL("the stream has gone on");
}

}  // namespace parley::test
