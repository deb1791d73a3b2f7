#include "rpc/receiver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/demangled.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {
namespace {

std::string readable_signature(const std::string& signature) {
  const std::size_t clause = std::min(signature.find(','), signature.size());
  const std::size_t space = signature.rfind(' ', clause);
  return fmt::format("{} (of {} bytes{})",
                     demangled(signature.substr(0, space).c_str()).value_or(signature),
                     signature.substr(space + 1, clause - space - 1), signature.substr(clause));
}

/// The size of the first post's arguments; zero if they are not whole.
std::size_t size_of_first(const slot& function, bytes_view arguments) noexcept {
  if (function.stride == 0) return first_frame(arguments).size;
  return function.stride <= arguments.size() ? function.stride : 0;
}

}  // namespace

batch_receiver::batch_receiver(endpoint& owner, int ranks)
    : owner_(owner), sources_(static_cast<std::size_t>(ranks)) {}

batch_receiver::~batch_receiver() {
  const auto drop = [](delivery* waiting) {
    if (waiting->batch != nullptr && --waiting->batch->users == 0) waiting->batch->destroy();
    delete waiting;
  };
  std::ranges::for_each(returned_, drop);
  for (const auto& from : sources_) {
    if (!from) continue;
    for (const auto& [stream, waiting] : from->stalled) std::ranges::for_each(waiting, drop);
    while (from->first != nullptr) std::exchange(from->first, from->first->next)->destroy();
  }
}

inline batch_receiver::source& batch_receiver::source_of(const delivery& made) const noexcept {
  return *sources_[static_cast<std::size_t>(made.rank)];
}

inline bool batch_receiver::is_admitted(const remote_name& known) const noexcept {
  return known.admitted_generation != 0 && !owner_.is_closing() &&
         known.admitted_generation ==
             known.target.function->generation.load(std::memory_order_relaxed);
}

inline void batch_receiver::give_turn(delivery& due) noexcept {
  ++busy_;
  ++due.target.function->queued;
  due.submit();
}

void batch_receiver::accept(int rank, const batch_header& head, bytes_view records) {
  auto& from = sources_[static_cast<std::size_t>(rank)];
  if (!from) from = std::make_unique<source>();
  arrival& batch = arrival::copy(rank, head, records);
  (from->first != nullptr ? from->last->next : from->first) = &batch;
  from->last = &batch;
  read_batches(*from);
}

bool batch_receiver::try_accept_call(int rank, const batch_header& head, bytes_view records) {
  constexpr std::size_t start = sizeof(record_header) + sizeof(std::uint32_t);
  source* const from = sources_[static_cast<std::size_t>(rank)].get();
  if (from == nullptr || from->first != nullptr || !from->stalled.empty() ||
      records.size() <= start || !owner_.quiescing().has_seen(head.value)) {
    return false;
  }
  const auto call = *decode<record_header>(records.first(sizeof(record_header)));
  if (call.kind != record_kind::call || call.apart != 0 || call.size != records.size() - start ||
      call.function >= from->names.size()) {
    return false;
  }
  const remote_name& known = from->names[call.function];
  if (!is_admitted(known) ||
      size_of_first(*known.target.function, records.subspan(start)) != call.size) {
    return false;
  }
  const auto token = *decode<std::uint32_t>(records.subspan(sizeof call, sizeof(std::uint32_t)));
  arrival& batch = arrival::copy(rank, head, records);
  auto* const made = new delivery(batch, {call, token, batch.rest().subspan(start)}, known.target,
                                  from->stream, true);
  batch.users = 1;  // it has no records left
  from->calls.append<&delivery::among_calls>(*made);
  give_turn(*made);
  return true;
}

void batch_receiver::resume() {
  std::erase_if(returned_, [this](delivery* each) { return hand_on(*each); });
  // Each stays listed meanwhile, so the list does not change.
  for (source* from : waiting_) {
    resume_streams(*from);
    read_batches(*from);
  }
  std::erase_if(waiting_, [](source* from) {
    return !(from->is_listed = from->first != nullptr || !from->stalled.empty());
  });
}

void batch_receiver::note_waiting(source& from) {
  if (!std::exchange(from.is_listed, true)) waiting_.push_back(&from);
}

void batch_receiver::resume_streams(source& from) {
  for (auto stream = from.stalled.begin(); stream != from.stalled.end();) {
    std::deque<delivery*>& waiting = stream->second;
    while (!waiting.empty() && hand_on(*waiting.front())) waiting.pop_front();
    stream = waiting.empty() ? from.stalled.erase(stream) : std::next(stream);
  }
}

void batch_receiver::describe_waits(std::vector<std::string>& lines) const {
  const auto describe = [&](const delivery* first) {
    if (first->is_fetching()) return;
    const slot& function = *first->target.function;
    lines.push_back(fmt::format("a post or call from rank {}, for {} to be registered here{}",
                                owner_.members().job_rank(first->rank), quoted_name(function.name),
                                function.is_registered() ? " again" : ""));
  };
  if (!returned_.empty()) describe(returned_.front());
  for (const source* from : waiting_) {
    for (const auto& [stream, waiting] : from->stalled) describe(waiting.front());
  }
}

// Reading records.

void batch_receiver::read_batches(source& from) {
  while (from.first != nullptr) {
    arrival& batch = *from.first;
    // After a loss, a `quiesce` may have ended on the sender and failed here.
    if (!owner_.quiescing().has_seen(batch.head.value) && !owner_.is_closing() &&
        owner_.members().loss == errc{}) {
      return note_waiting(from);
    }
    while (batch.taken != batch.size) {
      const std::optional<record> next = first_record(batch.rest());
      if (!next || !take(from, batch, *next)) return owner_.reject(batch.rank);
      batch.taken += next->size();
    }
    from.first = batch.next;
    release(batch);
  }
}

// Returns false if the record makes no sense.
inline bool batch_receiver::take(source& from, arrival& batch, const record& next) {
  if (next.head.kind == record_kind::define) return learn_name(from, next);
  if (next.head.kind == record_kind::thread) {
    from.stream = next.number;
    return true;
  }
  if (next.head.kind > record_kind::task || next.head.function >= from.names.size()) return false;
  remote_name& known = from.names[next.head.function];
  if (known.target.function == nullptr) return false;

  auto* const made =
      new delivery(batch, next, known.target, from.stream, batch.taken + next.size() == batch.size);
  if (made->is_call()) from.calls.append<&delivery::among_calls>(*made);
  const bool is_behind_others = !from.stalled.empty() && from.stalled.contains(from.stream);
  if (is_behind_others || !hand_on(*made, &known)) [[unlikely]] {
    from.stalled[from.stream].push_back(made);
    note_waiting(from);
  }
  return true;
}

bool batch_receiver::learn_name(source& from, const record& definition) {
  if (definition.body.size() < sizeof(succession)) return false;
  const bytes_view rest = definition.body.subspan(sizeof(succession));
  const std::string text{as_text(rest)};
  const std::size_t zero = text.rfind('\0');
  const std::size_t number = definition.head.function;
  if (zero == std::string::npos) return false;
  if (number >= from.names.size()) from.names.resize(number + 1);
  try {
    slot& function = owner_.slot_named(text.substr(0, zero));
    from.names[number] = {{&function, function.intern(text.substr(zero + 1)),
                           *decode<succession>(definition.body.first(sizeof(succession)))}};
  } catch (const error&) {
    return false;
  }
  return true;
}

// Handing them on.

// Returns false if it has to wait. `known` remembers a verdict that holds for the records to come.
inline bool batch_receiver::hand_on(delivery& next, remote_name* known) {
  if (known == nullptr || !is_admitted(*known)) [[unlikely]] {
    const verdict reached = judge(next);
    if (reached != verdict::admitted) return reached == verdict::refused;
    if (known != nullptr) {
      known->admitted_generation = next.target.function->generation.load(std::memory_order_relaxed);
    }
  }
  return submit(next);
}

batch_receiver::verdict batch_receiver::judge(delivery& next) {
  slot& function = *next.target.function;
  if (next.is_fetching()) return verdict::stalled;
  if (next.batch == nullptr) return refuse(next, {}, {});
  if (owner_.is_closing()) {
    return refuse(next, errc::no_such_function,
                  "is not registered, and that rank has left the group");
  }
  if (!function.is_registered()) {
    // Its owner may have unwound, and would wait in `shrink` for the caller.
    if (owner_.members().loss != errc{} || function.is_dispensable) {
      return refuse(next, errc::no_such_function, "is not registered");
    }
    if (!owner_.quiescing().is_under_way()) return verdict::stalled;
    return refuse(next, errc::no_such_function, "was not registered before quiesce");
  }
  if (!owner_.admitting().admits(function, next.target.sender)) return verdict::stalled;
  if (next.target.signature != function.signature) {
    return refuse(
        next, errc::signature_mismatch,
        fmt::format("is {}, but on rank {} it is {}", readable_signature(*function.signature),
                    next.rank, readable_signature(*next.target.signature)));
  }
  return next.is_returned || function.overdue == 0 ? verdict::admitted : verdict::stalled;
}

// A call that has been withdrawn has had its answer.
batch_receiver::verdict batch_receiver::refuse(delivery& next, errc code, const std::string& text) {
  if (next.request.head.kind == record_kind::task && code == errc::no_such_function &&
      !owner_.sharing().has_store() && !owner_.is_stopped()) {
    owner_.sending().return_task(next.rank, next.request);  // its wish has outlived its pool
  } else if (next.batch != nullptr) {
    responder to = next.reply();
    to.is_last = true;
    owner_.refuse(to, code, text);
  }
  next.discard_pieces();
  if (next.is_returned) --next.target.function->overdue;
  end(next);
  return verdict::refused;
}

inline bool batch_receiver::submit(delivery& admitted) {
  slot& function = *admitted.target.function;
  const record& request = admitted.request;
  const std::size_t stride = function.stride;
  const std::size_t size = request.body.size();
  // The function finds a broken frame among the later posts of a run.
  const bool is_run = request.head.kind == record_kind::posts && request.head.apart == 0;
  const std::size_t first = size_of_first(function, request.body);
  bool makes_sense =
      first != 0 && (first == size || (is_run && (stride == 0 || size % stride == 0)));
  for (unsigned index = 0; request.head.apart >> index != 0; ++index) {
    makes_sense &= (request.head.apart >> index & 1U) == 0 || function.body->storage_for(index);
  }
  if (!makes_sense) {
    owner_.reject(admitted.rank);
    return false;
  }
  if (request.head.apart != 0) [[unlikely]] {
    admitted.fetch();
    if (admitted.is_fetching()) {
      ++busy_;
      return false;
    }
  }
  if (std::exchange(admitted.is_returned, false)) --function.overdue;

  if (request.head.kind == record_kind::task &&
      owner_.sharing().take_in(admitted.rank, function, static_cast<int>(request.number),
                               request.body)) {
    end(admitted);
  } else if (size > first && function.where.host() != nullptr &&
             function.where.host()->is_concurrent()) {
    submit_each_post(admitted);
  } else {
    give_turn(admitted);
  }
  return true;
}

void batch_receiver::submit_each_post(delivery& run) {
  for (bytes_view rest = run.request.body; !rest.empty();) {
    const std::size_t size = size_of_first(*run.target.function, rest);
    if (size == 0) {
      owner_.reject(run.rank);
      break;
    }
    const record one{run.request.head, 0, rest.first(size)};
    give_turn(*new delivery(*run.batch, one, run.target, run.stream, false));
    rest = rest.subspan(size);
  }
  end(run);
}

void batch_receiver::on_fetched(delivery& whole) {
  --busy_;
  resume_streams(source_of(whole));
  owner_.note_progress();
}

// Their end.

void batch_receiver::on_turn_over(delivery& ended, bool has_run) noexcept {
  slot& function = *ended.target.function;
  --busy_;
  const bool is_current = ended.is_for_current_function();
  --(is_current ? function.queued : function.overdue);
  if (has_run || ended.batch == nullptr) [[likely]] {
    end(ended);
    if (!is_current && function.overdue == 0) resume();
  } else if (is_current) {
    refuse(ended, errc::no_such_function, "did not run before its pool or runtime ended");
  } else {
    ++function.overdue;
    ended.is_returned = true;
    // While the function takes none, there is no need to look at those that came back before.
    const bool is_behind_others = std::ranges::any_of(
        returned_, [&](const delivery* each) { return each->target.function == &function; });
    if (is_behind_others || !hand_on(ended)) {
      returned_.push_back(&ended);
    } else if (function.overdue == 0) {
      resume();
    }
  }
  owner_.note_progress();
}

void batch_receiver::withdraw(int rank, std::uint32_t token) {
  const source* const from = sources_[static_cast<std::size_t>(rank)].get();
  delivery* call = from != nullptr ? from->calls.first : nullptr;
  // One that has answered may still be ending its turn while its token serves again.
  while (call != nullptr && (call->request.number != token || !call->claim())) {
    call = call->among_calls.next;
  }
  if (call == nullptr) return;
  owner_.refuse({call->target.function, rank, token, true}, errc::cancelled, "has not started");
  release(*call);
  resume();
}

inline void batch_receiver::end(delivery& ended) noexcept {
  if (ended.batch != nullptr) release(ended);
  delete &ended;
}

inline void batch_receiver::release(delivery& ended) noexcept {
  if (ended.is_call()) source_of(ended).calls.erase<&delivery::among_calls>(ended);
  release(*std::exchange(ended.batch, nullptr));
}

void batch_receiver::release(arrival& batch) noexcept {
  if (--batch.users > 0) return;
  ++finished_;
  std::size_t& owed = sources_[static_cast<std::size_t>(batch.rank)]->credit_owed;
  owed += charge_of(batch.head, sizeof batch.head + batch.size);
  if (owed >= batch.head.credit_step * credit_unit) {
    owner_.signal(batch.rank, batch_kind::credit,
                  static_cast<std::uint32_t>(std::exchange(owed, 0)));
  }
  batch.destroy();
}

}  // namespace parley::detail::rpc
