#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "parley/buffer.hpp"
#include "parley/detail/storage.hpp"
#include "parley/device_view.hpp"
#include "parley/layout.hpp"
#include "parley/reduction.hpp"

// A collective without its types, and the way there from typed arguments.
namespace parley::detail {

enum class collective_kind : std::uint8_t {
  barrier,
  broadcast,
  reduce,
  allreduce,
  scan,
  exclusive_scan,
  gather,
  scatter,
  allgather,
  alltoall,
  reduce_scatter,
  split,
  window,
  fence,
  quiesce,
  shrink,
};

/// Combines the elements in `bytes` bytes. `out` may be `left` or `right`.
using fold_function = void (*)(attachment* state, const std::byte* left, const std::byte* right,
                               std::byte* out, std::size_t bytes);

struct reduction {
  fold_function fold = nullptr;
  std::unique_ptr<attachment> state;
  std::uint16_t identity = 0;  ///< Equal on all ranks; `check=true` compares it.
  bool commutes = false;
  bool is_user_code = false;  ///< Otherwise `fold` runs on any thread, with the lane held.
};

enum class number_kind : std::uint8_t { unsigned_integer, signed_integer, floating };

template <class T>
inline constexpr number_kind number_kind_of = std::is_floating_point_v<T> ? number_kind::floating
                                              : std::is_signed_v<T> ? number_kind::signed_integer
                                                                    : number_kind::unsigned_integer;

reduction builtin_reduction(builtin which, number_kind kind, std::size_t element_size) noexcept;

/// One range, or a list with a range for each rank.
template <class Byte>
struct collective_buffer {
  [[nodiscard]] bool is_strided() const noexcept { return shape != nullptr || shapes != nullptr; }

  std::span<Byte> whole;
  std::vector<std::span<Byte>> list;
  bool is_list = false;
  memory_kind memory = memory_kind::host;

  // Only in a collective that does not combine, or has a buffer on a device. A range with a layout
  // gives just the origin and the size of a view, which overlaps no other unless it is the same.
  // The call's `keeper` owns these.
  const layout* shape = nullptr;          ///< Of `whole`. Equal parts are whole items.
  const layout* const* shapes = nullptr;  ///< Null, or one for each of `list`, which may be null.
};

struct collective_call {
  [[nodiscard]] bool has_device_buffer() const noexcept {
    return input.memory == memory_kind::device || output.memory == memory_kind::device;
  }

  collective_kind kind = collective_kind::barrier;
  bool is_blocking = false;  ///< Set by `experimental::run`, whose thread only waits for it.
  int root = 0;
  std::size_t element_size = 1;
  collective_buffer<const std::byte> input;
  collective_buffer<std::byte> output;  ///< A broadcast has only this.
  reduction combine;
  std::unique_ptr<attachment> keeper;  ///< Becomes the operation's attachment.
};

template <class T>
struct element_type {
  using type = std::remove_cv_t<T>;
};

template <plain_range T>
struct element_type<T> {
  using type = std::ranges::range_value_t<T>;
};

template <buffer_list T>
struct element_type<T> : element_type<std::ranges::range_value_t<T>> {};

template <device_buffer T>
struct element_type<T> {
  using type = std::remove_cv_t<typename T::element_type>;
};

template <device_list T>
struct element_type<T> : element_type<std::ranges::range_value_t<T>> {};

template <class Buffer>
using element_of = typename element_type<std::remove_reference_t<Buffer>>::type;

template <class T>
concept device_room =
    device_buffer<T> && !std::is_const_v<typename std::remove_cvref_t<T>::element_type>;

template <class T>
concept device_parts = device_buffer<T> || device_list<T>;

template <class T>
concept flat_input = single_value<T> || plain_range<T> || device_buffer<T>;

template <class T>
concept parted_input = send_buffer<T> || device_parts<T>;

template <class T>
concept parted_output = (receive_buffer<T> && is_borrowed<T>) || device_room<T> ||
                        (device_list<T> && device_room<std::ranges::range_value_t<T>>);

template <class T>
concept flat_output = flat_input<T> && parted_output<T>;

/// A `std::array` is both a range and an element.
template <class In, class Out>
concept alike = std::same_as<element_of<In>, element_of<Out>> ||
    std::same_as<std::remove_cvref_t<In>, element_of<Out>> ||
    std::same_as<element_of<In>, std::remove_cvref_t<Out>>;

template <class Operation, class In, class Out>
concept reduces =
    std::same_as<element_of<In>, element_of<Out>> && reduction_of<Operation, element_of<Out>>;

/// Owns the layouts of a call's strided buffers, and whatever the call kept before.
struct kept_layouts final : attachment {
  static kept_layouts& of(collective_call& call) {
    if (dynamic_cast<kept_layouts*>(call.keeper.get()) == nullptr) {
      auto made = std::make_unique<kept_layouts>();
      made->earlier = std::move(call.keeper);
      call.keeper = std::move(made);
    }
    return static_cast<kept_layouts&>(*call.keeper);
  }

  std::unique_ptr<attachment> earlier;
  std::vector<std::shared_ptr<const layout>> owners;
  std::vector<const layout*> of_input;  ///< For each part of a list.
  std::vector<const layout*> of_output;
};

/// For a buffer that is all of `view`.
template <class Byte, class View>
void describe_whole(collective_call& call, collective_buffer<Byte>& described, const View& view) {
  described.whole = view.run();
  described.shape = view.shape;
  if (view.is_on_device()) described.memory = view.memory;
  if (!view.is_one_run()) kept_layouts::of(call).owners.push_back(view.keep_shape());
}

/// For the next of the `count` parts of a list.
template <class Byte, class View>
void describe_part(collective_call& call, collective_buffer<Byte>& described, const View& view,
                   std::size_t count) {
  described.list.emplace_back(view.run());
  if (view.is_on_device()) described.memory = view.memory;
  if (view.is_one_run()) return;
  kept_layouts& kept = kept_layouts::of(call);
  if (kept.owners.empty() || kept.owners.back().get() != view.shape) {
    kept.owners.push_back(view.keep_shape());
  }
  auto& shapes = std::is_const_v<Byte> ? kept.of_input : kept.of_output;
  shapes.resize(count);
  shapes[described.list.size() - 1] = view.shape;
  described.shapes = shapes.data();
}

template <class Byte, class Buffer>
void describe_buffer(collective_call& call, collective_buffer<Byte>& described, Buffer& buffer) {
  if constexpr (device_buffer<Buffer>) {
    describe_whole(call, described, buffer.bytes());
  } else if constexpr (device_list<Buffer>) {
    described.is_list = true;
    const auto count = static_cast<std::size_t>(std::ranges::distance(buffer));
    for (const auto& piece : buffer) describe_part(call, described, piece.bytes(), count);
  } else if constexpr (buffer_list<Buffer&>) {
    described.is_list = true;
    described.list.reserve(static_cast<std::size_t>(std::ranges::distance(buffer)));
    for (auto&& piece : buffer) described.list.push_back(bytes_of(piece));
  } else {
    described.whole = bytes_of(buffer);
  }
}

template <class T, builtin Which, bool OnTruth>
reduction make_reduction(builtin_operation<Which, OnTruth> /*unused*/) noexcept {
  return builtin_reduction(Which, number_kind_of<T>, sizeof(T));
}

// Intermediate results need not be aligned for `T`, so elements are copied in and out.
template <class T, class Function>
void fold_by_function(attachment* state, const std::byte* left, const std::byte* right,
                      std::byte* out, std::size_t bytes) {
  Function& function = static_cast<stored_value<Function>*>(state)->value;
  const auto load = [](const std::byte* from) {
    std::array<std::byte, sizeof(T)> raw;
    std::memcpy(raw.data(), from, sizeof(T));
    return std::bit_cast<T>(raw);
  };
  for (std::size_t at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
    const T first = load(left + at);
    const T second = load(right + at);
    const T combined = static_cast<T>(function(first, second));
    std::memcpy(out + at, std::addressof(combined), sizeof(T));
  }
}

template <class T, class Function>
reduction make_reduction(Function function) {
  return {.fold = fold_by_function<T, Function>,
          .state = std::make_unique<stored_value<Function>>(std::move(function)),
          .is_user_code = true};
}

/// `operation` is absent, or the one that reduces.
template <class In, class Out, class... Operation>
collective_call describe_call(collective_kind kind, int root, In&& input, Out& output,
                              Operation&&... operation) {
  collective_call call{
      .kind = kind,
      .root = root,
      .element_size = sizeof(element_of<Out>),
      .combine = {make_reduction<element_of<Out>>(std::forward<Operation>(operation))...}};
  if constexpr (is_borrowed<In> || device_parts<In>) {
    describe_buffer(call, call.input, input);
  } else {
    using owned = std::remove_cv_t<In>;
    auto kept = std::make_unique<stored_value<owned>>(owned(std::forward<In>(input)));
    describe_buffer(call, call.input, kept->value);
    call.keeper = std::move(kept);
  }
  describe_buffer(call, call.output, output);
  return call;
}

}  // namespace parley::detail
