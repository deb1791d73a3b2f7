#pragma once

#include <memory>
#include <string>

#include "parley/component/component.hpp"
#include "parley/component/watch_set.hpp"

namespace parley::detail::tcp {

/// Connections to ranks on other hosts that carry next to nothing, whatever carries the job's data.
/// The two kernels keep one alive, so it holds while a rank is stopped or computes, and breaks when
/// it dies or its host is cut off. Hosts that share two networks have one on each, and only the end
/// of both counts. One thread uses it, and dispatches the watch set.
class keep_alives {
 public:
  class holder {
   public:
    /// The peer's process has ended.
    virtual void on_closed(int peer) = 0;

    /// The peer's host has not answered for `partition.timeout`. `is_alone` if this rank has other
    /// keep-alive connections, and those are silent too.
    virtual void on_silent(int peer, bool is_alone) = 0;

    virtual void on_unreachable(int peer, const finding& cause) = 0;
    virtual void on_word(int peer, char word) = 0;

   protected:
    ~holder() = default;
  };

  /// Throws `failure` if it cannot listen.
  static std::unique_ptr<keep_alives> make(const job& ranks, const settings& config, reporter log,
                                           watch_set& watched, holder& told);
  virtual ~keep_alives() = default;

  [[nodiscard]] virtual std::string address() const = 0;

  /// Does nothing if there is one to `peer`, or one is being made.
  virtual void connect(int peer, const address_book& addresses) = 0;

  /// After `connect`. Of the words that wait for a keep-alive connection to be made, the last is
  /// sent.
  virtual void say(int peer, char word) = 0;

  /// Call it before each sleep. Returns the longest.
  virtual duration attend() = 0;
};

}  // namespace parley::detail::tcp
