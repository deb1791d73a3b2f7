#include "device/messages.hpp"

#include "reactor/end_job.hpp"
#include "reactor/named_operation.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/refusals.hpp"

namespace parley::detail {
namespace {

// The detour through the host costs about as much.
constexpr duration patience_with_receives = std::chrono::microseconds{500};

}  // namespace

/// A message from a host lands in host memory, and is copied on before the receive completes.
class device_messages::device_receive final : public receive_operation, private receive_scope {
 public:
  device_receive(device_messages& owner, match_key from, located_buffer given)
      : receive_operation(*owner.context_.home, owner.context_.engine->matching(), from, {}),
        target(std::move(given)),
        owner_(owner) {}

  /// Call it before posting, once any group has set its `scope`.
  void intercept_end() noexcept {
    group_ = std::exchange(scope, static_cast<receive_scope*>(this));
  }

  const located_buffer target;

 private:
  buffer_view larger_room(std::size_t bytes) override {
    if (room.is_on_device()) return room;
    landing_ = host_scratch(std::min(bytes, target.view.size));
    return landing_.view;
  }

  void expect_device() noexcept override { room = target.view; }

  void complete(receive_operation& /*ended*/) noexcept override {
    const located_buffer landed = std::exchange(landing_, {});
    scope = group_;
    if (landed.view.size == 0 || (failure != errc{} && failure != errc::truncated)) return finish();
    owner_.receiver_.count(device_way::with_host_buffer, landed.view.size);
    room = target.view.first(landed.view.size);
    owner_.copier_.copy(target, landed, [this](const step_outcome& outcome) {
      outcome.has_failed() ? fail(outcome.explain(*this)) : finish();
    });
  }

  device_messages& owner_;
  receive_scope* group_ = nullptr;
  located_buffer landing_;
};

device_messages::device_messages(lane_context& context, device_queue& queue, device_copier& copier,
                                 device_sender& sender, device_receiver& receiver)
    : context_(context),
      queue_(queue),
      copier_(copier),
      sender_(sender),
      receiver_(receiver),
      envelopes_(context, active_channel::device_message) {
  envelopes_.listen([this](int source, const device_envelope& said) { on_envelope(source, said); });
  context.engine->matching().devices = this;
}

operation* device_messages::send(match_key to, const const_buffer_view& data, bool is_synchronous) {
  located_buffer source;
  try {
    source = queue_.locate(data);
  } catch (const error& refused) {
    return refuse(refused);
  }
  messaging& engine = *context_.engine;
  if (!source.is_on_device()) {
    return is_synchronous ? engine.send_synchronously(to, source.view)
                          : engine.send(to, const_buffer_view(source.view));
  }
  if (context_.lost.contains(to.peer)) return refuse_for(loss_of(to.peer));
  auto* const sending = new named_operation(*context_.home, {"send", to.peer, to.tag});
  engine.traffic().note_send(to.peer, to.tag, data.size);
  const device_ticket ticket =
      sender_.offer(to.peer, source, completing(*sending), {{sending, to}});
  envelopes_.tell(to.peer, {to.context, to.tag, data.size,
                            !is_synchronous && data.size <= largest_eager, pack(ticket)});
  return sending;
}

operation* device_messages::receive(match_key from, const buffer_view& room,
                                    const std::function<void(receive_operation&)>& prepare) {
  located_buffer target;
  try {
    target = queue_.locate(room);
  } catch (const error& refused) {
    return refuse(refused);
  }
  matcher& matching = context_.engine->matching();
  if (!target.is_on_device()) {
    auto* const on_host = new strided_receive(*context_.home, matching, from, target.view);
    if (prepare) prepare(*on_host);
    return matching.post(*on_host);
  }
  auto* const made = new device_receive(*this, from, std::move(target));
  if (prepare) prepare(*made);
  made->intercept_end();
  return matching.post(*made);
}

void device_messages::on_envelope(int source, const device_envelope& said) {
  matcher& matching = context_.engine->matching();
  const match_key key{said.context, source, said.tag};
  if (said.is_eager && !matching.is_expected(key)) {
    const auto due = due_[{source, said.ticket}] = clock::now() + patience_with_receives;
    next_due_ = std::min(next_due_, due);
    queue_.on_busy();
  }
  matching.on_announced(key, said.size, std::as_bytes(std::span{said.ticket}),
                        matcher::delay::on_device);
}

void device_messages::fetch(receive_operation& matched, bytes_view ticket) {
  const int source = matched.received.source;
  if (!due_.empty()) due_.erase({source, std::string{as_text(ticket)}});
  if (due_.empty()) next_due_ = clock::time_point::max();
  const located_buffer room =
      matched.room.is_on_device()
          ? static_cast<device_receive&>(matched).target.first(matched.room.size)
          : located_buffer(matched.room);
  receiver_.fetch(source, unpack<device_ticket>(as_text(ticket)), room,
                  [&matched](const step_outcome& outcome) {
                    if (outcome.has_failed()) matched.failure = outcome.explain(matched);
                    matched.finish_fetching();
                  });
}

int device_messages::poll() {
  if (due_.empty()) return 0;
  const auto now = clock::now();
  if (now < next_due_) return 0;
  matcher& matching = context_.engine->matching();
  int fetched = 0;
  matching.fetch_from_devices([&](int source, bytes_view ticket) {
    const auto found = due_.find({source, std::string{as_text(ticket)}});
    const bool is_due = found != due_.end() && found->second <= now &&
                        matching.bytes_held() < context_.engine->most_bytes_held();
    fetched += is_due ? 1 : 0;
    return is_due;
  });
  std::erase_if(due_, [now](const auto& each) { return each.second <= now; });
  next_due_ = due_.empty() ? clock::time_point::max() : now + patience_with_receives;
  return fetched;
}

void device_messages::read(writable_bytes to, const const_buffer_view& from) try {
  copier_.read_now(to, queue_.locate(from));
} catch (const error& failed) {
  end_job(*context_.home,
          {.code = "cuda.message_lost",
           .reason = fmt::format("a receive is given up, and its message cannot be put back: {}",
                                 failed.what()),
           .remedy = "Keep the buffer until its future is gone."});
}

void device_messages::list_transfers(std::vector<open_transfer>& all) const {
  sender_.list_transfers(all);
  receiver_.list_transfers(all);
}

}  // namespace parley::detail
