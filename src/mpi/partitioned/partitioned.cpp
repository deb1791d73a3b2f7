// Partitioned transfers. The sender groups its partitions into messages, and offers that plan as it
// makes its request. A receive is paired with the next offer that has its tag.
#include <algorithm>
#include <climits>

#include "mpi/point_to_point/transfers.hpp"

namespace parley::mpi {
namespace {

using experimental::side_channel;

// A shorter message would cost more than it saves by leaving early.
constexpr MPI_Count shortest_message = 8 << 10;
constexpr MPI_Count most_messages = 1024;

MPI_Count rounded_up(MPI_Count amount, MPI_Count unit) { return (amount + unit - 1) / unit; }

struct transfer_offer {
  MPI_Count bytes = 0;
  MPI_Count message_bytes = 0;  ///< Of all but the last.
  MPI_Count first_tag = 0;
};

struct partition_arguments {
  const void* buf;
  int partitions;
  MPI_Count count;
  MPI_Datatype datatype;
  int peer;
  int tag;
  MPI_Comm comm;
  MPI_Info info;
};

/// What the two ends have alike.
struct partitioned_end : partitioned_transfer {
  partitioned_end(const partition_arguments& given, group in, int rank)
      : members(std::move(in)),
        peer(rank),
        partitions(not_negative(given.partitions, "partitions", MPI_ERR_ARG)),
        whole(region_of(given.buf, product_of(partitions, not_negative(given.count, "count")),
                        given.datatype)),
        shape(whole.shape->shared_from_this()),
        partition_bytes(given.count * shape->size) {
    hints_in(given.info);
  }

  [[nodiscard]] std::size_t checked(int partition) const {
    if (partition < 0 || partition >= partitions)
      refuse(MPI_ERR_ARG, "partition {} is not one of {}", partition, partitions);
    return static_cast<std::size_t>(partition);
  }

  [[nodiscard]] MPI_Count message_count() const {
    if (peer == MPI_PROC_NULL) return 0;
    // Even nothing arrives only once it was sent.
    return plan.bytes == 0 ? 1 : rounded_up(plan.bytes, plan.message_bytes);
  }

  [[nodiscard]] tag tag_of(MPI_Count message) const {
    return {static_cast<int>(plan.first_tag + message)};
  }

  /// A receiver with too little room still takes every message, so that its sender can go on.
  [[nodiscard]] std::size_t size_of(MPI_Count message) const {
    const MPI_Count end = std::min(plan.bytes, static_cast<MPI_Count>(whole.size()));
    return static_cast<std::size_t>(
        std::clamp<MPI_Count>(end - message * plan.message_bytes, 0, plan.message_bytes));
  }

  /// Unless the datatype has gaps and a message ends within an item.
  [[nodiscard]] std::optional<detail::buffer_view> view_of_message(MPI_Count message) const {
    const MPI_Count start = message * plan.message_bytes;
    if (size_of(message) == 0) return view_of(writable_bytes());
    if (whole.is_one_run())
      return view_of(whole.run().subspan(static_cast<std::size_t>(start), size_of(message)));
    const auto size = static_cast<MPI_Count>(size_of(message));
    if (start % shape->size != 0 || size % shape->size != 0) return std::nullopt;
    return region{whole.origin + start / shape->size * shape->extent(), size / shape->size,
                  shape.get()}
        .view();
  }

  group members;
  int peer;  ///< In `members`, or `MPI_PROC_NULL`.
  int partitions;
  region whole;
  shared_layout shape;
  MPI_Count partition_bytes;
  transfer_offer plan;
};

class partitioned_send final : public partitioned_end {
 public:
  partitioned_send(const partition_arguments& given, const peer_groups& peers)
      : partitioned_end(given, peers.sending,
                        given.peer == MPI_PROC_NULL ? given.peer : peers.first + given.peer),
        states_(static_cast<std::size_t>(partitions)) {
    if (peer == MPI_PROC_NULL) return;
    if (whole.size() != 0) {
      in_a_message_ = std::max(rounded_up(shortest_message, partition_bytes),
                               rounded_up(partitions, most_messages));
    }
    static std::atomic<unsigned> offers_made = 0;
    plan = {static_cast<MPI_Count>(whole.size()), in_a_message_ * partition_bytes,
            offers_made++ % (INT_MAX / most_messages) * most_messages};
    for (MPI_Count number = 0; partition_state & each : states_)
      each.message = static_cast<std::uint32_t>(number++ / in_a_message_);
    missing_.resize(static_cast<std::size_t>(message_count()));
    auto kept = std::make_unique<detail::stored_value<transfer_offer>>(transfer_offer(plan));
    const experimental::const_buffer_view bytes(std::as_bytes(std::span{&kept->value, 1}));
    static_cast<void>(experimental::send(members, side_channel::offers, peer, bytes, tag{given.tag},
                                         std::move(kept)));
  }

  pending start() {
    ++round_;
    left_ = partitions;
    if (left_ == 0) {
      if (!missing_.empty()) send_message(0);
      return {};
    }
    for (MPI_Count first = 0; MPI_Count & each : missing_) {
      each = std::min(in_a_message_, partitions - first);
      first += each;
    }
    return all_ready_.emplace(detail::unreported).get_future();
  }

  [[gnu::always_inline]] void mark_ready(int first, int last) {
    {
      const thread_lock held(mutex_);
      for (int partition = first; partition <= last; ++partition) mark_one(checked(partition));
      if (left_ != 0 || last < first) return;
    }
    end_round();
  }

 private:
  struct partition_state {
    std::uint32_t ready_in_round = 0;  ///< Every round marks it, so the number may wrap.
    std::uint32_t message = 0;
  };

  // Only the thread of the last partition comes here. Whoever waits may then free the request.
  [[gnu::noinline]] void end_round() {
    if (auto completed = std::exchange(all_ready_, std::nullopt)) completed->set_value();
  }

  void mark_one(std::size_t partition) {
    if (std::exchange(states_[partition].ready_in_round, round_) == round_)
      refuse(MPI_ERR_ARG, "partition {} is ready already", partition);
    --left_;
    const std::uint32_t message = states_[partition].message;
    if (!missing_.empty() && --missing_[message] == 0) send_message(message);
  }

  [[gnu::noinline]] void send_message(MPI_Count message) {
    pending sent = experimental::send(members, side_channel::parts, peer, *view_of_message(message),
                                      tag_of(message));
    if (!sent.is_empty()) messages.push_back(std::move(sent));
  }

  MPI_Count in_a_message_ = std::max(partitions, 1);
  std::mutex mutex_;  // guards the rest, and `messages`, during a round
  std::uint32_t round_ = 0;
  std::vector<partition_state> states_;
  std::vector<MPI_Count> missing_;  // by message
  int left_ = 0;
  std::optional<promise<void>> all_ready_;
};

class partitioned_receive final : public partitioned_end {
 public:
  partitioned_receive(const partition_arguments& given, const peer_groups& peers)
      : partitioned_end(given, peers.receiving, given.peer), is_paired_(peer == MPI_PROC_NULL) {
    outcome = is_paired_ ? from_nobody : envelope{peer, tag{given.tag}};
  }

  /// The offer is taken even if the request is freed first, so that later ones pair rightly.
  static void await_offer(const std::shared_ptr<partitioned_receive>& self, int label) {
    if (self->is_paired_) return;
    const auto offered = std::make_shared<transfer_offer>();
    static_cast<void>(
        pending(experimental::receive(self->members, side_channel::offers, self->peer,
                                      std::make_unique<offer_room>(offered), tag{label})
                    .as_future()
                    .then([offered, end = std::weak_ptr(self)](future<void> arrival) {
                      std::exception_ptr failure;
                      try {
                        arrival.get();
                      } catch (...) {
                        failure = std::current_exception();
                      }
                      if (const auto alive = end.lock()) alive->pair_with(*offered, failure);
                    })));
  }

  pending start() {
    if (!is_paired_) experimental::run_due_code(members);
    const std::scoped_lock held(mutex_);
    if (!is_paired_) return posted_.emplace(detail::unreported).get_future();
    post();
    return {};
  }

  /// Once the receives are posted.
  bool has_arrived(std::size_t partition) {
    if (messages.empty()) return true;
    const auto is_there = [](const pending& each) { return each.poll() && (each.finish(), true); };
    if (messages.size() == 1) return is_there(messages.front());
    const MPI_Count start = static_cast<MPI_Count>(partition) * partition_bytes;
    const MPI_Count end =
        std::min(rounded_up(start + partition_bytes, plan.message_bytes), message_count());
    return std::all_of(messages.begin() + std::min(start / plan.message_bytes, end),
                       messages.begin() + end, is_there);
  }

 private:
  struct offer_room final : experimental::attachment {
    explicit offer_room(std::shared_ptr<transfer_offer> to) : offered(std::move(to)) {}
    writable_bytes make_room(std::size_t /*bytes*/) override {
      return std::as_writable_bytes(std::span{offered.get(), 1});
    }
    std::shared_ptr<transfer_offer> offered;
  };

  void pair_with(const transfer_offer& offered, std::exception_ptr failure) {
    std::unique_lock held(mutex_);
    plan = offered;
    failure_ = std::move(failure);
    is_paired_ = true;
    if (!posted_) return;
    promise<void> posted = *std::exchange(posted_, std::nullopt);
    try {
      post();
      posted.set_value();
    } catch (...) {
      posted.set_exception(std::current_exception());
    }
  }

  void post() {
    if (failure_) std::rethrow_exception(failure_);
    if (outcome) outcome->bytes = std::min(static_cast<std::size_t>(plan.bytes), whole.size());
    for (MPI_Count message = 0; message < message_count(); ++message) {
      const std::optional<detail::buffer_view> room = view_of_message(message);
      messages.push_back(
          room ? experimental::receive(members, side_channel::parts, peer, *room, tag_of(message))
               : receive_through_copy(message));
    }
  }

  pending receive_through_copy(MPI_Count message) {
    if (whole.is_on_device())
      refuse(MPI_ERR_BUFFER, "on a GPU, each partition of the sender must fill whole items");
    const auto copy = std::make_shared<std::vector<std::byte>>(size_of(message));
    const auto start = static_cast<std::size_t>(message * plan.message_bytes);
    return experimental::receive(members, side_channel::parts, peer,
                                 detail::buffer_view(writable_bytes(*copy)), tag_of(message))
        .as_future()
        .then([copy, start, to = whole, kept = shape] { to.bare_view().unpack(start, *copy); });
  }

  std::mutex mutex_;  // guards the rest, `plan`, and `messages` until they are posted
  std::atomic<bool> is_paired_;
  std::exception_ptr failure_;
  std::optional<promise<void>> posted_;
};

template <class End>
MPI_Request make_partitioned(const std::shared_ptr<End>& end, MPI_Comm comm) {
  MPI_Request made = persistent_request(
      comm, no_room, [own = end.get()](request_extras& /*extras*/) { return own->start(); }, false);
  state_of(made).extras->partitioned = end;
  return made;
}

int prepare_partitioned_send(const char* call, const partition_arguments& given,
                             MPI_Request* request) {
  return guarded(call, given.comm, [&] {
    const peer_groups& peers = communicator_of(given.comm).peers;
    check_destination(peers, given.peer, given.tag);
    MPI_Request& result = at(request, "request");
    result = make_partitioned(std::make_shared<partitioned_send>(given, peers), given.comm);
  });
}

int prepare_partitioned_receive(const char* call, const partition_arguments& given,
                                MPI_Request* request) {
  return guarded(call, given.comm, [&] {
    const peer_groups& peers = communicator_of(given.comm).peers;
    if (given.peer != MPI_PROC_NULL) checked_rank(given.peer, peers.size, "source");
    not_negative(given.tag, "tag", MPI_ERR_TAG);
    MPI_Request& result = at(request, "request");
    const auto end = std::make_shared<partitioned_receive>(given, peers);
    partitioned_receive::await_offer(end, given.tag);
    result = make_partitioned(end, given.comm);
  });
}

/// Calls `use(end, state)`, whose errors go to the request's communicator.
template <class End, class Use>
int with_end(const char* call, MPI_Request request, Use use) {
  const request_state* const known = request_table.find(request);
  return guarded(call, known != nullptr ? known->comm : MPI_COMM_NULL, [&] {
    const request_state& state = known != nullptr ? *known : state_of(request);
    const partitioned_transfer* const found =
        state.extras ? state.extras->partitioned.get() : nullptr;
    if (found == nullptr || typeid(*found) != typeid(End))
      refuse(MPI_ERR_REQUEST, "request is not a partitioned one of that direction");
    use(static_cast<End&>(*state.extras->partitioned), state);
  });
}

template <class Mark>
int marking_ready(const char* call, MPI_Request request, Mark mark) {
  return with_end<partitioned_send>(call, request, [&](auto& end, const request_state& state) {
    if (!state.extras->is_active) refuse(MPI_ERR_REQUEST, "request has not been started");
    mark(end);
  });
}

}  // namespace

extern "C" {

int MPI_Pready(int partition, MPI_Request request) {
  return marking_ready(__func__, request, [&](auto& end) { end.mark_ready(partition, partition); });
}

int MPI_Pready_range(int partition_low, int partition_high, MPI_Request request) {
  return marking_ready(__func__, request,
                       [&](auto& end) { end.mark_ready(partition_low, partition_high); });
}

int MPI_Pready_list(int length, const int* partitions, MPI_Request request) {
  return marking_ready(__func__, request, [&](auto& end) {
    for (const int each : array_at(partitions, length, "partitions")) end.mark_ready(each, each);
  });
}

int MPI_Parrived(MPI_Request request, int partition, int* flag) {
  if (request == MPI_REQUEST_NULL) return guarded(__func__, [&] { at(flag, "flag") = true; });
  return with_end<partitioned_receive>(__func__, request,
                                       [&](auto& end, const request_state& state) {
                                         const std::size_t index = end.checked(partition);
                                         at(flag, "flag") = state.work.poll();
                                         if (!*flag) return;
                                         state.work.finish();
                                         *flag = end.has_arrived(index);
                                       });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/partitioned/partitioned.inc"
#include "mpi/both_widths.inc"
