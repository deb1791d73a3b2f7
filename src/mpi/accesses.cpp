// Puts, gets and accumulates. Data is never packed for the first two: each stretch that is a run at
// both ends is an access of its own.
#include <algorithm>

#include "mpi/reduction.hpp"
#include "mpi/staging.hpp"
#include "mpi/window.hpp"

namespace parley::mpi {
namespace {

using experimental::access;
using experimental::access_kind;

constexpr region_names origin_names{"origin_addr", "origin_count", "origin_datatype"};
constexpr region_names result_names{"result_addr", "result_count", "result_datatype"};

/// Hands out the bytes of a region in order.
class run_cursor {
 public:
  explicit run_cursor(const region* data) {
    auto keep = [this](MPI_Aint start, MPI_Count bytes) {
      runs_.push_back({start, static_cast<std::size_t>(bytes)});
      return true;
    };
    if (data != nullptr) for_each_run(*data->shape, data->count, data->origin, keep);
  }

  [[nodiscard]] std::size_t room() const {
    return next_ < runs_.size() ? runs_[next_].bytes : SIZE_MAX;
  }

  /// Null if there is no region.
  std::byte* take(std::size_t bytes) {
    if (runs_.empty()) return nullptr;
    run& current = runs_[next_];
    if ((current.bytes -= bytes) == 0) ++next_;
    return reinterpret_cast<std::byte*>(
        std::exchange(current.start, current.start + static_cast<MPI_Aint>(bytes)));
  }

 private:
  struct run {
    MPI_Aint start;
    std::size_t bytes;
  };

  std::vector<run> runs_;
  std::size_t next_ = 0;
};

/// The accesses of one call to one target, whose arguments it checks.
class target_access {
 public:
  /// With `request`, the call gives one.
  [[gnu::always_inline]] target_access(MPI_Win win, int rank, MPI_Aint displacement, int count,
                                       MPI_Datatype type, MPI_Request* request = nullptr)
      : win_(win),
        owner_(window_of(win)),
        rank_(rank),
        type_(type),
        request_(request),
        target_{0, not_negative(count, "target_count"),
                &committed_layout(type, "target_datatype")} {
    if (rank == MPI_PROC_NULL) return;
    const auto index = static_cast<std::size_t>(checked_rank(rank, owner_.members, "target_rank"));
    if (owner_.epoch_on(rank) == target_epoch::none && !owner_.is_after_fence)
      refuse(MPI_ERR_RMA_SYNC, "no epoch is open on target_rank");
    if (__builtin_mul_overflow(not_negative(displacement, "target_disp", MPI_ERR_DISP),
                               owner_.parts[index].unit, &target_.origin)) {
      refuse(MPI_ERR_RMA_RANGE, "target_disp ({}) lies beyond any window", displacement);
    }
  }

  [[gnu::always_inline]] void put(const region& origin) {
    if (rank_ != MPI_PROC_NULL)
      start({.kind = access_kind::put}, &origin, nullptr, size_of(origin, target_));
    conclude();
  }

  [[gnu::always_inline]] void get(const region& origin) {
    if (rank_ != MPI_PROC_NULL)
      start({.kind = access_kind::get}, nullptr, &origin, size_of(target_, origin));
    conclude();
  }

  /// `origin` is null for `MPI_NO_OP`, and `result` if none is wanted.
  [[gnu::always_inline]] void accumulate(const region* origin, const region* result,
                                         MPI_Op operation) {
    const element_type* const element = target_.shape->element;
    if (rank_ == MPI_PROC_NULL || target_.size() == 0) return conclude();
    const auto is_alike = [element](const region* other) {
      const element_type* const its =
          other != nullptr && other->count != 0 ? other->shape->element : element;
      return its != nullptr && its->size == element->size;
    };
    if (element == nullptr || !is_alike(origin) || !is_alike(result)) {
      refuse(MPI_ERR_TYPE, "the datatypes must consist of one and the same predefined type");
    }
    if (result != nullptr) size_of(target_, *result);
    if (origin != nullptr) size_of(*origin, target_);
    const std::size_t bytes =
        result != nullptr && origin == nullptr ? target_.size() : origin->size();

    const auto native = native_operation(operation, *element);
    const access_kind kind = operation == MPI_NO_OP     ? access_kind::load
                             : operation == MPI_REPLACE ? access_kind::exchange
                                                        : access_kind::combine;
    if ((native || kind != access_kind::combine) && is_atomic(*element)) {
      start({kind, arithmetic_for(*element, native.value_or(experimental::builtin::sum))}, origin,
            result, bytes);
    } else {
      accumulate_under_lock(origin, result, operation);
    }
    conclude();
  }

  void compare_and_swap(const region& desired, const region& expected, const region& result) {
    const element_type* const element = target_.shape->element;
    if (find_predefined(type_) == nullptr || !element->kind ||
        element->family == type_family::floating) {
      refuse(MPI_ERR_TYPE, "datatype must be a predefined integer, logical or byte type");
    }
    if (rank_ == MPI_PROC_NULL) return;
    std::array<std::byte, 2 * sizeof(std::uint64_t)> operands{};
    desired.pack(operands.data());
    expected.pack(operands.data() + element->size);
    if (is_atomic(*element)) {
      return pending(owner_.core.start(rank_,
                                       {access_kind::compare_and_swap, arithmetic_for(*element, {}),
                                        static_cast<std::size_t>(target_.origin), element->size,
                                        operands.data(), result.run().data()}))
          .finish();
    }
    change_under_lock(&result, [&](writable_bytes values) {
      if (std::ranges::equal(values, std::span(operands).subspan(values.size(), values.size())))
        desired.pack(values.data());
    });
  }

 private:
  static std::size_t size_of(const region& given, const region& room) {
    if (given.size() > room.size())
      refuse(MPI_ERR_TRUNCATE, "{} bytes do not fit the {} that the other side describes",
             given.size(), room.size());
    return given.size();
  }

  static experimental::arithmetic arithmetic_for(const element_type& element,
                                                 experimental::builtin operation) {
    return experimental::arithmetic_of(operation, *element.kind, element.size);
  }

  /// Whether the processor can change each of the target's elements atomically.
  [[nodiscard]] bool is_atomic(const element_type& element) const {
    if (!element.kind || element.size > sizeof(std::uint64_t)) return false;
    const auto mask = static_cast<MPI_Aint>(element.size) - 1;
    auto is_aligned = [mask](MPI_Aint start, MPI_Count /*bytes*/) { return (start & mask) == 0; };
    return for_each_run(*target_.shape, target_.count,
                        target_.origin + owner_.parts[static_cast<std::size_t>(rank_)].misalignment,
                        is_aligned);
  }

  [[gnu::always_inline]] void start(access wanted, const region* source, const region* result,
                                    std::size_t bytes) {
    if (bytes == 0) return;
    if (!target_.is_one_run() || (source != nullptr && !source->is_one_run()) ||
        (result != nullptr && !result->is_one_run())) {
      return start_runs(wanted, source, result, bytes);
    }
    wanted.offset = static_cast<std::size_t>(target_.origin + target_.shape->true_lower);
    wanted.bytes = bytes;
    if (source != nullptr) wanted.source = source->run().data();
    if (result != nullptr) wanted.result = result->run().data();
    if (!owner_.core.try_mapped(rank_, wanted)) start_one(wanted);
  }

  void start_runs(access wanted, const region* source, const region* result, std::size_t bytes) {
    run_cursor there(&target_);
    run_cursor from(source);
    run_cursor to(result);
    for (; bytes > 0; bytes -= wanted.bytes) {
      wanted.bytes = std::min({bytes, there.room(), from.room(), to.room()});
      wanted.offset = bits_of(there.take(wanted.bytes));
      wanted.source = from.take(wanted.bytes);
      wanted.result = to.take(wanted.bytes);
      start_one(wanted);
    }
  }

  void start_one(const access& wanted) {
    pending started(owner_.core.start(rank_, wanted));
    if (started.done()) {
      started.finish();
    } else if (request_ != nullptr || wanted.result != nullptr) {
      open_.push_back(std::move(started));
    }
  }

  [[gnu::always_inline]] void conclude() {
    if (request_ != nullptr || !open_.empty()) hand_over();
  }

  void hand_over() {
    if (request_ != nullptr) {
      *request_ =
          open_.empty() ? finished_request() : request_for(std::move(open_), MPI_COMM_NULL, win_);
      return;
    }
    const thread_lock held(owner_.mutex);
    std::ranges::move(open_, std::back_inserter(owner_.reads));
  }

  void accumulate_under_lock(const region* origin, const region* result, MPI_Op operation) {
    if (is_made_by_program(operation)) refuse(MPI_ERR_OP, "op must be predefined");
    const bool combines = operation != MPI_NO_OP && operation != MPI_REPLACE;
    const experimental::fold_function fold =
        combines ? reduction_for(operation, type_).combine.fold : nullptr;
    staging copies;
    const bytes_view operands = origin != nullptr ? copies.read(*origin) : bytes_view{};
    change_under_lock(result, [&](writable_bytes values) {
      if (combines)
        return fold(nullptr, operands.data(), values.data(), values.data(), operands.size());
      std::ranges::copy(operands, values.begin());
    });
  }

  /// For what no instruction does. All ranks take the target's inner lock for it.
  template <class Change>
  void change_under_lock(const region* result, Change change) {
    std::vector<std::byte> values(target_.size());
    const region packed = region_of(values.data(), std::ssize(values), MPI_BYTE);
    const auto move = [&](access_kind kind) {
      start({.kind = kind}, kind == access_kind::put ? &packed : nullptr,
            kind == access_kind::get ? &packed : nullptr, values.size());
      pending(owner_.core.flush(rank_)).finish();
      finish_all(std::exchange(open_, {}));
    };
    const auto unlock = [&] {
      return pending(owner_.core.unlock(rank_, experimental::lock_kind::inner));
    };
    pending(owner_.core.flush(rank_)).finish();
    pending(
        owner_.core.lock(rank_, experimental::lock_mode::exclusive, experimental::lock_kind::inner))
        .finish();
    try {
      move(access_kind::get);
      if (result != nullptr) result->unpack(values);
      const std::vector<std::byte> before = values;
      change(writable_bytes(values));
      if (values != before) move(access_kind::put);
    } catch (...) {
      unlock().wait();
      throw;
    }
    unlock().finish();
  }

  MPI_Win win_;
  window& owner_;
  int rank_;
  MPI_Datatype type_;
  MPI_Request* request_;
  region target_;  // its origin is an offset in the part
  std::vector<pending> open_;
};

void accumulate_only(target_access&& target, const region& origin, MPI_Op operation) {
  if (operation == MPI_NO_OP) refuse(MPI_ERR_OP, "op is MPI_NO_OP");
  target.accumulate(&origin, nullptr, operation);
}

[[gnu::always_inline]] inline void fetch_and_accumulate(target_access&& target,
                                                        const void* origin_addr, int count,
                                                        MPI_Datatype type, const region& result,
                                                        MPI_Op operation) {
  const bool has_origin = operation != MPI_NO_OP;
  const region origin = has_origin ? region_of(origin_addr, count, type, origin_names) : result;
  target.accumulate(has_origin ? &origin : nullptr, &result, operation);
}

}  // namespace

extern "C" {

int MPI_Put(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
            MPI_Win win) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype)
        .put(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int MPI_Rput(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
             int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
             MPI_Win win, MPI_Request* request) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype,
                  &at(request, "request"))
        .put(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int MPI_Get(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
            MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype)
        .get(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int MPI_Rget(void* origin_addr, int origin_count, MPI_Datatype origin_datatype, int target_rank,
             MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype, MPI_Win win,
             MPI_Request* request) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype,
                  &at(request, "request"))
        .get(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int MPI_Accumulate(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                   int target_rank, MPI_Aint target_disp, int target_count,
                   MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
  return guarded(__func__, win, [&] {
    accumulate_only(target_access(win, target_rank, target_disp, target_count, target_datatype),
                    region_of(origin_addr, origin_count, origin_datatype, origin_names), op);
  });
}

int MPI_Raccumulate(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                    int target_rank, MPI_Aint target_disp, int target_count,
                    MPI_Datatype target_datatype, MPI_Op op, MPI_Win win, MPI_Request* request) {
  return guarded(__func__, win, [&] {
    accumulate_only(target_access(win, target_rank, target_disp, target_count, target_datatype,
                                  &at(request, "request")),
                    region_of(origin_addr, origin_count, origin_datatype, origin_names), op);
  });
}

int MPI_Get_accumulate(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                       void* result_addr, int result_count, MPI_Datatype result_datatype,
                       int target_rank, MPI_Aint target_disp, int target_count,
                       MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
  return guarded(__func__, win, [&] {
    fetch_and_accumulate(
        target_access(win, target_rank, target_disp, target_count, target_datatype), origin_addr,
        origin_count, origin_datatype,
        region_of(result_addr, result_count, result_datatype, result_names), op);
  });
}

int MPI_Rget_accumulate(const void* origin_addr, int origin_count, MPI_Datatype origin_datatype,
                        void* result_addr, int result_count, MPI_Datatype result_datatype,
                        int target_rank, MPI_Aint target_disp, int target_count,
                        MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
                        MPI_Request* request) {
  return guarded(__func__, win, [&] {
    fetch_and_accumulate(target_access(win, target_rank, target_disp, target_count, target_datatype,
                                       &at(request, "request")),
                         origin_addr, origin_count, origin_datatype,
                         region_of(result_addr, result_count, result_datatype, result_names), op);
  });
}

int MPI_Fetch_and_op(const void* origin_addr, void* result_addr, MPI_Datatype datatype,
                     int target_rank, MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
  return guarded(__func__, win, [&] {
    fetch_and_accumulate(target_access(win, target_rank, target_disp, 1, datatype), origin_addr, 1,
                         datatype, region_of(result_addr, 1, datatype, result_names), op);
  });
}

int MPI_Compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                         MPI_Datatype datatype, int target_rank, MPI_Aint target_disp,
                         MPI_Win win) {
  return guarded(__func__, win, [&] {
    target_access target(win, target_rank, target_disp, 1, datatype);
    target.compare_and_swap(region_of(origin_addr, 1, datatype, origin_names),
                            region_of(compare_addr, 1, datatype, {"compare_addr", "", ""}),
                            region_of(result_addr, 1, datatype, result_names));
  });
}

}  // extern "C"
}  // namespace parley::mpi
