#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "reactor/completion_counter.hpp"
#include "reactor/lane.hpp"
#include "rpc/slot.hpp"
#include "rpc/wire.hpp"

// The calls that wait for replies. The lane guards all of this.
namespace parley::detail::rpc {

class pending_calls;

/// Ends after its reply, and after the transfers that use its arguments or its result.
class pending_call final : public operation, private observer {
 public:
  pending_call(lane& owner, pending_calls& table, std::uint32_t number) noexcept
      : operation(&owner), token(number), table_(&table) {
    has_effect = true;
    needs_user_code = true;
  }

  /// A transfer will be handed to `await`, or given up by `end_part`.
  void expect_part() noexcept { parts_.add(); }

  /// Takes over a transfer, which may be null or done.
  void await(operation* transfer) noexcept;
  void end_part(errc outcome) noexcept;

  bool abandon() noexcept override;
  bool plan_stop(stop_plan& plan) noexcept override;
  [[nodiscard]] wait_cause describe(int depth) const noexcept override;

  const std::uint32_t token;

 private:
  friend class pending_calls;

  void on_complete(operation& transfer) noexcept override;

  completion_counter parts_;
  pending_calls* table_;  // null once the reply has come
};

class pending_calls {
 public:
  explicit pending_calls(endpoint& owner) noexcept : owner_(owner) {}

  /// That of the call which is opened next.
  std::uint32_t next_token() {
    if (first_unused_ == 0) [[unlikely]] {
      add_entry();
    }
    return first_unused_;
  }

  /// After `next_token`. If it throws, the call counts as abandoned.
  pending_call& open(int rank, const slot& function, const function_core& called,
                     function_core::result_factory result);

  /// Returns false if the record answers no call to `rank`.
  [[nodiscard]] bool on_reply(int rank, const record& reply);

  /// The same for the bytes of a result.
  [[nodiscard]] bool on_result(int rank, std::uint32_t token, bytes_view result);

  [[nodiscard]] bool empty() const noexcept { return open_ == 0; }

  /// Fails those to `rank`, which may be `any_rank`.
  void fail(int rank, errc cause) noexcept;

  void describe_waits(std::vector<std::string>& lines) const;

 private:
  friend class pending_call;

  struct entry {
    pending_call* waiting = nullptr;  ///< Null if it has been abandoned.
    const slot* function = nullptr;   ///< Null if the entry is unused.
    int rank = 0;
    bool is_excused = false;  ///< An exception has abandoned it, so a failure is no news.
    std::uint32_t next_unused = 0;
  };

  [[gnu::noinline]] void add_entry();
  [[nodiscard]] bool awaits(int rank, std::uint32_t token) const noexcept;
  void withdraw(std::uint32_t token);
  pending_call* take(std::uint32_t token) noexcept;
  void fetch_result(pending_call& call, int rank, std::size_t size);

  endpoint& owner_;
  std::vector<entry> entries_;      // by token, less one
  std::uint32_t first_unused_ = 0;  // a token, or zero
  std::size_t open_ = 0;
};

}  // namespace parley::detail::rpc
