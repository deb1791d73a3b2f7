#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "parley/detail/graph_core.hpp"

// The parts of a task that depend on its types. Each argument travels as an `argument_source`,
// and then the value of a literal, or the length of a list.
namespace parley {

template <class T>
class remote;

namespace detail {

enum class argument_source : std::uint8_t { literal, input, list_of_inputs };

template <class T>
inline constexpr bool is_vector = codec_shape_of<T> == codec_shape::vector;

/// What a caller may give for a task's parameter that holds a `T`.
template <class T>
class task_argument {
 public:
  template <std::convertible_to<T> Given = T>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it does not convert to a `T`
  task_argument(Given&& value) : literal_(std::in_place, std::forward<Given>(value)) {}

  /// For a list in braces.
  template <class First, class Second, class... Rest>
  task_argument(First&& first, Second&& second, Rest&&... rest)
      : literal_(T{std::forward<First>(first), std::forward<Second>(second),
                   std::forward<Rest>(rest)...}) {}

  template <std::ranges::view View>
  task_argument(View elements) requires(is_contiguous<T> && !std::convertible_to<View, T>)
      : literal_(std::in_place, elements.begin(), elements.end()) {}

  task_argument(const remote<T>& result)
      : source_(argument_source::input), inputs_{result.claim()} {}

  template <class Element>
  task_argument(
      const std::vector<remote<Element>>& results) requires std::same_as<T, std::vector<Element>>
      : source_(argument_source::list_of_inputs) {
    for (const remote<Element>& each : results) inputs_.push_back(each.claim());
  }

  void hand_over_inputs(submission& whole) {
    count_ = inputs_.size();
    for (auto& each : std::exchange(inputs_, {})) whole.inputs.push_back(std::move(each));
  }

  void write(encoder& out) const {
    encode_value(out, source_);
    if (source_ == argument_source::list_of_inputs) encode_value(out, count_);
    if (literal_) encode_value(out, *literal_);
  }

 private:
  argument_source source_ = argument_source::literal;
  std::optional<T> literal_;
  std::vector<std::shared_ptr<result_claim>> inputs_;
  std::uint64_t count_ = 0;
};

/// The same where the task runs. A constant reference or a view refers to the input itself.
template <class Arg>
class bound_argument {
  using held = stored_t<Arg>;
  using plain = std::remove_cvref_t<Arg>;
  static constexpr bool is_shared = std::is_same_v<plain, held>
                                        ? std::is_same_v<Arg, const held&>
                                        : std::is_constructible_v<plain, const held&>;

 public:
  /// Takes its own from the front of both.
  bound_argument(decoder& in, std::span<const shared_cell>& inputs) {
    const auto next = [&inputs]() -> result_cell& {
      return *std::exchange(inputs, inputs.subspan(1)).front();
    };
    const auto source = decode_value<argument_source>(in);
    if (source == argument_source::literal) {
      own_.emplace(decode_value<held>(in));
    } else if constexpr (std::copy_constructible<held>) {
      if (source == argument_source::input) {
        input_ = &next().template as<held>();
        if (!is_shared) own_.emplace(*input_);
      } else if constexpr (is_vector<held>) {
        own_.emplace();
        for (auto left = decode_value<std::uint64_t>(in); left > 0; --left)
          own_->push_back(next().template as<typename held::value_type>());
      }
    }
  }

  decltype(auto) get() {
    if constexpr (is_shared) {
      return static_cast<std::conditional_t<std::is_same_v<plain, held>, Arg, plain>>(
          own_ ? std::as_const(*own_) : *input_);
    } else {
      return pass<Arg>(own_.value());
    }
  }

 private:
  std::optional<held> own_;
  const held* input_ = nullptr;
};

template <class Callable, class R, class... Args>
class typed_task final : public task_body {
 public:
  explicit typed_task(Callable callable) : callable_(std::move(callable)) {}

  task<shared_cell> run(bytes_view arguments,
                        [[maybe_unused]] std::span<const shared_cell> inputs) override {
    [[maybe_unused]] decoder in(arguments);
    std::tuple<bound_argument<Args>...> all{
        bound_argument<Args>(in, inputs)...};  // braces evaluate in order
    const auto call = [&] {
      return std::apply([this](auto&... each) { return callable_(each.get()...); }, all);
    };
    if constexpr (is_deferred<decltype(call())>) {
      auto started = call();
      if constexpr (std::is_void_v<R>) {
        co_await started;
      } else {
        R value = co_await started;
        co_return cell_of(std::move(value));
      }
    } else if constexpr (std::is_void_v<R>) {
      call();
    } else {
      co_return cell_of(R(call()));
    }
    co_return cell_of(nothing{});
  }

 private:
  template <class T>
  static shared_cell cell_of(T value) {
    return std::make_shared<result_cell>(std::in_place, std::move(value));
  }

  Callable callable_;
};

}  // namespace detail
}  // namespace parley
