// Puts, gets and accumulates. Each call is one access, whatever its datatypes.
#include <algorithm>

#include "mpi/collectives/reduction.hpp"
#include "mpi/datatypes/staging.hpp"
#include "mpi/one_sided/window.hpp"

namespace parley::mpi {
namespace {

using experimental::access;
using experimental::access_kind;

constexpr region_names origin_names{"origin_addr", "origin_count", "origin_datatype"};
constexpr region_names result_names{"result_addr", "result_count", "result_datatype"};

/// What a `compare_and_swap` sends: the desired value, and then the expected one.
struct swap_operands final : experimental::attachment {
  std::array<std::byte, 2 * sizeof(std::uint64_t)> bytes{};
};

void copy_element(std::byte* to, const region& from) {
  if (from.size() == sizeof(std::uint64_t) && !may_have_devices()) {
    std::memcpy(to, from.run().data(), sizeof(std::uint64_t));
  } else {
    from.pack(to);
  }
}

/// How Parley's atomics treat a predefined type, if they can.
[[gnu::always_inline]] inline std::optional<experimental::arithmetic> arithmetic_for(
    const element_type& element, experimental::builtin operation) {
  if (element.kind && element.size <= sizeof(std::uint64_t)) [[likely]] {
    return experimental::arithmetic_of(operation, *element.kind, element.size);
  }
  if (element.family != type_family::complex || element.size > 2 * sizeof(double)) return {};
  auto halves =
      experimental::arithmetic_of(operation, experimental::number_kind::floating, element.size / 2);
  halves.type |= experimental::arithmetic::paired;
  return halves;
}

/// Parley's own operation for it, if there is one.
[[gnu::always_inline]] inline std::optional<experimental::builtin> builtin_for(
    MPI_Op operation, const element_type& element) {
  const type_family family = element.family;
  if (operation == MPI_SUM && (family == type_family::integer || family == type_family::floating ||
                               family == type_family::complex)) {
    return experimental::builtin::sum;
  }
  return native_operation(operation, element);
}

/// Where a put or a get of a predefined type goes, if it is correct and its target is mapped.
/// Otherwise it is empty, and the call takes the general way.
[[gnu::always_inline]] inline writable_bytes find_mapped(const void* buffer, MPI_Count count,
                                                         MPI_Datatype type, int rank,
                                                         MPI_Aint displacement,
                                                         MPI_Win win) noexcept {
  window* const owner = windows.find(win);
  const std::uintptr_t index = bits_of(type) - bits_of(MPI_DATATYPE_NULL);
  if (owner == nullptr || static_cast<std::size_t>(rank) >= owner->parts.size() ||
      index >= plain_sizes.size() || !is_plain_count(count) ||
      bits_of(buffer) <= bits_of(MPI_IN_PLACE) ||
      (owner->epoch_on(rank) < target_epoch::started && !owner->is_after_fence) ||
      is_on_device(buffer)) {
    return {};
  }
  const part_facts& part = owner->parts[static_cast<std::size_t>(rank)];
  const std::size_t bytes = static_cast<std::size_t>(count) * plain_sizes[index];
  std::size_t offset = 0;
  if (__builtin_mul_overflow(displacement, part.unit, &offset) || offset >= part.mapped.size() ||
      bytes > part.mapped.size() - offset) {
    return {};
  }
  return part.mapped.subspan(offset, bytes);
}

// A target serves its accesses in order, so waiting for one now and then bounds all that are open.
void bound_queue(window& owner, int rank, const pending& started) {
  constexpr unsigned most_queued = 1024;
  std::atomic<unsigned>& queued = owner.queued[static_cast<std::size_t>(rank)];
  const unsigned count = queued.load(std::memory_order_relaxed) + 1;
  queued.store(count, std::memory_order_relaxed);
  if (count % most_queued == 0) started.wait();
}

void keep_read(window& owner, pending started) {
  constexpr std::size_t fewest_pruned = 256;
  const thread_lock held(owner.mutex);
  owner.reads.push_back(std::move(started));
  if (owner.reads.size() < 2 * owner.reads_at_last_pruning + fewest_pruned) return;
  std::erase_if(owner.reads, [](const pending& each) { return each.done() && each.has_result(); });
  owner.reads_at_last_pruning = owner.reads.size();
}

/// The access of one call to one target, whose arguments it checks.
class target_access {
 public:
  /// With `request`, the call gives one.
  [[gnu::always_inline]] target_access(MPI_Win win, int rank, MPI_Aint displacement,
                                       MPI_Count count, MPI_Datatype type,
                                       MPI_Request* request = nullptr)
      : win_(win),
        owner_(window_of(win)),
        rank_(rank),
        type_(type),
        request_(request),
        target_{0, not_negative(count, "target_count"),
                &committed_layout(type, "target_datatype")} {
    if (rank == MPI_PROC_NULL) return;
    check_size(target_, "target_count");
    const auto index = static_cast<std::size_t>(checked_rank(rank, owner_.members, "target_rank"));
    if (owner_.epoch_on(rank) < target_epoch::started && !owner_.is_after_fence)
      open_epoch_on(owner_, rank);
    if (__builtin_mul_overflow(not_negative(displacement, "target_disp", MPI_ERR_DISP),
                               owner_.parts[index].unit, &target_.origin)) {
      refuse(MPI_ERR_RMA_RANGE, "target_disp ({}) lies beyond any window", displacement);
    }
  }

  [[gnu::always_inline]] void put(const region& origin) {
    if (rank_ == MPI_PROC_NULL) return conclude(nullptr);
    conclude(start({.kind = access_kind::put}, &origin, nullptr, size_of(origin, target_)));
  }

  [[gnu::always_inline]] void get(const region& origin) {
    if (rank_ == MPI_PROC_NULL) return conclude(nullptr);
    conclude(start({.kind = access_kind::get}, nullptr, &origin, size_of(target_, origin)), true);
  }

  /// `origin` is null for `MPI_NO_OP`, and `result` if none is wanted.
  [[gnu::always_inline]] void accumulate(const region* origin, const region* result,
                                         MPI_Op operation) {
    const element_type* const element = target_.shape->element;
    if (rank_ == MPI_PROC_NULL || target_.size() == 0) return conclude(nullptr);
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

    const access_kind kind = operation == MPI_NO_OP     ? access_kind::load
                             : operation == MPI_REPLACE ? access_kind::exchange
                                                        : access_kind::combine;
    const auto builtin = kind == access_kind::combine ? builtin_for(operation, *element)
                                                      : experimental::builtin::sum;
    const auto how = builtin ? atomic_arithmetic(*builtin) : std::nullopt;
    if (how) return conclude(start({kind, *how}, origin, result, bytes), result != nullptr);
    accumulate_under_lock(origin, result, operation);
    conclude(nullptr);
  }

  [[gnu::always_inline]] void compare_and_swap(const region& desired, const region& expected,
                                               const region& result) {
    const element_type* const element = target_.shape->element;
    if (find_predefined(type_) == nullptr || !element->kind ||
        element->family == type_family::floating) {
      refuse(MPI_ERR_TYPE, "datatype must be a predefined integer, logical or byte type");
    }
    if (rank_ == MPI_PROC_NULL) return;
    decltype(swap_operands::bytes) operands{};
    const std::size_t size = element->size;
    copy_element(operands.data(), desired);
    copy_element(operands.data() + size, expected);
    if (const auto how = atomic_arithmetic({})) {
      access wanted{access_kind::compare_and_swap,
                    *how,
                    static_cast<std::size_t>(target_.origin),
                    size,
                    operands.data(),
                    result.run().data()};
      wanted.result_memory = result.view().memory;
      if (owner_.core.try_mapped(rank_, wanted)) return;
      auto kept = std::make_unique<swap_operands>();
      kept->bytes = operands;
      wanted.source = kept->bytes.data();
      return conclude(owner_.core.start(rank_, wanted, std::move(kept)), true);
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

  /// Empty unless the processor can change each of the target's elements atomically.
  [[nodiscard, gnu::always_inline]] std::optional<experimental::arithmetic> atomic_arithmetic(
      experimental::builtin operation) const {
    const auto how = arithmetic_for(*target_.shape->element, operation);
    if (!how) return {};
    const detail::buffer_view there = target_.bare_view();
    std::uintptr_t bits =
        bits_of(there.origin) +
        static_cast<std::uintptr_t>(owner_.parts[static_cast<std::size_t>(rank_)].misalignment);
    if (!there.is_one_run()) bits = address_bits(bits, there);
    return (bits & (how->size() - 1)) == 0 ? how : std::nullopt;
  }

  /// Those that are set in the address of any run.
  static std::uintptr_t address_bits(std::uintptr_t origin, const detail::buffer_view& there) {
    std::uintptr_t bits = 0;
    there.shape->for_each_run(
        0, there.size,
        [&](std::int64_t offset, std::size_t /*bytes*/, std::size_t count, std::int64_t stride) {
          bits |= origin + static_cast<std::uintptr_t>(offset);
          if (count > 1) bits |= static_cast<std::uintptr_t>(stride);
        });
    return bits;
  }

  [[gnu::always_inline]] experimental::operation* start(access wanted, const region* source,
                                                        const region* result, std::size_t bytes) {
    if (bytes == 0) return nullptr;
    const detail::buffer_view there = target_.bare_view();
    wanted.offset = bits_of(there.origin);
    wanted.bytes = bytes;
    wanted.target_shape = there.shape;
    if (source != nullptr) {
      const detail::buffer_view from = source->view();
      wanted.source = from.origin;
      wanted.source_shape = from.shape;
      wanted.source_memory = from.memory;
    }
    if (result != nullptr) {
      const detail::buffer_view to = result->view();
      wanted.result = to.origin;
      wanted.result_shape = to.shape;
      wanted.result_memory = to.memory;
    }
    return owner_.core.start(rank_, wanted);
  }

  [[gnu::always_inline]] void conclude(experimental::operation* started, bool has_result = false) {
    if (started != nullptr)
      return hand_over(owner_, rank_, win_, pending(started), request_, has_result);
    if (request_ != nullptr) *request_ = finished_request();
  }

  static void hand_over(window& owner, int rank, MPI_Win win, pending started, MPI_Request* request,
                        bool has_result) {
    if (request == nullptr) bound_queue(owner, rank, started);
    if (started.done()) {
      started.finish();
      if (request != nullptr) *request = finished_request();
    } else if (request != nullptr) {
      std::vector<pending> open;
      open.push_back(std::move(started));
      *request = request_for(std::move(open), MPI_COMM_NULL, win);
    } else if (has_result || owner.has_device_parts || may_have_devices()) {
      // A device may fail a write too, and the call that ends the epoch must say so.
      keep_read(owner, std::move(started));
    }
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
    // Loads take no lock, so they must see whole elements.
    const auto how = atomic_arithmetic({});
    const access reading{how ? access_kind::load : access_kind::get,
                         how.value_or(experimental::arithmetic{})};
    const access writing{how ? access_kind::exchange : access_kind::put, reading.how};
    constexpr auto inner = experimental::lock_kind::inner;
    pending(owner_.core.flush(rank_)).finish();
    const target_epoch held = take_lock(owner_, rank_, experimental::lock_mode::exclusive, inner);
    try {
      pending(start(reading, nullptr, &packed, values.size())).finish();
      if (result != nullptr) result->unpack(values);
      const std::vector<std::byte> before = values;
      change(writable_bytes(values));
      if (values != before) pending(start(writing, &packed, nullptr, values.size())).finish();
    } catch (...) {
      const pending given_up = give_up_lock(owner_, rank_, held, inner);
      given_up.wait();
      std::ignore = given_up.failure();
      throw;
    }
    give_up_lock(owner_, rank_, held, inner).finish();
  }

  MPI_Win win_;
  window& owner_;
  int rank_;
  MPI_Datatype type_;
  MPI_Request* request_;
  region target_;  // its origin is an offset in the part
};

[[gnu::always_inline]] inline void accumulate_only(target_access&& target, const region& origin,
                                                   MPI_Op operation) {
  if (operation == MPI_NO_OP) refuse(MPI_ERR_OP, "op is MPI_NO_OP");
  target.accumulate(&origin, nullptr, operation);
}

[[gnu::always_inline]] inline void fetch_and_accumulate(target_access&& target,
                                                        const void* origin_addr, MPI_Count count,
                                                        MPI_Datatype type, const region& result,
                                                        MPI_Op operation) {
  const bool has_origin = operation != MPI_NO_OP;
  const region origin = has_origin ? region_of(origin_addr, count, type, origin_names) : result;
  target.accumulate(has_origin ? &origin : nullptr, &result, operation);
}

[[gnu::noinline]] int put_in_general(const char* call, const void* origin_addr,
                                     MPI_Count origin_count, MPI_Datatype origin_datatype,
                                     int target_rank, MPI_Aint target_disp, MPI_Count target_count,
                                     MPI_Datatype target_datatype, MPI_Win win) {
  return guarded(call, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype)
        .put(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

[[gnu::noinline]] int get_in_general(const char* call, void* origin_addr, MPI_Count origin_count,
                                     MPI_Datatype origin_datatype, int target_rank,
                                     MPI_Aint target_disp, MPI_Count target_count,
                                     MPI_Datatype target_datatype, MPI_Win win) {
  return guarded(call, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype)
        .get(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

}  // namespace

extern "C" {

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

#define COUNTED_CALLS "mpi/one_sided/accesses.inc"
#include "mpi/both_widths.inc"
