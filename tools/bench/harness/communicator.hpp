#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

namespace parley::bench {

using outgoing = std::span<const std::byte>;
using incoming = std::span<std::byte>;

/// The non-blocking collectives. Their root is rank 0, and their reductions are sums.
enum class collective {
  barrier,
  broadcast,  ///< From the root's input into the others' output.
  reduce,
  allreduce,
  scan,
  exclusive_scan,
  gather,
  scatter,
  allgather,
  alltoall,
  reduce_scatter,
};

/// Carries messages, in order, between rank 0 and rank 1. Its calls block.
template <class T>
concept channel = requires(T& other, outgoing out, incoming in) {
  other.send(out);
  other.receive(in);
};

/// All that the workloads need of a library.
template <class T>
concept communicator = channel<T> &&
    requires(T& other, outgoing out, incoming in, std::span<typename T::request> started) {
  { other.rank() } -> std::same_as<int>;
  other.start_send(out, started[0]);
  other.start_receive(in, started[0]);
  other.wait(started);
  other.progress();
};

/// One that gives each thread a way of its own. Both ranks make the branches, in one order.
template <class T>
concept threaded_communicator = communicator<T> && requires(T& all, int peer) {
  { all.branch(peer) } -> std::same_as<T>;
};

/// One that has collectives and windows too, on any number of ranks. An access to a window goes to
/// the start of rank 1's part, and is complete there when it returns, or else after `complete`.
template <class T>
concept full_communicator = communicator<T> &&
    requires(T& all, outgoing out, incoming in, std::span<double> numbers,
             typename T::window& memory, typename T::request& started) {
  { all.size() } -> std::same_as<int>;
  all.send_to(0, out);
  all.receive_from(0, in);
  all.barrier();
  all.allreduce(numbers, numbers);  // sums
  all.alltoall(out, in);
  all.start_collective(collective::barrier, numbers, numbers, started);  // input, output
  all.make_and_free_window(in.size());
  requires std::constructible_from<typename T::window, T&, std::size_t>;
  { memory.local() } -> std::same_as<incoming>;
  memory.put(out);
  memory.get(in);
  memory.start_put(out);
  memory.start_get(in);
  memory.complete();
  { memory.fetch_and_add_one() } -> std::same_as<std::uint64_t>;
  memory.fence();
  memory.close();
};

}  // namespace parley::bench
