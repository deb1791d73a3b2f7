#include "collective/shared_calls.hpp"

#include "collective/device_staging.hpp"
#include "collective/shared_opening.hpp"
#include "collective/shared_steps.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t kibi = 1024;

// An area costs about as much as this many short collectives save, so a brief group makes none.
constexpr std::uint32_t use_before_an_area = 128;

// A collective lets go of the lane after so many rounds in a row.
constexpr int rounds_per_poll = 8;

// The choices. They rest only on what all ranks have in common.

// Between distant cores, one copy by the kernel beats two through the area beyond this size, unless
// many read the first.
constexpr std::size_t longest_copied_twice = 32 * kibi;

// Up to this size every collective is one direct round.
constexpr std::size_t always_one_round = 512;

inline bool suits_area(const collective_group& members, const call_signature& called) noexcept {
  const auto ranks = static_cast<std::size_t>(members.size);
  if (called.has(call_signature::is_user_code)) {  // every rank combines all operands
    return called.size <= always_one_round;
  }
  if (members.tuning.shared_memory == sharing::always) return true;
  // With one reader nothing is copied less often, and a transport's ring is the faster way.
  if (ranks == 2) return called.size <= always_one_round;
  const bool is_crowded = members.tuning.is_crowded;
  switch (called.kind()) {
    case collective_kind::gather: return is_crowded || called.size <= longest_copied_twice;
    case collective_kind::scatter:  // the root would wait for room
      return called.size <= std::min(longest_copied_twice, 2 * shared_area::post_limit / ranks);
    case collective_kind::alltoall:
      return called.size <= longest_copied_twice * ranks * (is_crowded ? 2 : 1);
    default: return true;
  }
}

// A GPU's buffer would pass through the host to reach an area, and beyond this size messages are
// much faster. No rank knows where the others' buffers are, so in a job with GPUs they first vote.
bool votes_on_devices(const collective_group& members, const call_signature& called) noexcept {
  return called.size >= 64 * kibi && members.ranks().has_devices;
}

enum class shared_algorithm : std::uint8_t {
  direct,      ///< Each rank reads all that it needs.
  two_phases,  ///< Each combines one part of all operands, and posts that.
  chain,       ///< Each combines the result of the rank before it with its own operand.
};

struct shared_plan {
  shared_algorithm chosen;
  std::size_t longest;  ///< Of the parts; zero if only pairs of ranks know them.
  std::size_t step;     ///< The bytes of each that a round moves.
};

template <class Byte>
std::size_t longest_part(const collective_buffer<Byte>& buffer) noexcept {
  std::size_t longest = 0;
  for (const std::span<Byte> part : buffer.list) longest = std::max(longest, part.size());
  return longest;
}

std::size_t longest_part(const collective_call& call, const call_signature& called,
                         int ranks) noexcept {
  if (!called.has(call_signature::has_list)) {
    return call.kind == collective_kind::alltoall ? called.size / static_cast<unsigned>(ranks)
                                                  : called.size;
  }
  if (call.kind == collective_kind::allgather) return longest_part(call.output);
  return call.kind == collective_kind::reduce_scatter ? longest_part(call.input) : 0;
}

shared_plan plan_for(const collective_group& members, const collective_call& call,
                     std::size_t longest) noexcept {
  if (longest <= always_one_round || call.combine.is_user_code) {
    return {shared_algorithm::direct, longest, SIZE_MAX};
  }
  const bool is_crowded = members.tuning.is_crowded;
  const bool has_many_operands = members.size > 2 && (!is_crowded || longest > 4 * kibi);
  shared_algorithm chosen = shared_algorithm::direct;
  bool is_parted = false;
  bool goes_one_way = true;
  switch (call.kind) {
    case collective_kind::allreduce: goes_one_way = false; [[fallthrough]];
    case collective_kind::reduce:
      is_parted = has_many_operands && !(is_crowded && goes_one_way);
      if (is_parted) chosen = shared_algorithm::two_phases;
      break;
    case collective_kind::scan:
    case collective_kind::exclusive_scan:
      if (has_many_operands) chosen = shared_algorithm::chain;
      break;
    case collective_kind::alltoall:
    case collective_kind::reduce_scatter: goes_one_way = false; [[fallthrough]];
    case collective_kind::scatter: is_parted = true; break;
    case collective_kind::allgather: goes_one_way = false; break;
    default: break;
  }
  // Short rounds let a reader work beside its writer, but cost each rank a turn on a shared CPU.
  std::size_t step = shared_area::post_limit;
  if (is_crowded) {
    step /= 2;
  } else if (goes_one_way) {
    step = std::clamp(std::bit_floor(longest / 4), 4 * kibi, 32 * kibi);
  }
  if (is_parted) step = std::min(step, shared_area::part_limit(members.size));
  if (call.combine.fold != nullptr) step -= step % call.element_size;
  return {chosen, longest, step};
}

// The direct round of each kind.

// Up to this size in all, equal parts are posted as one.
constexpr std::size_t longest_sliced = 256;

[[gnu::always_inline]] inline void fold_by(shared_round& round, const reduction& combine) noexcept {
  round.fold = combine.fold;
  round.fold_state = combine.state.get();
}

/// `kind` is the call's.
[[gnu::always_inline]] inline shared_round round_of(collective_kind kind,
                                                    const collective_call& call, int rank,
                                                    int ranks) noexcept {
  using enum collective_kind;
  const bool is_root = rank == call.root;
  const bool is_parted = kind == scatter || kind == alltoall || kind == reduce_scatter;
  shared_round round(
      is_parted && (kind != scatter || is_root)
          ? input_parts::of(call.input, ranks)
          : input_parts::repeated(kind == broadcast ? view_of(call.output) : view_of(call.input)),
      kind == allgather || kind == alltoall || (kind == gather && is_root)
          ? output_parts::of(call.output, ranks)
          : output_parts::repeated(view_of(call.output)));
  const std::size_t total = kind == alltoall
                                ? call.input.whole.size()
                                : call.output.whole.size() * static_cast<std::size_t>(ranks);
  round.is_sliced =
      is_parted && !call.input.is_list && !call.output.is_list && total <= longest_sliced;
  round.is_parted = is_parted && !round.is_sliced;
  if (ranks == 2 && (call.input.is_list || call.output.is_list) && kind != allgather &&
      kind != reduce_scatter) {
    round.longest_posted = always_one_round;
  }
  if (kind == reduce_scatter || (kind >= reduce && kind <= exclusive_scan)) {
    fold_by(round, call.combine);
  }
  if (kind == broadcast || kind == scatter) {
    round.posts = is_root;
    round.reads(call.root, is_root && kind == broadcast ? call.root : call.root + 1);
  } else if (kind == gather || kind == reduce) {
    round.posts = !is_root;
    round.reads(0, is_root ? ranks : 0);
  } else if (kind == scan || kind == exclusive_scan) {
    round.posts = rank + 1 < ranks;
    round.reads(0, kind == scan ? rank + 1 : rank);
  } else {
    round.posts = true;
    round.reads(0, ranks);
  }
  return round;
}

/// Has the round copy a reduction's operands to `room`, and returns where their result belongs.
writable_bytes collect_operands(shared_round& round, int rank, writable_bytes room) noexcept {
  const writable_bytes result = round.end > 0 ? round.out[rank] : writable_bytes{};
  round.fold = nullptr;
  round.out = output_parts::equal(room, result.size());
  return result;
}

// The first fold writes the result, and the first two operands are used up by then.
[[gnu::always_inline]] inline void keep_own_operand(shared_round& round, int rank) noexcept {
  if (round.fold == nullptr || rank < round.next + 2 || !round.reads(rank)) return;
  round.rereads_own = round.in[rank].data() == round.out[rank].data();
  round.posts = round.posts || round.rereads_own;
}

bool is_list_shifted(input_parts given, output_parts rooms, int rank, int ranks) noexcept {
  for (int peer = 0; peer < ranks; ++peer) {
    const const_buffer_view in = given.view(peer);
    const const_buffer_view out = rooms.view(peer);
    if (overlap(in, out) && (peer != rank || !is_same(in, out))) return true;
  }
  return false;
}

/// Whether a round could overwrite input that it has yet to read. An input in place is safe, since
/// each piece is posted before the same piece of the output is written.
[[gnu::always_inline]] inline bool is_shifted(const shared_round& round, int rank,
                                              int ranks) noexcept {
  if (round.next == round.end) return false;
  if (round.in.is_list() || round.out.is_list())
    return is_list_shifted(round.in, round.out, rank, ranks);
  return !round.in.is_strided() && !round.out.is_strided() &&
         overlap(round.in.whole(), round.out.whole()) &&
         round.in[rank].data() != round.out[rank].data();
}

bool leaves_nothing_out(const shared_round& round, int rank, int ranks) noexcept {
  const std::size_t limit = shared_area::limit_in(round, ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer == rank) continue;
    if (round.posts && round.in[peer].size() > limit) return false;
    if (round.reads(peer) && round.out[peer].size() > limit) return false;
  }
  return true;
}

/// A collective of one round that could not end at once. It needs no coroutine.
class one_round final : public collective_base {
 public:
  one_round(collective_group& members, collective_call& call, turn taken,
            const shared_round& begun) noexcept
      : collective_base(members),
        round_(begun),
        place_(*members.shared, *this, taken.tag),
        input_list_(std::move(call.input.list)),
        output_list_(std::move(call.output.list)),
        kind_(call.kind) {
    attached = std::move(call.keeper);
    turn_ = taken.number;
    place_.wait_for(&round_);
  }

  void end_shared_wait(const shared_round* ended, errc cause) noexcept override {
    place_.leave();
    take_outcome(ended, cause, kind_);
    if (steps_.has_failed()) explain_failure(true);
    leave_turn(hears_all(kind_));
    members_.release();
    home->complete(*this, steps_.failure());
  }

 private:
  void on_complete(operation& /*step*/) noexcept override {}
  [[nodiscard]] collective_kind which() const noexcept override { return kind_; }

  shared_round round_;
  shared_place place_;
  // The round refers to their elements.
  std::vector<bytes_view> input_list_;
  std::vector<writable_bytes> output_list_;
  collective_kind kind_;
};

/// Takes the rounds of a collective in the general engine.
class round_taker {
 public:
  explicit round_taker(team all) noexcept
      : run_(*all.run), queue_(*run_.members().shared), place_(queue_, run_, run_.tag()) {}

  settling become_first() noexcept {
    if (!place_.is_first()) wait_for(nullptr);
    return {&run_};
  }

  /// `round` must live until it has settled.
  settling take(shared_round& round) noexcept {
    round.tag = run_.tag();
    if (run_.everyone().has_failed()) round.fail(errc::collective_mismatch);
    if (++taken_ % rounds_per_poll != 0 && queue_.advance(round)) {
      run_.take_outcome(&round, {}, run_.call().kind);
    } else {
      wait_for(&round);
    }
    return {&run_};
  }

  void leave() noexcept { place_.leave(); }

 private:
  void wait_for(shared_round* round) noexcept {
    run_.begin_shared_wait();
    place_.wait_for(round);
  }

  collective& run_;
  shared_queue& queue_;
  shared_place place_;
  int taken_ = 0;
};

routine share_directly(team /*all*/, round_taker& rounds, const shared_round& whole,
                       shared_plan plan) {
  std::size_t offset = 0;
  do {
    shared_round round = whole;
    round.offset = offset;
    round.length = plan.step;
    co_await rounds.take(round);
    offset += std::min(plan.step, plan.longest - offset);
  } while (offset < plan.longest);
}

// The round tells each rank which parts come as messages.
routine share_pairwise_list(team all, round_taker& rounds, shared_round round) {
  const bool is_sound = !all.has_failed();
  co_await rounds.take(round);
  rounds.leave();
  const int root = all.run->call().root;
  for (int distance = 1; distance < all.size; ++distance) {
    const int to = all.after(all.rank, distance);
    const int from = all.before(all.rank, distance);
    if (is_sound && round.posts && (round.is_parted || to == root) &&
        round.in[to].size() > shared_area::limit_in(round, all.size)) {
      all.send(to, round.in.view(to));
    }
    if ((round.left_out & shared_area::bit_of(from)) != 0) all.receive(from, round.out.view(from));
  }
  co_await all.settle();
}

// User code may be long in coming, so the operands leave the area first.
routine share_for_user_code(team all, round_taker& rounds, shared_round round) {
  const int operands = round.end;
  const std::size_t total = round.out[all.rank].size() * static_cast<std::size_t>(operands);
  const writable_bytes result = collect_operands(round, all.rank, all.scratch(total));
  co_await rounds.take(round);
  rounds.leave();
  if (operands == 1) all.copy(result, round.out[0]);
  for (int next = 1; next < operands; ++next) {
    co_await all.fold(round.out[next - 1], round.out[next],
                      next + 1 == operands ? result : round.out[next]);
  }
}

routine share_in_two_phases(team all, round_taker& rounds, const shared_round& whole,
                            shared_plan plan) {
  const bool wants_result = whole.reads(all.rank);
  const writable_bytes spare = all.scratch(wants_result ? 0 : plan.step);
  for (piece block{.length = plan.step * static_cast<std::size_t>(all.size)};
       block.offset < plan.longest; block.offset += block.length) {
    shared_round folding = whole;
    folding.in = input_parts(block.piece_of(whole.in.whole()), all.size, all.element_size());
    const output_parts results(block.piece_of(whole.out.whole()), all.size, all.element_size());
    const writable_bytes mine =
        wants_result ? results[all.rank] : spare.first(folding.in[all.rank].size());
    folding.out = output_parts::repeated(mine);
    folding.posts = folding.is_parted = true;
    folding.reads(0, all.size);
    keep_own_operand(folding, all.rank);
    co_await rounds.take(folding);

    shared_round gathering(input_parts::repeated(mine), results);
    gathering.posts = all.run->call().kind == collective_kind::allreduce || !wants_result;
    gathering.reads(0, wants_result ? all.size : 0);
    co_await rounds.take(gathering);
  }
}

// For each piece, round `r` takes the result of rank `r` to the next.
routine share_along_a_chain(team all, round_taker& rounds, const shared_round& whole,
                            shared_plan plan) {
  const bool is_inclusive = whole.reads(all.rank);
  const bool adds_later = !is_inclusive && all.rank > 0 && all.rank + 1 < all.size;
  const writable_bytes spare = all.scratch(adds_later ? plan.step : 0);
  for (piece next{.length = plan.step}; next.offset < plan.longest; next.offset += plan.step) {
    const bytes_view in = next.piece_of(whole.in.whole());
    const writable_bytes out = next.piece_of(whole.out.whole());
    const writable_bytes sum = adds_later ? spare.first(in.size()) : out;
    if (adds_later) all.copy(sum, in);  // which the result may replace
    for (int writer = 0; writer + 1 < all.size; ++writer) {
      shared_round round(input_parts::repeated(writer == all.rank && writer > 0 ? sum : in),
                         output_parts::repeated(out));
      round.posts = writer == all.rank;
      if (writer + 1 == all.rank) round.reads(writer, is_inclusive ? writer + 2 : writer + 1);
      if (is_inclusive) fold_by(round, all.run->call().combine);
      co_await rounds.take(round);
      if (adds_later && writer + 1 == all.rank) co_await all.fold(out, sum, sum);
    }
    if (is_inclusive && all.rank == 0) all.copy(out, in);
  }
}

routine vote_on_devices(team all, round_taker& rounds, bool& has_any) {
  const bool own = all.run->call().has_device_buffer();
  const reduction any = builtin_reduction(builtin::bit_or, number_kind::unsigned_integer, 1);
  shared_round round(input_parts::repeated(bytes_of(own)),
                     output_parts::repeated(bytes_of(has_any)));
  fold_by(round, any);
  round.posts = true;
  round.reads(0, all.size);
  co_await rounds.take(round);
}

routine run_shared(team all, call_signature called) {
  collective& run = *all.run;
  collective_call& call = run.call();
  const shared_plan plan = plan_for(run.members(), call, longest_part(call, called, all.size));
  round_taker rounds(all);
  co_await rounds.become_first();
  const shared_queue& queue = *run.members().shared;
  if (!queue.area && !queue.is_refused) {
    const bool had_pairwise_sizes = std::exchange(run.has_pairwise_sizes, false);
    co_await open_shared_area(all);
    run.has_pairwise_sizes = had_pairwise_sizes;
    if (all.has_failed()) co_return;
  }
  bool takes_messages = !queue.area;
  if (!takes_messages && votes_on_devices(run.members(), called)) [[unlikely]] {
    co_await vote_on_devices(all, rounds, takes_messages);
    if (all.has_failed()) co_return;
  }
  if (takes_messages) {
    rounds.leave();
    co_await run_by_messages(all);
    co_return;
  }
  if (!make_call_sound(all)) co_return;
  std::unique_ptr<device_staging> buffers;
  if (call.has_device_buffer()) [[unlikely]] {
    buffers = std::make_unique<device_staging>();
    const std::size_t longest_posted =
        called.is_pairwise_list()
            ? shared_area::limit_in(round_of(call.kind, call, all.rank, all.size), all.size)
            : SIZE_MAX;
    co_await buffers->begin(all, device_staging::use::shared_area, longest_posted);
  }

  if (is_shifted(round_of(call.kind, call, all.rank, all.size), all.rank, all.size))
    copy_input(all);
  shared_round whole = round_of(call.kind, call, all.rank, all.size);
  if (call.combine.is_user_code) {
    co_await share_for_user_code(all, rounds, whole);
  } else if (called.is_pairwise_list()) {
    co_await share_pairwise_list(all, rounds, whole);
  } else if (plan.chosen == shared_algorithm::two_phases) {
    co_await share_in_two_phases(all, rounds, whole, plan);
  } else if (plan.chosen == shared_algorithm::chain) {
    co_await share_along_a_chain(all, rounds, whole, plan);
  } else {
    keep_own_operand(whole, all.rank);
    co_await share_directly(all, rounds, whole, plan);
  }
  if (buffers) [[unlikely]] {
    rounds.leave();
    co_await buffers->end(all);
  }
}

bool is_one_sound_round(const collective_group& members, const collective_call& call,
                        const call_signature& called) {
  if (!members.shared->area || members.turns.is_full() || call.has_device_buffer() ||
      votes_on_devices(members, called) || find_fault(call, members.rank, members.size)) {
    return false;
  }
  if (called.size <= always_one_round) return true;
  const shared_plan plan = plan_for(members, call, longest_part(call, called, members.size));
  return plan.chosen == shared_algorithm::direct && plan.longest <= plan.step;
}

/// For a round that has not ended at once, or has something to report or to keep.
[[gnu::noinline]] operation* go_on_later(collective_group& members, collective_call& call,
                                         turn taken, const shared_round& round, bool has_ended) {
  auto* const started = new one_round(members, call, taken, round);
  if (has_ended) started->end_shared_wait(&round, {});
  return started;
}

/// Takes the call's turn and goes as far as it can. `later(turn, has_ended)` is `go_on_later`.
template <class Later>
[[gnu::always_inline]] inline operation* start_one_round(collective_group& members,
                                                         const collective_call& call,
                                                         const call_signature& called,
                                                         shared_round& round, Later later) {
  const turn taken = take_turn(members, called);
  members.turns.enter(taken.number);
  round.tag = taken.tag;
  shared_queue& queue = *members.shared;
  bool has_ended = false;
  for (int spent = 0; queue.is_empty() && queue.obstacle() == errc{};) {
    has_ended = queue.area->advance(round);
    queue.end_attempt(has_ended);
    if (has_ended || !call.is_blocking || !queue.busy_poll(spent)) break;
  }
  if (!has_ended || round.has_failed() || call.keeper) return later(taken, has_ended);
  if (hears_all(called.kind())) members.calls.confirm(taken.number);
  members.end_turn(taken.number, {});
  return nullptr;
}

operation* start_any_round(collective_group& members, collective_call& call,
                           const call_signature& called, shared_round& round) {
  return start_one_round(members, call, called, round, [&](turn taken, bool has_ended) {
    return go_on_later(members, call, taken, round, has_ended);
  });
}

[[gnu::noinline]] operation* go_on_from(collective_group& members, collective_call& call,
                                        turn taken, round_progress so_far, bool has_ended) {
  shared_round round = round_of(call.kind, call, members.rank, members.size);
  keep_own_operand(round, members.rank);
  round.tag = taken.tag;
  static_cast<round_progress&>(round) = so_far;
  return go_on_later(members, call, taken, round, has_ended);
}

// The round's address goes nowhere, so the compiler keeps only the code for its shape.
template <collective_kind Kind>
[[gnu::noinline]] operation* start_short(collective_group& members, collective_call& call) {
  if (call.input.is_list || call.output.is_list || call.input.shape != nullptr ||
      call.output.shape != nullptr || call.combine.state || call.combine.is_user_code ||
      call.has_device_buffer() || !members.tuning.may_share(Kind) || members.turns.is_full())
      [[unlikely]] {
    return start_by_signature(members, std::move(call));
  }
  const call_signature called = call_signature::of_plain(call, common_size(call));
  shared_round round = round_of(Kind, call, members.rank, members.size);
  keep_own_operand(round, members.rank);
  if (called.size > always_one_round || (Kind != collective_kind::barrier && called.size == 0) ||
      is_shifted(round, members.rank, members.size) ||
      (Kind != collective_kind::barrier && find_fault(call, members.rank, members.size))) {
    return start_by_signature(members, std::move(call));
  }
  return start_one_round(
      members, call, called, round, [&](turn taken, bool has_ended) __attribute__((always_inline)) {
        return go_on_from(members, call, taken, round, has_ended);
      });
}

[[gnu::noinline]] operation* start_in_general_engine(collective_group& members,
                                                     collective_call&& call,
                                                     const call_signature& called) {
  return start_in_turn(members, std::move(call), called,
                       [called](team all) { return run_shared(all, called); });
}

// A group that lasts, such as the world, gets its area sooner, and so does one that moves much.
[[gnu::noinline]] bool has_earned_area(collective_group& members, const call_signature& called) {
  if (members.size == 1 || members.size > shared_area::most_ranks ||
      members.members->leaders().size() > 1) {
    return false;
  }
  const auto bulk = static_cast<std::uint32_t>(std::min<std::uint64_t>(called.size / 4096, 32));
  members.shared_use += bulk + (members.is_world() ? 8 : 1);
  if (members.shared_use < use_before_an_area && members.tuning.shared_memory != sharing::always) {
    return false;
  }
  members.shared = std::make_unique<shared_queue>(members);
  return true;
}

}  // namespace

bool takes_shared_memory(collective_group& members, const call_signature& called) {
  if (!members.tuning.may_share(called.kind()) || !suits_area(members, called)) return false;
  return members.shared ? !members.shared->is_refused : has_earned_area(members, called);
}

operation* start_shared(collective_group& members, collective_call&& call,
                        const call_signature& called) {
  if (!call.combine.state && !call.combine.is_user_code &&
      is_one_sound_round(members, call, called)) [[likely]] {
    shared_round round = round_of(call.kind, call, members.rank, members.size);
    keep_own_operand(round, members.rank);
    if (!is_shifted(round, members.rank, members.size) &&
        (!called.is_pairwise_list() || leaves_nothing_out(round, members.rank, members.size))) {
      return start_any_round(members, call, called, round);
    }
  }
  return start_in_general_engine(members, std::move(call), called);
}

operation* start_beside_area(collective_group& members, collective_call&& call) {
  using enum collective_kind;
  switch (call.kind) {
    case broadcast: return start_short<broadcast>(members, call);
    case reduce: return start_short<reduce>(members, call);
    case allreduce: return start_short<allreduce>(members, call);
    case scan: return start_short<scan>(members, call);
    case exclusive_scan: return start_short<exclusive_scan>(members, call);
    case gather: return start_short<gather>(members, call);
    case scatter: return start_short<scatter>(members, call);
    case allgather: return start_short<allgather>(members, call);
    case alltoall: return start_short<alltoall>(members, call);
    case reduce_scatter: return start_short<reduce_scatter>(members, call);
    case barrier: return start_short<barrier>(members, call);
    default: return start_by_signature(members, std::move(call));
  }
}

bool try_short_user_reduction(collective_group& members, collective_call& call) {
  alignas(std::max_align_t) std::array<std::byte, 1024> room;
  const call_signature called = call_signature::of(call);
  if (called.size * static_cast<std::size_t>(members.size) > room.size() || call.keeper ||
      called.size == 0 || members.tuning.outside != nullptr) {
    return false;
  }
  future_base collecting;  // which borrows `room`
  writable_bytes result;
  int operands = 0;
  {
    const lane::guard held(*members.home);
    if (members.home->is_closed() || !members.shared || !takes_shared_memory(members, called) ||
        !is_one_sound_round(members, call, called)) {
      return false;
    }
    shared_round round = round_of(call.kind, call, members.rank, members.size);
    operands = round.end;
    result = collect_operands(round, members.rank, room);
    collecting = {start_any_round(members, call, called, round), hold::borrowing};
  }
  collecting.consume();

  const output_parts each = output_parts::equal(room, result.size());
  const code_frame inside({.what = &call});
  if (operands == 1) copy_bytes(result.data(), each[0]);
  for (int next = 1; next < operands && !result.empty(); ++next) {
    call.combine.fold(call.combine.state.get(), each[next - 1].data(), each[next].data(),
                      (next + 1 == operands ? result : each[next]).data(), result.size());
  }
  return true;
}

}  // namespace parley::detail
