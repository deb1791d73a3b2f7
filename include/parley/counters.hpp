#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "parley/verdict.hpp"

namespace parley {

/// What one rank has done since its runtime started. Later releases add fields.
struct counters {
  /// In one direction.
  struct traffic {
    std::uint64_t messages = 0;  ///< How many.
    std::uint64_t bytes = 0;     ///< Of payload.
  };

  /// The traffic of one lane with one rank. Of a window's accesses, only those count that messaging
  /// carries.
  struct peer {
    int rank = 0;                        ///< In the world, or among those whom the lane joins.
    parley::path path;                   ///< The way that they took.
    traffic sent;                        ///< Tagged messages, those of collectives among them.
    traffic received;                    ///< Counted on arrival.
    std::uint64_t received_eagerly = 0;  ///< Those that came whole, match or not.
    std::uint64_t received_by_rendezvous = 0;  ///< Those that waited at their sender for a match.
    traffic active_sent;      ///< Batches of posts and calls, and Parley's own notices.
    traffic active_received;  ///< The same, on arrival.
  };

  /// The waits that took less than `limit`, and at least half of it.
  struct bucket {
    std::chrono::nanoseconds limit{};  ///< A power of two.
    std::uint64_t waits = 0;           ///< How many.
  };

  /// The transfers into this rank that had a GPU's memory at either end, by their way. They belong
  /// to messages, collectives and windows.
  struct device_traffic {
    traffic mapped;  ///< One copy on the device, through a mapping of the other rank's memory.
    traffic staged;  ///< In a pipeline through pinned host memory.
    traffic direct;  ///< UCX took the device's address.
    std::uint64_t mappings_opened = 0;  ///< Of other ranks' allocations, by this rank.
    std::uint64_t mappings = 0;         ///< Those of them that it holds now.
  };

  /// What some threads have done on a lane, or on several.
  struct work {
    std::uint64_t polls = 0;        ///< How many.
    std::uint64_t empty_polls = 0;  ///< Those that found nothing.

    /// Of tagged and active messages. A message counts for the thread that finished it.
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;  ///< Likewise.

    /// For the application: how long its threads were inside waits, which for short waits is
    /// estimated from a sample. For a progress actor: how long its polls took that found work.
    std::chrono::nanoseconds time{};
  };

  /// The calls of one kind of collective.
  struct collective_calls {
    std::uint64_t calls = 0;  ///< How many.
    std::uint64_t bytes =
        0;  ///< Of this rank's input; for a broadcast or a scatter, of its output.
  };

  /// The accesses that this rank has started, to all windows and by any way.
  struct window_accesses {
    traffic puts;     ///< `messages` is their number.
    traffic gets;     ///< Likewise.
    traffic atomics;  ///< Accumulates among them.
  };

  /// What has happened on one lane.
  struct lane {
    std::vector<peer> peers;            ///< Those with any traffic, in the order of their ranks.
    std::uint64_t unexpected = 0;       ///< The messages that have arrived, and await a receive.
    std::uint64_t most_unexpected = 0;  ///< The greatest that that has been.
    std::uint64_t credit_stalls = 0;    ///< Sends and posts that waited for want of credit.
    std::uint64_t polls = 0;            ///< By any thread.
    std::uint64_t empty_polls = 0;      ///< Those that found nothing.
    std::uint64_t sleeps = 0;           ///< Of the application's threads, as they waited.
    std::uint64_t wake_ups = 0;         ///< The sleeps that an event ended, and not a timer.
    std::uint64_t hand_overs = 0;       ///< How often another thread than the last took it.
    device_traffic device;              ///< All zero in a program that uses no GPU.
    work application;                   ///< By all threads but the progress actor.
    work background;                    ///< By the progress actor.

    /// By their kind, such as `allreduce` or `fence`. Kinds without a call are left out.
    std::map<std::string, collective_calls> collectives;

    /// What components count for themselves, by the names that they gave.
    std::map<std::string, std::uint64_t> custom;

    /// How long the waits for futures that were not ready took, for one in `counters.sampling`. The
    /// limits are rising powers of two, and empty buckets are left out.
    std::vector<bucket> latencies;
  };

  /// A thread that drives lanes in the background.
  struct progress_actor {
    std::vector<int> lanes;  ///< Those that it drives now, as indices into `counters::lanes`.
    std::vector<int> cpus;   ///< Those that it may run on.
    std::chrono::nanoseconds cpu_time{};  ///< What its thread has used.
    std::uint64_t sleeps = 0;             ///< How often it went to sleep.
    std::uint64_t wake_ups = 0;           ///< The sleeps that an event on a lane ended.
    work done;                            ///< On all its lanes.
  };

  std::string progress;     ///< The policy that is in force.
  std::vector<lane> lanes;  ///< In the order in which they were made; the world's is the first.
  std::vector<progress_actor> progress_actors;  ///< Under `manual` none has a lane.
  window_accesses windows;                      ///< On all lanes.
  std::chrono::nanoseconds cpu_time{};          ///< Of the whole process, since its start.
};

}  // namespace parley
