#include "call/inflow.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include "call/exchange.hpp"
#include "core/absence.hpp"

namespace parley::detail::calls {
namespace {

std::string readable_signature(const std::string& signature) {
  const std::size_t space = signature.rfind(' ');
  const std::unique_ptr<char, decltype(&std::free)> type(
      abi::__cxa_demangle(signature.substr(0, space).c_str(), nullptr, nullptr, nullptr),
      std::free);
  return fmt::format("{} (of {} bytes)", type ? type.get() : signature,
                     signature.substr(space + 1));
}

}  // namespace

/// A copy of a batch, whose records follow it in memory.
struct inflow::arrival {
  static arrival& copy(int rank, const batch_header& head, bytes_view records) {
    auto* const made = new (pooled::operator new(sizeof(arrival) + records.size()))
        arrival{.head = head, .size = records.size(), .rank = rank};
    copy_bytes(reinterpret_cast<std::byte*>(made + 1), records);
    return *made;
  }

  void destroy() noexcept { pooled::operator delete(this, sizeof(arrival) + size); }

  [[nodiscard]] bytes_view rest() const noexcept {
    return {reinterpret_cast<const std::byte*>(this + 1) + taken, size - taken};
  }

  batch_header head;
  std::size_t size;
  std::size_t taken = 0;
  arrival* next = nullptr;
  int rank;
  int users = 1;  ///< Its deliveries, and its place in the stream.
};

/// A call or some posts, on their way to their function.
class inflow::delivery final : public runnable, public pooled, private observer {
 public:
  delivery(arrival& batch, slot& function, bytes_view arguments, std::uint32_t token, bool is_last)
      : batch_(batch),
        function_(function),
        arguments_(arguments),
        token_(token),
        is_last_(is_last) {
    ++batch_.users;
    ++function.owner.receiving().deliveries_;
  }

  void submit() noexcept { owner().home().submit(*this, function_.function->where); }

  /// Submits it once the pieces are in, and until then stalls `from`.
  void fetch(source& from, unsigned apart) {
    pieces_ = std::make_unique<fetched>(fetched{.apart = apart});
    for (unsigned index = 0; index < most_pieces; ++index) {
      if ((apart >> index & 1U) == 0) continue;
      operation* const receive = owner().members().engine->receive(
          owner().pieces_from(batch_.rank, false), function_.body->storage_for(index));
      pieces_->transfers.emplace_back(receive);
      if (receive->done()) continue;
      receive->follower = this;
      ++pieces_->missing;
    }
    from.is_fetching = pieces_->missing > 0;
    if (!from.is_fetching) submit();
  }

  void run() noexcept override {
    invocation given{.arguments = arguments_, .reply = reply()};
    if (pieces_) [[unlikely]] {
      given.pieces = pieces_->transfers;
      given.apart = pieces_->apart;
      for (const auto& each : given.pieces) {
        if (each->failure != errc{}) return fail(each->failure);
      }
    }
    function_.invoke(given);
    finish();
  }

  void discard() noexcept override {
    {
      const lane::guard held(owner().home());
      owner().refuse(reply(), errc::no_such_function, "did not run before that rank's end");
    }
    finish();
  }

 private:
  struct fetched {
    unsigned apart;
    int missing = 0;
    std::vector<std::unique_ptr<operation>> transfers = {};
  };

  [[nodiscard]] exchange& owner() const noexcept { return function_.function->owner; }

  [[nodiscard]] responder reply() const noexcept {
    return {function_.function, batch_.rank, token_, is_last_};
  }

  void fail(errc cause) noexcept {
    if (cause == errc::closed) return discard();
    if (is_absence(cause)) return finish();
    reply().fail(std::make_exception_ptr(error(cause, "an argument could not be received")));
    finish();
  }

  // The pieces are vectors and strings of plain values, so destroying them runs no user code.
  void finish() noexcept {
    inflow& in = owner().receiving();
    const lane::guard held(owner().home());
    --in.deliveries_;
    in.release(batch_);
    owner().note_progress();
    delete this;
  }

  void on_complete(operation& /*transfer*/) noexcept override {
    if (--pieces_->missing > 0) return;
    inflow& in = owner().receiving();
    source& from = *in.sources_[static_cast<std::size_t>(batch_.rank)];
    from.is_fetching = false;
    submit();
    in.advance(from);
  }

  arrival& batch_;
  binding function_;
  bytes_view arguments_;
  std::uint32_t token_;
  bool is_last_;
  std::unique_ptr<fetched> pieces_;
};

inflow::inflow(exchange& owner, int ranks)
    : owner_(owner), sources_(static_cast<std::size_t>(ranks)) {}

inflow::~inflow() {
  for (const auto& from : sources_) {
    while (from && from->first != nullptr) std::exchange(from->first, from->first->next)->destroy();
  }
}

void inflow::accept(int rank, const batch_header& head, bytes_view records) {
  auto& from = sources_[static_cast<std::size_t>(rank)];
  if (!from) from = std::make_unique<source>();
  arrival& batch = arrival::copy(rank, head, records);
  (from->first != nullptr ? from->last->next : from->first) = &batch;
  from->last = &batch;
  advance(*from);
}

void inflow::resume() {
  for (const auto& from : sources_) {
    if (from) advance(*from);
  }
}

void inflow::describe_waits(std::vector<std::string>& lines) const {
  for (const auto& from : sources_) {
    const auto next =
        from && from->first != nullptr ? first_record(from->first->rest()) : std::nullopt;
    if (!next || next->head.function >= from->names.size()) continue;
    const slot* const function = from->names[next->head.function].function;
    if (function == nullptr || function->body) continue;
    lines.push_back(fmt::format("a post or call from rank {}, for '{}' to be registered here",
                                owner_.members().job_rank(from->first->rank), function->name));
  }
}

void inflow::advance(source& from) {
  while (from.first != nullptr && !from.is_fetching) {
    arrival& batch = *from.first;
    if (batch.taken == batch.size) {
      from.first = batch.next;
      release(batch);
      continue;
    }
    // After a loss, a `quiesce` may have ended on the sender and failed here.
    if (!owner_.settling().has_seen(batch.head.value) && !owner_.is_closing() &&
        owner_.members().loss == errc{}) {
      return;
    }
    const std::optional<record> next = first_record(batch.rest());
    const verdict reached = next ? take(from, batch, *next) : verdict::nonsense;
    if (reached == verdict::nonsense) owner_.reject(batch.rank);
    if (reached != verdict::taken) return;
    batch.taken += next->size();
  }
}

inline inflow::verdict inflow::take(source& from, arrival& batch, const record& next) {
  if (next.head.kind == record_kind::define) return learn_name(from, next);
  if (next.head.kind > record_kind::task || next.head.function >= from.names.size()) {
    return verdict::nonsense;
  }
  remote_name& known = from.names[next.head.function];
  if (known.function == nullptr) return verdict::nonsense;
  slot& function = *known.function;
  const std::uint32_t generation = function.generation.load(std::memory_order_relaxed);
  if (!function.body || owner_.is_closing()) return turn_down(batch, next, known);
  if (known.agreeing_generation != generation) {
    if (known.signature != function.body->signature) return turn_down(batch, next, known);
    known.agreeing_generation = generation;
  }
  return deliver(from, batch, next, function);
}

inflow::verdict inflow::learn_name(source& from, const record& definition) {
  const std::string text(reinterpret_cast<const char*>(definition.body.data()),
                         definition.body.size());
  const std::size_t zero = text.rfind('\0');
  const std::size_t number = definition.head.function;
  if (zero == std::string::npos) return verdict::nonsense;
  if (number >= from.names.size()) from.names.resize(number + 1);
  try {
    from.names[number] = {&owner_.slot_named(text.substr(0, zero)), text.substr(zero + 1)};
  } catch (const error&) {
    return verdict::nonsense;
  }
  return verdict::taken;
}

inflow::verdict inflow::turn_down(const arrival& batch, const record& next,
                                  const remote_name& known) {
  slot& function = *known.function;
  const responder to{&function, batch.rank, next.head.kind == record_kind::call ? next.number : 0,
                     true};
  if (owner_.is_closing()) {
    owner_.refuse(to, errc::no_such_function,
                  "is not registered, and that rank has left the group");
  } else if (function.body) {
    owner_.refuse_loudly(
        to, errc::signature_mismatch,
        fmt::format("is {}, but on rank {} it is {}", readable_signature(function.body->signature),
                    batch.rank, readable_signature(known.signature)));
  } else if (owner_.members().loss != errc{}) {
    // Its owner may have unwound, and would wait in `shrink` for the caller.
    owner_.refuse(to, errc::no_such_function, "is not registered");
  } else if (owner_.settling().is_under_way()) {
    owner_.refuse_loudly(to, errc::no_such_function, "was not registered before quiesce");
  } else {
    return verdict::stalled;
  }
  for (int left = std::popcount(next.head.apart); left > 0; --left) {
    owner_.discard_piece(batch.rank, false);
  }
  return verdict::taken;
}

inline inflow::verdict inflow::deliver(source& from, arrival& batch, const record& next,
                                       slot& function) {
  const std::size_t stride = function.body->stride;
  const std::size_t size = next.body.size();
  const bool is_run = next.head.kind == record_kind::posts && stride != 0;
  if (stride != 0 && (is_run ? size % stride != 0 : size != stride)) return verdict::nonsense;
  for (unsigned index = 0; next.head.apart >> index != 0; ++index) {
    if ((next.head.apart >> index & 1U) != 0 && !function.body->storage_for(index)) {
      return verdict::nonsense;
    }
  }

  if (next.head.kind == record_kind::task &&
      owner_.sharing().take_in(batch.rank, function, static_cast<int>(next.number), next.body)) {
    return verdict::taken;
  }
  if (is_run && function.where.host() != nullptr && function.where.host()->is_concurrent()) {
    for (std::size_t offset = 0; offset < size; offset += stride) {
      (new delivery(batch, function, next.body.subspan(offset, stride), 0, false))->submit();
    }
    return verdict::taken;
  }
  auto* const made = new delivery(batch, function, next.body,
                                  next.head.kind == record_kind::call ? next.number : 0,
                                  batch.taken + next.size() == batch.size);
  next.head.apart != 0 ? made->fetch(from, next.head.apart) : made->submit();
  return verdict::taken;
}

void inflow::release(arrival& batch) noexcept {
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

}  // namespace parley::detail::calls
