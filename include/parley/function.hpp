#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "parley/detail/typed_function.hpp"
#include "parley/group.hpp"
#include "parley/placement.hpp"

namespace parley {

class task_pool;

template <class Signature>
class function;

/// A function that the ranks of a group can run on each other. Each registers its own under one
/// name, without waiting for the others; what arrives earlier waits for that. Any thread may post
/// and call. The posts and calls of one thread to one rank start in order.
///
/// Arguments and results are types that cereal can serialise, standard containers, or else
/// trivially copyable types or aggregates. A `span` or `string_view` sends its contents. Arguments
/// are copied, except that a large vector or string is moved in if it is an rvalue, and a large
/// view is borrowed by `call`.
///
/// Destroying it unregisters it, and waits for other threads that are running it. What has not run
/// by then waits for the next function of its name, and fails if none comes.
template <class R, class... Args>
class function<R(Args...)> {
  static_assert((detail::can_travel<R> && ... && detail::can_travel<Args>),
                "a pointer means nothing on another rank; send what it points to");
  static_assert(std::is_same_v<R, detail::stored_t<R>> && !std::is_same_v<R, envelope>,
                "the result must own its data, and cannot be an envelope");

  using arguments = detail::argument_list<Args...>;

 public:
  /// An empty one. Using it gives `errc::no_state`.
  function() = default;

  /// Registers `callable`, which takes `Args`, after a `caller` if it likes, and returns `R` or a
  /// future or task of it. Its arguments live until that is ready. `group::function` deduces the
  /// types. Throws `errc::duplicate_function` or `errc::closed`.
  template <class Callable>
  function(const group& members, const std::string& name, Callable callable, placement where = {})
      : core_(name, detail::make_body<R, Args...>(members, std::move(callable)), where) {}

  /// Whether it stands for a registered function.
  [[nodiscard]] bool valid() const noexcept { return core_.valid(); }

  /// Runs the function on `rank`, and gives its result. It never waits, and goes on if the future
  /// is dropped. A failure there is a `remote_error`.
  future<R> call(int rank, detail::argument_t<Args>... given) const {
    const auto start = [&](const detail::encoded& all) {
      detail::function_core::result_factory result = nullptr;
      if constexpr (!std::is_void_v<R> && detail::all_sendable<R>) {
        result = detail::reply_storage<R>::make;
      }
      const auto is_borrowed = [](const detail::owned_bytes& piece) { return !piece.keeper; };
      const auto hold = std::ranges::any_of(all.pieces, is_borrowed) ? detail::hold::borrowing
                                                                     : detail::hold::owning;
      return future<R>(core_.call(rank, all, result), hold);
    };
    return arguments::encode(start, detail::most_pieces, true, given...);
  }

  /// Runs the function on `rank`, with no reply; a failure there ends the job. Small posts travel
  /// in batches. If `rank` is far behind, this waits and runs user code meanwhile, unless it is
  /// inside a function, continuation, task or `hold_functions`. Throws `errc::invalid_rank`,
  /// `too_large` or `closed`.
  void post(int rank, detail::argument_t<Args>... given) const {
    if constexpr (arguments::is_fixed) {
      const auto bytes = arguments::pack(given...);
      const auto write = [&bytes](std::byte* to) { std::memcpy(to, bytes.data(), bytes.size()); };
      if (core_.try_append(rank, bytes.size(), write)) [[likely]] {
        return;
      }
    } else if constexpr (arguments::are_direct()) {
      if (arguments::try_append(core_, rank, given...)) [[likely]] {
        return;
      }
    }
    post_slowly(rank, given...);
  }

 private:
  friend class task_pool;

  // Small values by value, so that the usual post need not keep them in memory.
  [[gnu::noinline]] void post_slowly(
      int rank, std::conditional_t<arguments::is_fixed, detail::stored_t<Args>,
                                   const detail::argument_t<Args>&>... given) const {
    const auto send = [&](const detail::encoded& all) {
      const auto write = [&all](std::byte* to) { detail::copy_bytes(to, all.bytes); };
      if (all.apart != 0 || !core_.try_append(rank, all.bytes.size(), write)) core_.post(rank, all);
    };
    arguments::encode(send, detail::most_pieces, false, given...);
  }

  detail::function_core core_;
};

template <class Callable>
auto group::function(const std::string& name, Callable callable, placement where) const {
  constexpr bool has_signature = requires { typename detail::signature_for<Callable>; };
  static_assert(has_signature,
                "cannot deduce the types of a generic or overloaded callable: name its "
                "parameters' types, or construct a parley::function<R(Args...)>");
  if constexpr (has_signature) {
    return parley::function<detail::signature_for<Callable>>(*this, name, std::move(callable),
                                                             where);
  }
}

}  // namespace parley
