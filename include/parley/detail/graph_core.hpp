#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "parley/detail/keys.hpp"
#include "parley/detail/typed_function.hpp"
#include "parley/task.hpp"

// The parts of a task graph that do not depend on its types.
namespace parley::detail {

class graph_state;
struct graph_node;
class task_definition;

/// The result of a task on one rank: the value, or a copy that is decoded at its first use.
class result_cell {
 public:
  explicit result_cell(std::string bytes) : size(bytes.size()), bytes_(std::move(bytes)) {}

  template <class T>
  result_cell(std::in_place_t /*unused*/, T value)
      : size(size_of(value)),
        value_(std::make_shared<const T>(std::move(value))),
        write_(write<T>) {}

  template <class T>
  const T& as() {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = std::make_shared<const T>(read<T>(std::exchange(bytes_, {})));
    return *static_cast<const T*>(value_.get());
  }

  /// For one reader. It must not be a copy.
  [[nodiscard]] std::string encoded_value() const { return write_(value_.get()); }

  template <class T>
  static T read(const std::string& bytes) {
    if constexpr (is_flat<T>) {
      T elements(bytes.size() / sizeof(typename T::value_type), blank<typename T::value_type>());
      copy_bytes(bytes_of(elements).data(), bytes_of(bytes));
      return elements;
    } else {
      decoder in(bytes_of(bytes));
      return decode_value<T>(in);
    }
  }

  const std::uint64_t size;  ///< As it travels.

 private:
  template <class T>
  static std::uint64_t size_of(const T& value) {
    if constexpr (is_direct<T>()) {
      return direct_codec::size_of(value);
    } else {
      encoder out;
      out.readers = encoder::only_measured;
      encode_value(out, value);
      return out.result().bytes.size();
    }
  }

  template <class T>
  static std::string write(const void* held) {
    const T& value = *static_cast<const T*>(held);
    if constexpr (is_flat<T>) {
      return std::string(as_text(bytes_of(value)));
    } else {
      encoder out;
      encode_value(out, value);
      return std::string(as_text(out.result().bytes));
    }
  }

  std::mutex mutex_;  // guards the next two in a copy
  std::string bytes_;
  std::shared_ptr<const void> value_;
  std::string (*write_)(const void*) = nullptr;
};

using shared_cell = std::shared_ptr<result_cell>;

/// Keeps a task's result. The copies of one `remote` share it, and any thread may use it.
class result_claim {
 public:
  result_claim(std::weak_ptr<graph_state> its_graph, std::shared_ptr<graph_node> its_node)
      : graph(std::move(its_graph)), node(std::move(its_node)) {}
  result_claim(const result_claim&) = delete;
  result_claim& operator=(const result_claim&) = delete;
  ~result_claim();

  /// It gets one call, in the background: with the value, or with a failure.
  using receiver = std::function<void(const shared_cell& value, std::exception_ptr failure)>;

  /// Throws `errc::closed`.
  void fetch(receiver take) const;
  [[nodiscard]] future<int> where() const;

  /// `claim` may be null. Each reader of the bytes gets a claim of its own.
  static void write(const result_claim* claim, std::uint64_t type, encoder& out);
  static std::shared_ptr<result_claim> read(std::uint64_t type, decoder& in);

  const std::weak_ptr<graph_state> graph;
  const std::shared_ptr<graph_node> node;
};

/// One task, as it is submitted.
struct submission {
  int rank;
  std::vector<std::shared_ptr<result_claim>> inputs = {};

  /// It is called for each attempt.
  std::function<void(encoder&)> write_arguments = {};
};

/// The user's code of one type of task.
class task_body {
 public:
  virtual ~task_body() = default;

  /// The caller keeps both until the result is ready.
  virtual task<shared_cell> run(bytes_view arguments, std::span<const shared_cell> inputs) = 0;
};

/// Owns a group's graph on this rank.
class graph_handle {
 public:
  graph_handle(const group& members, placement where);
  graph_handle(graph_handle&&) noexcept = default;
  graph_handle& operator=(graph_handle&&) = delete;
  ~graph_handle();

  /// `types` is the same on all ranks if the arguments and the result are.
  [[nodiscard]] std::shared_ptr<task_definition> define(const std::string& name,
                                                        std::uint64_t types, bool is_repeatable,
                                                        priority level,
                                                        std::unique_ptr<task_body> body) const;

  /// `definition` may be null.
  static std::shared_ptr<result_claim> submit(const std::shared_ptr<task_definition>& definition,
                                              submission given);

 private:
  std::shared_ptr<graph_state> state_;
};

template <class T>
std::uint64_t hash_of_type() noexcept {
  return hash_of(std::string_view(typeid(T).name()));
}

}  // namespace parley::detail
