#pragma once

#include <concepts>
#include <cstddef>
#include <span>

namespace parley::bench {

using outgoing = std::span<const std::byte>;
using incoming = std::span<std::byte>;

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

}  // namespace parley::bench
