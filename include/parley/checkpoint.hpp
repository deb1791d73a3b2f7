#pragma once

#include <memory>
#include <string>
#include <vector>

#include "parley/detail/keyed_core.hpp"
#include "parley/detail/typed_function.hpp"

namespace parley {

namespace detail {

using part_list = std::vector<std::shared_ptr<saved_part>>;

/// A variable that is the same on all ranks.
template <class T>
class saved_value final : public saved_part {
 public:
  saved_value(T& variable, bool is_first_rank) : variable_(variable), is_saver_(is_first_rank) {}

  [[nodiscard]] std::string type() const override { return saved_type<std::remove_const_t<T>>(); }

  void save(encoder& out, const std::function<void()>& added) override {
    if (!is_saver_) return;
    write_record(out, variable_);
    added();
  }

  [[nodiscard]] int home_of_record(bytes_view /*record*/) const override { return every_rank; }

  void stage(bytes_view record) override {
    decoder in(record);
    staged_.emplace(decode_value<std::remove_const_t<T>>(in));
    in.require_end();
  }

  void end_staging([[maybe_unused]] bool is_kept) override {
    if constexpr (!std::is_const_v<T>) {
      if (is_kept && staged_) variable_ = std::move(*staged_);
    }
    staged_.reset();
  }

 private:
  T& variable_;
  bool is_saver_;
  std::optional<std::remove_const_t<T>> staged_;
};

template <class T>
concept keyed_part = requires(const T& whole) {
  { whole.part() } -> std::same_as<std::shared_ptr<keyed_core>>;
};

template <class... Parts>
part_list parts_of(const group& members, Parts&... parts) {
  const auto part_of = [&]<class T>(T& one) -> std::shared_ptr<saved_part> {
    if constexpr (keyed_part<T>) {
      return one.part();
    } else {
      static_assert(all_sendable<T>);
      return std::make_shared<saved_value<T>>(one, members.rank() == 0);
    }
  };
  return {part_of(parts)...};
}

template <class... Parts>
concept restorable = ((keyed_part<Parts> || !std::is_const_v<Parts>)&&...);

future<void> write_checkpoint(const group& members, std::string folder, part_list parts);
future<void> read_checkpoint(const group& members, std::string folder, part_list parts);

struct memory_copies;

}  // namespace detail

// All of these are collective, and first wait as `collection::balance` does. `parts` are
// collections and containers of `members`, and variables, whose values are taken from rank 0.
// Variables are borrowed until the future is ready, and dropping that waits for it. All ranks
// succeed, or all get the same error, unless a rank is lost.

/// Writes the parts into `folder`, which all ranks must see. That replaces the folder's last
/// checkpoint only once all is on the disk. Fails with `errc::checkpoint_failed`.
template <class... Parts>
future<void> checkpoint(const group& members, const std::string& folder, Parts&... parts) {
  return detail::write_checkpoint(members, folder, detail::parts_of(members, parts...));
}

/// Replaces the contents of the parts by those in `folder`, on any number of ranks. Collections and
/// containers are found by their names, and variables by their order. After
/// `errc::checkpoint_failed`, all parts are as they were.
template <class... Parts>
future<void> restore(const group& members, const std::string& folder,
                     Parts&... parts) requires detail::restorable<Parts...> {
  return detail::read_checkpoint(members, folder, detail::parts_of(members, parts...));
}

/// Whether `folder` has a checkpoint, whole or damaged. It is not collective.
[[nodiscard]] bool has_checkpoint(const std::string& folder);

/// A checkpoint in the ranks' memory. Each keeps its own records, and a rank of another host keeps
/// a copy. So it outlasts the loss of one host, or of one rank in a job on one host.
class memory_checkpoint {
 public:
  /// An empty one.
  memory_checkpoint();

  /// Replaces what it holds. If a rank is lost meanwhile, it keeps either the old or the new.
  template <class... Parts>
  future<void> save(const group& members, Parts&... parts) {
    return start_saving(members, detail::parts_of(members, parts...));
  }

  /// As `parley::restore`. `members` are the ranks that have saved, or their survivors. It fails
  /// with `errc::checkpoint_failed` if nothing was saved, or both copies of some records are lost.
  template <class... Parts>
  future<void> restore(const group& members,
                       Parts&... parts) requires detail::restorable<Parts...> {
    return start_restoring(members, detail::parts_of(members, parts...));
  }

 private:
  future<void> start_saving(const group& members, detail::part_list parts);
  future<void> start_restoring(const group& members, detail::part_list parts);

  std::shared_ptr<detail::memory_copies> copies_;
};

}  // namespace parley
