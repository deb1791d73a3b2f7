#include "rpc/sender.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reactor/end_job.hpp"
#include "rpc/endpoint.hpp"
#include "rpc/parameters.hpp"

namespace parley::detail::rpc {
namespace {

constexpr std::size_t least_credit = std::size_t{1} << 10U;
constexpr std::size_t most_credit = std::size_t{512} << 10U;
constexpr std::size_t largest_batch = std::size_t{16} << 10U;  // one packet of shm
constexpr std::size_t most_spare_buffers = 4;

// A lone call or result of this size is put together on the stack.
constexpr std::size_t largest_lone_body = 224;

record record_of(record_kind kind, std::uint16_t function, std::uint32_t number, bytes_view body,
                 unsigned apart = 0) noexcept {
  return {
      {static_cast<std::uint32_t>(body.size()), function, kind, static_cast<std::uint8_t>(apart)},
      number,
      body};
}

stream_id stream_of_this_thread() noexcept {
  static constinit std::atomic<stream_id> last{reply_stream};
  [[gnu::tls_model("initial-exec")]] static constinit thread_local stream_id own = reply_stream;
  if (own == reply_stream) [[unlikely]] {
    own = last.fetch_add(1, std::memory_order_relaxed) + 1;
  }
  return own;
}

/// Counts the registrations of a name. One that is being destroyed may still post.
std::uint32_t registration_of(const slot& function) noexcept {
  return (function.generation.load(std::memory_order_relaxed) + 1) / 2;
}

}  // namespace

std::size_t batch_sender::batch::memory() const noexcept {
  std::size_t total = sizeof(batch) + capacity;
  for (const owned_bytes& each : pieces) total += each.keeper ? each.bytes.size() : 0;
  return total;
}

batch_sender::batch_sender(endpoint& owner, const settings& config, int ranks)
    : owner_(owner),
      credit_(std::clamp(config[function_parameters::budget].bytes / static_cast<unsigned>(ranks),
                         least_credit, most_credit)),
      batch_size_(std::min(credit_ / 4, largest_batch)),
      spill_limit_(config[function_parameters::spill].bytes),
      age_limit_(config[function_parameters::age]),
      runs_(static_cast<std::size_t>(ranks)),
      destinations_(static_cast<std::size_t>(ranks)) {}

void batch_sender::add_destination(int rank) {
  auto& made = destinations_[static_cast<std::size_t>(rank)] = std::make_unique<destination>();
  made->credit = static_cast<std::int64_t>(credit_);
}

inline batch_sender::destination& batch_sender::destination_for(int rank) {
  const auto& known = destinations_[static_cast<std::size_t>(rank)];
  if (!known) add_destination(rank);
  return *known;
}

inline batch_header batch_sender::request_header(batch_kind kind) const noexcept {
  return {owner_.id(), owner_.quiescing().completed(), kind,
          static_cast<std::uint16_t>(credit_ / 4 / credit_unit)};
}

bool batch_sender::post(int rank, slot& function, const encoded& arguments) {
  destination& to = destination_for(rank);
  open_run& run = runs_[static_cast<std::size_t>(rank)];
  const std::size_t size = arguments.bytes.size();
  if (run.function == &function && static_cast<std::size_t>(run.end - run.next) >= size &&
      run.thread == __builtin_thread_pointer() && arguments.pieces.empty()) {
    copy_bytes(std::exchange(run.next, run.next + size), arguments.bytes);
    return false;
  }
  introduce(rank, to, function);
  const record made =
      record_of(record_kind::posts, function.number, 0, arguments.bytes, arguments.apart);
  const bool has_closed = append_request(rank, to, made);
  batch& open = to.requests;
  if (!arguments.pieces.empty() || open.size >= batch_size_) {
    attach_pieces(to, arguments, nullptr);
    close_requests(rank, to);
    return true;
  }
  to.run_start = open.size - made.size();
  run = {&open.bytes[open.size], open.bytes.get() + open.capacity, &function,
         __builtin_thread_pointer()};
  leave_open(rank, to);
  return has_closed;
}

// Of the calls between two polls only the first leaves at once. The others are a burst.
bool batch_sender::try_call_alone(int rank, slot& function, const encoded& arguments,
                                  std::uint32_t token) {
  destination& to = destination_for(rank);
  introduce(rank, to, function);
  const std::uint64_t polls = owner_.home().polling().application_polls();
  is_burst_ = std::exchange(polls_at_last_call_, polls) == polls;
  if (is_burst_ || to.requests.size != 0 || !may_send(to) || arguments.apart != 0 ||
      arguments.bytes.size() > largest_lone_body) {
    return false;
  }
  const batch_header head = request_header(batch_kind::requests);
  const record made = record_of(record_kind::call, function.number, token, arguments.bytes);
  std::array<std::byte, sizeof head + sizeof made.head + sizeof token + largest_lone_body> bytes;
  std::memcpy(bytes.data(), &head, sizeof head);
  write_record(&bytes[sizeof head], made);
  const std::size_t size = sizeof head + made.size();
  owner_.send(rank, {bytes.data(), size});
  ++begun_;
  to.credit -= static_cast<std::int64_t>(charge_of(head, size));
  return true;
}

void batch_sender::call(int rank, slot& function, const encoded& arguments, pending_call& started) {
  destination& to = destination_for(rank);
  append_request(rank, to,
                 record_of(record_kind::call, function.number, started.token, arguments.bytes,
                           arguments.apart));
  if (is_burst_ && arguments.pieces.empty() && to.requests.size < batch_size_)
    return leave_open(rank, to);
  attach_pieces(to, arguments, &started);
  close_requests(rank, to);
}

void batch_sender::give_task(int rank, const slot& function, int spawner, bytes_view arguments) {
  destination& to = destination_for(rank);
  introduce(rank, to, function);
  append_request(rank, to,
                 record_of(record_kind::task, function.number, static_cast<std::uint32_t>(spawner),
                           arguments));
  leave_open(rank, to);
}

void batch_sender::return_task(int rank, const record& task) {
  append_reply({nullptr, rank, 0, true},
               record_of(record_kind::task_returned, task.head.function, task.number, task.body));
}

bool batch_sender::try_reply_alone(const responder& to, const encoded& result) {
  if (!to.is_last || !result.pieces.empty() || result.bytes.size() > largest_lone_body ||
      (has_open_batches() && destination_for(to.caller).replies.size != 0)) {
    return false;
  }
  const batch_header head{owner_.id(), to.token, batch_kind::result};
  std::array<std::byte, sizeof head + largest_lone_body> bytes;
  std::memcpy(bytes.data(), &head, sizeof head);
  copy_bytes(&bytes[sizeof head], result.bytes);
  owner_.send(to.caller, {bytes.data(), sizeof head + result.bytes.size()});
  ++begun_;
  return true;
}

void batch_sender::reply(const responder& to, const encoded& result) {
  if (result.pieces.empty()) [[likely]] {
    return append_reply(to, record_of(record_kind::result, 0, to.token, result.bytes));
  }
  const std::uint64_t size = result.pieces.front().bytes.size();
  owner_.send_piece(to.caller, reply_stream, std::move(result.pieces.front()));
  append_reply(to, record_of(record_kind::result_apart, 0, to.token, encode(size)));
}

void batch_sender::reply_failure(const responder& to, errc code, const std::string& text) {
  const std::string body = std::string(reinterpret_cast<const char*>(&code), sizeof code) + text;
  append_reply(to, record_of(record_kind::failure, 0, to.token, std::as_bytes(std::span{body})));
}

// Says whose request comes next, and what its function is, unless the target knows.
inline void batch_sender::introduce(int rank, destination& to, const slot& function) {
  if (const stream_id own = stream_of_this_thread(); to.stream != own) [[unlikely]] {
    switch_stream(rank, to, own);
  }
  if (function.number >= to.defined.size() ||
      to.defined[function.number] != registration_of(function)) [[unlikely]] {
    send_definition(rank, to, function);
  }
}

void batch_sender::switch_stream(int rank, destination& to, stream_id own) {
  append_request(rank, to, record_of(record_kind::thread, 0, own, {}));
  to.stream = own;
}

void batch_sender::send_definition(int rank, destination& to, const slot& function) {
  if (function.number >= to.defined.size()) to.defined.resize(function.number + 1U);
  to.defined[function.number] = registration_of(function);
  const succession& own = function.history.own();
  const std::string text = std::string(reinterpret_cast<const char*>(&own), sizeof own) +
                           function.name + '\0' + *function.signature;
  append_request(
      rank, to, record_of(record_kind::define, function.number, 0, std::as_bytes(std::span{text})));
}

inline void batch_sender::end_run(int rank, destination& to) noexcept {
  open_run& run = runs_[static_cast<std::size_t>(rank)];
  if (run.function == nullptr) return;
  std::byte* const start = to.requests.bytes.get();
  to.requests.size = static_cast<std::size_t>(std::exchange(run, {}).next - start);
  const auto size =
      static_cast<std::uint32_t>(to.requests.size - to.run_start - sizeof(record_header));
  std::memcpy(start + to.run_start + offsetof(record_header, size), &size, sizeof size);
}

void batch_sender::end_runs_of(const slot& function) noexcept {
  for (const int rank : open_) {
    if (runs_[static_cast<std::size_t>(rank)].function != &function) continue;
    end_run(rank, *destinations_[static_cast<std::size_t>(rank)]);
  }
}

inline bool batch_sender::append_request(int rank, destination& to, const record& made) {
  end_run(rank, to);
  const bool is_full =
      to.requests.size != 0 && to.requests.size + made.size() > to.requests.capacity;
  if (is_full) close_requests(rank, to);
  append(to.requests, made);
  return is_full;
}

inline void batch_sender::append_reply(const responder& to, const record& made) {
  destination& caller = destination_for(to.caller);
  if (caller.replies.size + made.size() > caller.replies.capacity) close_replies(to.caller, caller);
  append(caller.replies, made);
  to.is_last ? close_replies(to.caller, caller) : leave_open(to.caller, caller);
}

// The record fits, or the batch is empty.
inline void batch_sender::append(batch& to, const record& made) {
  if (to.size == 0) {
    to.capacity = std::max(batch_size_, sizeof(batch_header) + made.size());
    if (to.capacity == batch_size_ && !spare_buffers_.empty()) [[likely]] {
      to.bytes = std::move(spare_buffers_.back());
      spare_buffers_.pop_back();
    } else {
      to.bytes = std::make_unique_for_overwrite<std::byte[]>(to.capacity);
    }
    to.size = sizeof(batch_header);
    ++begun_;
  }
  write_record(&to.bytes[to.size], made);
  to.size += made.size();
  ++records_;
}

inline void batch_sender::attach_pieces(destination& to, const encoded& arguments,
                                        pending_call* lender) {
  batch& open = to.requests;
  open.stream = to.stream;
  for (owned_bytes& each : arguments.pieces) {
    if (!each.keeper) (open.lender = lender)->expect_part();
    open.pieces.push_back(std::move(each));
  }
}

void batch_sender::leave_open(int rank, destination& to) {
  if (std::exchange(to.is_listed, true)) return;
  if (open_.empty()) {
    opened_at_ = {};  // the first poll that leaves it open reads the clock
    owner_.attend();
  }
  open_.push_back(rank);
}

void batch_sender::close_requests(int rank, destination& to) {
  end_run(rank, to);
  batch& open = to.requests;
  if (open.size == 0) return;
  const batch_header head =
      request_header(open.pieces.empty() ? batch_kind::requests : batch_kind::requests_with_pieces);
  std::memcpy(open.bytes.get(), &head, sizeof head);
  if (may_send(to)) [[likely]] {
    return send_requests(rank, to, open);
  }
  batch& waiting = to.held_back.emplace_back(std::exchange(open, {}));
  if (waiting.size < waiting.capacity / 2) {
    auto fitted = std::make_unique_for_overwrite<std::byte[]>(waiting.size);
    std::memcpy(fitted.get(), waiting.bytes.get(), waiting.size);
    waiting.bytes = std::move(fitted);
    waiting.capacity = waiting.size;
  }
  held_back_.store(held_back_ + waiting.memory(), std::memory_order_relaxed);
}

void batch_sender::close_replies(int rank, destination& to) {
  batch& open = to.replies;
  if (open.size == 0) return;
  const batch_header head{owner_.id(), 0, batch_kind::replies};
  std::memcpy(open.bytes.get(), &head, sizeof head);
  owner_.send(rank, {open.bytes.get(), open.size});
  recycle(open);
}

inline void batch_sender::send_requests(int rank, destination& to, batch& leaving) {
  const bytes_view whole{leaving.bytes.get(), leaving.size};
  owner_.send(rank, whole);
  const auto head = *decode<batch_header>(whole.first(sizeof(batch_header)));
  to.credit -= static_cast<std::int64_t>(charge_of(head, whole.size()));
  for (owned_bytes& each : leaving.pieces) {
    if (each.keeper) {
      owner_.send_piece(rank, leaving.stream, std::move(each));
    } else {
      leaving.lender->await(
          owner_.members().engine->send(owner_.pieces_to(rank, leaving.stream), each.bytes));
    }
  }
  leaving.pieces.clear();
  recycle(leaving);
}

inline void batch_sender::recycle(batch& sent) noexcept {
  if (sent.capacity == batch_size_ && spare_buffers_.size() < most_spare_buffers) {
    spare_buffers_.push_back(std::move(sent.bytes));
  }
  sent.bytes.reset();
  sent.size = sent.capacity = 0;
}

bool batch_sender::is_held_back(int rank) const noexcept {
  return !destinations_[static_cast<std::size_t>(rank)]->held_back.empty();
}

void batch_sender::await_credit(int rank, operation& waiter) {
  ++owner_.members().engine->credit_stalls;
  destination_for(rank).waiters.push_back(&waiter);
}

void batch_sender::on_credit(int rank, std::uint32_t amount) {
  destination& to = destination_for(rank);
  to.credit += amount;
  for (; to.credit > 0 && !to.held_back.empty(); to.held_back.pop_front()) {
    held_back_.store(held_back_ - to.held_back.front().memory(), std::memory_order_relaxed);
    send_requests(rank, to, to.held_back.front());
  }
  if (!to.held_back.empty()) return;
  for (operation* each : std::exchange(to.waiters, {})) owner_.home().complete(*each);
}

void batch_sender::overflow(const slot& function) const {
  end_job(
      owner_.home(),
      {.code = "function.spill",
       .reason = fmt::format("more than {} bytes of posts and calls wait for their targets, the "
                             "last to function '{}'",
                             spill_limit_, function.name),
       .remedy = "post from outside functions, where a post waits, or raise function.spill"});
}

// An inlined post touches nothing but its run, so their ends are what shows that a rank is busy.
int batch_sender::flush_if_due() {
  if (open_.empty()) return 0;
  std::uint64_t fill = records_;
  for (const int rank : open_) {
    fill += std::bit_cast<std::uintptr_t>(runs_[static_cast<std::size_t>(rank)].next);
  }
  if (std::exchange(fill_at_last_look_, fill) == fill) return flush();
  const auto now = clock::now();
  if (opened_at_ == clock::time_point{}) opened_at_ = now;
  return now - opened_at_ >= age_limit_ ? flush() : 0;
}

int batch_sender::flush() {
  for (const int rank : open_) {
    destination& to = *destinations_[static_cast<std::size_t>(rank)];
    close_replies(rank, to);
    close_requests(rank, to);
    to.is_listed = false;
  }
  const auto count = static_cast<int>(open_.size());
  open_.clear();
  return count;
}

void batch_sender::close() noexcept {
  std::ranges::fill(runs_, open_run{});
  open_.clear();
  for (auto& each : destinations_) {
    if (each) drop(*each, errc::closed);
  }
}

void batch_sender::lose(int rank, errc cause) noexcept {
  runs_[static_cast<std::size_t>(rank)] = {};
  std::erase(open_, rank);
  drop(destination_for(rank), cause);
}

void batch_sender::drop(destination& to, errc cause) noexcept {
  const destination ended = std::exchange(to, {});
  for (operation* waiter : ended.waiters) owner_.home().complete(*waiter, cause);
  for (const batch& unsent : ended.held_back) {
    held_back_.store(held_back_ - unsent.memory(), std::memory_order_relaxed);
    for (const owned_bytes& piece : unsent.pieces) {
      if (!piece.keeper) unsent.lender->end_part(cause);
    }
  }
}

void batch_sender::describe_waits(std::vector<std::string>& lines) const {
  for (int rank = 0; rank < std::ssize(destinations_); ++rank) {
    if (!destinations_[static_cast<std::size_t>(rank)] || !is_held_back(rank)) continue;
    lines.push_back(fmt::format("posts or calls, for rank {} to run the earlier ones",
                                owner_.members().job_rank(rank)));
  }
}

}  // namespace parley::detail::rpc
