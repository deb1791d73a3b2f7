#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <typeinfo>
#include <utility>

#include "parley/detail/biased_mutex.hpp"
#include "parley/detail/encoding.hpp"
#include "parley/group.hpp"
#include "parley/placement.hpp"

// The parts of a remote function that do not depend on its types.
namespace parley::detail {

namespace rpc {
struct slot;
}

/// Where the outcome of one post or call goes. Use it once, without the lane.
struct responder {
  /// The answer will come after the function has returned.
  void defer() noexcept;

  /// The result is either the bytes or one piece. Throws `errc::too_large`, and is then unused.
  void succeed(const encoded& result) const;

  /// For a post this ends the job, or after a loss fails the next `quiesce`.
  void fail(const std::exception_ptr& cause) const noexcept;

  rpc::slot* function;
  int caller;
  std::uint32_t token;  ///< Zero for a post.
  bool is_last;         ///< No other call of its batch follows, so the answer need not wait.
  bool is_deferred = false;
};

/// Fails a call with that code, in place of `function_threw`. The text follows the function's name.
class refused_request : public std::runtime_error {
 public:
  refused_request(errc cause, const std::string& text) : runtime_error(text), code(cause) {}

  errc code;
};

/// A call, or one or more posts.
struct invocation {
  std::span<const std::byte> arguments;  ///< After a run, those of the posts that are left.
  std::span<const std::unique_ptr<operation>> pieces;
  unsigned apart;
  responder reply;
};

/// A registered function. Its group lives as long as it does.
class function_body : public std::enable_shared_from_this<function_body> {
 public:
  function_body(group members, std::string types, std::size_t size)
      : home(std::move(members)), signature(std::move(types)), stride(size) {}
  function_body(const function_body&) = delete;
  function_body& operator=(const function_body&) = delete;
  virtual ~function_body() = default;

  /// Runs the user's code, and answers. Throws `decoding_failure` if a frame is not whole.
  virtual void run(invocation& given) = 0;

  /// Storage for an argument that comes as a piece; null if that one cannot. Lane held.
  [[nodiscard]] virtual std::unique_ptr<attachment> storage_for(unsigned index) const = 0;

  const group home;
  const std::string signature;
  const std::size_t stride;  ///< The size of all arguments if it is fixed and small, or else zero.

  /// It has been unregistered, so further posts are for its successor. It orders nothing.
  std::atomic<bool> has_ended{false};
};

/// The end of the batch to one rank, if more posts of `function` can simply be appended there. The
/// lane guards it.
struct open_run {
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  const rpc::slot* function = nullptr;
  const void* thread = nullptr;  ///< Whose posts they are.
};

/// One registration.
class function_core {
 public:
  function_core() = default;
  function_core(const std::string& name, std::shared_ptr<function_body> body, placement where);
  function_core(function_core&& other) noexcept : state_(std::exchange(other.state_, {})) {}
  function_core& operator=(function_core&& other) noexcept;
  ~function_core();

  /// Makes what receives a call's result. Lane held.
  using result_factory = std::unique_ptr<attachment> (*)(const function_core& called);

  /// The whole cost of most posts. `write(to)` fills `size` bytes, with the lane held.
  template <class Write>
  [[nodiscard, gnu::always_inline]] bool try_append(int rank, std::size_t size,
                                                    Write write) const noexcept {
    if (static_cast<unsigned>(rank) >= __atomic_load_n(&state_.ranks, __ATOMIC_ACQUIRE))
        [[unlikely]] {
      return false;
    }
    open_run& run = state_.runs[static_cast<unsigned>(rank)];
    const rpc::slot* const function = state_.function;
    biased_mutex::thread_flag* const inside = state_.gate->enter_biased();
    if (inside == nullptr) [[unlikely]] {
      return false;
    }
    std::byte* const next = run.next;
    if (run.function != function || static_cast<std::size_t>(run.end - next) < size ||
        run.thread != __builtin_thread_pointer()) [[unlikely]] {
      biased_mutex::leave_biased(*inside);
      return false;
    }
    run.next = next + size;
    write(next);
    biased_mutex::leave_biased(*inside);
    return true;
  }

  void post(int rank, const encoded& arguments) const;
  [[nodiscard]] operation* call(int rank, const encoded& arguments, result_factory result) const;

  /// Throws `errc::no_state`.
  [[nodiscard]] rpc::slot& registered() const;
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool valid() const noexcept { return state_.function != nullptr; }

 private:
  // The function may be running on another thread, and using this object, while that is assigned.
  // So the assignment releases `function` and then `ranks`, and their readers acquire them.
  struct handles {
    unsigned ranks = 0;  ///< Zero if no post may be inlined.
    biased_mutex* gate = nullptr;
    open_run* runs = nullptr;
    rpc::slot* function = nullptr;
  };

  handles state_;
};

/// The text by which two ranks compare a function's types.
std::string signature_of(const std::type_info& type, std::size_t total_size);

[[noreturn]] void throw_bad_result(const std::string& function, const decoding_failure& cause);

}  // namespace parley::detail
