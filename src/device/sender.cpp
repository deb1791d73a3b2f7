#include "device/sender.hpp"

#include "memory/parameters.hpp"

namespace parley::detail {

bool may_go_directly(const lane_context& context, const located_buffer& data) {
  return data.view.is_one_run() && data.view.size > largest_eager &&
         (!data.is_on_device() || (context.config[memory_parameters::through_ucx] &&
                                   context.engine->takes_device_memory()));
}

device_sender::device_sender(lane_context& context, device_copier& copier,
                             device_mappings& mappings)
    : context_(context),
      copier_(copier),
      mappings_(mappings),
      notices_(context, active_channel::device_transfer) {}

device_ticket device_sender::offer(int peer, const located_buffer& data, step_callback done,
                                   std::optional<message_facts> message) {
  const std::uint64_t id = ++last_id_;
  const shared_transfer sent = transfers_[id] =
      std::make_shared<transfer>(transfer{id, peer, data, std::move(done), message});
  return {.id = id,
          .is_on_device = data.is_on_device(),
          .may_go_directly = may_go_directly(context_, data),
          .longest_chunk = copier_.longest_chunk(),
          .exported = mappings_.export_to(peer, data, sent->exports)};
}

const located_buffer* device_sender::find_offer(std::uint64_t id) const {
  const auto found = transfers_.find(id);
  return found != transfers_.end() ? &found->second->data : nullptr;
}

void device_sender::on_notice(int peer, const transfer_notice& said) {
  using enum transfer_notice::kind;
  if (said.what == emptied) {
    lent_.extract({peer, said.id, said.position});  // it leaves the table before it serves others
    return;
  }
  const auto found = transfers_.find(said.id);
  if (found == transfers_.end() || found->second->is_over) return;
  const shared_transfer sent = found->second;
  sent->message.reset();
  if (said.what == taken) return end(sent, {});
  if (said.position > sent->data.view.size || said.size > sent->data.view.size - said.position) {
    return begin_step(sent)(errc::transfer_failed);
  }
  if (said.what == want_staged) return stage_chunk(sent, said);
  said.room ? this->push(sent, said) : send_chunk(sent, said);
}

step_callback device_sender::begin_step(const shared_transfer& sent) {
  ++sent->steps;
  return [this, sent](const step_outcome& outcome) {
    if (outcome.has_failed() && !sent->is_over) {
      notices_.tell(sent->peer, {.what = transfer_notice::kind::failed,
                                 .id = sent->id,
                                 .argument = static_cast<int>(outcome.code),
                                 .cause = outcome.cause});
    }
    --sent->steps;
    if (outcome.has_failed() || sent->is_over) end(sent, outcome);
  };
}

void device_sender::end(const shared_transfer& sent, const step_outcome& outcome) {
  if (!std::exchange(sent->is_over, true)) sent->outcome = outcome;
  if (sent->steps == 0 && transfers_.erase(sent->id) != 0) sent->done(sent->outcome);
}

void device_sender::push(const shared_transfer& sent, const transfer_notice& wish) {
  const auto room = sent->data.is_on_device()
                        ? mappings_.map(sent->peer, sent->data.context(), *wish.room)
                        : std::nullopt;
  if (!room) return notices_.tell(sent->peer, {transfer_notice::kind::not_mapped, sent->id});
  copier_.copy(*room, sent->data.first(wish.size),
               [this, sent, ended = begin_step(sent)](const step_outcome& outcome) {
                 if (!outcome.has_failed()) {
                   notices_.tell(sent->peer, {transfer_notice::kind::pushed, sent->id});
                   end(sent, {});
                 }
                 ended(outcome);
               });
}

void device_sender::send_chunk(const shared_transfer& sent, const transfer_notice& wish) {
  const match_key to = chunk_key(sent->peer, wish.argument);
  const buffer_view& data = sent->data.view;
  const std::size_t bytes = wish.size;
  const step_callback ended = begin_step(sent);
  const auto send_kept = [=, this](const step_outcome& outcome, std::shared_ptr<std::byte> chunk) {
    if (!chunk || sent->is_over) return ended(outcome);
    operation* const step = context_.engine->send(to, bytes_view(chunk.get(), bytes));
    follow_step(step, [ended, chunk = std::move(chunk)](const step_outcome& left) { ended(left); });
  };

  if (data.is_on_device()) {
    if (wish.what == transfer_notice::kind::want_message) {
      return copier_.download(sent->data, wish.position, bytes, send_kept);
    }
    return follow_step(context_.engine->send_from_device(to, data.first(bytes)), ended);
  }
  if (data.is_one_run()) return send_kept({}, {sent, data.origin + wish.position});
  located_buffer packed;
  try {
    packed = host_scratch(bytes);
  } catch (...) {
    return ended(step_outcome::caught());
  }
  data.pack(wish.position, packed.view.run());
  send_kept({}, {packed.owner, packed.view.origin});
}

void device_sender::stage_chunk(const shared_transfer& sent, const transfer_notice& wish) {
  const auto lend = [this, sent, position = wish.position, ended = begin_step(sent)](
                        const step_outcome& outcome, const std::shared_ptr<std::byte>& range) {
    if (range && !sent->is_over) {
      const staging_pool& pool =
          copier_.pool(sent->data.context(), device_context::direction::to_host);
      lent_[{sent->peer, sent->id, position}] = range;
      notices_.tell(sent->peer, {.what = transfer_notice::kind::filled,
                                 .id = sent->id,
                                 .position = position,
                                 .size = pool.size(),
                                 .argument = static_cast<std::int64_t>(pool.offset_of(range.get())),
                                 .staging = pool.address()});
    }
    ended(outcome);
  };
  copier_.download(sent->data, wish.position, wish.size, lend);
}

void device_sender::list_transfers(std::vector<open_transfer>& all) const {
  for (const auto& [id, each] : transfers_) {
    all.push_back(each->message ? open_transfer{each->peer, each->message->owner, each->message->to,
                                                each->data.view.size, matcher::name_on_device(id)}
                                : open_transfer{each->peer});
  }
}

void device_sender::abandon(int peer, errc cause) {
  for (const auto& [id, each] : std::map(transfers_)) {
    if (peer == any_rank || each->peer == peer) end(each, cause);
  }
  std::vector<std::shared_ptr<std::byte>> ranges;  // they serve others only afterwards
  std::erase_if(lent_, [&](const auto& each) {
    const bool is_theirs = peer == any_rank || std::get<0>(each.first) == peer;
    if (is_theirs) ranges.push_back(each.second);
    return is_theirs;
  });
}

}  // namespace parley::detail
