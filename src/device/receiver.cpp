#include "device/receiver.hpp"

#include <algorithm>

#include "memory/parameters.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

using notice_kind = transfer_notice::kind;

// By then the pipeline has cost tens of milliseconds, where a mapping would have cost one.
constexpr std::uint64_t bytes_before_a_warning = std::uint64_t{1} << 30U;

finding slow_way_finding(device_way way) {
  if (way == device_way::not_exportable) {
    return {.code = "cuda.not_exportable",
            .reason =
                "GPU buffers of one host pass through host memory, which is many times slower, "
                "because CUDA IPC cannot export managed, pooled or VMM memory",
            .remedy =
                "allocate the send or the receive buffer with cudaMalloc; in PyTorch, leave "
                "expandable_segments off"};
  }
  return {.code = "cuda.not_mapped",
          .reason =
              "GPU buffers of one host pass through host memory, which is many times slower, "
              "because the driver cannot map another rank's memory, or cannot close old mappings "
              "while a stream waits",
          .remedy =
              "let each rank see all GPUs of its host, and reuse buffers; memory.verbose=40 shows "
              "the driver's "
              "reason, and memory.sharing=pinned accepts it"};
}

}  // namespace

device_receiver::device_receiver(lane_context& context, device_copier& copier,
                                 device_mappings& mappings, device_sender& sender)
    : context_(context),
      copier_(copier),
      mappings_(mappings),
      sender_(sender),
      notices_(context, active_channel::device_transfer),
      shares_pinned_memory_(context.config[memory_parameters::sharing] != "nothing") {}

void device_receiver::fetch(int peer, const device_ticket& ticket, const located_buffer& room,
                            step_callback done) {
  if (context_.is_stopped()) return done(errc::closed);
  if (context_.lost.contains(peer)) return done(loss_of(peer));
  const std::size_t size = room.view.size;
  const shared_transfer wanted = transfers_[{peer, ticket.id}] =
      std::make_shared<transfer>(transfer{
          peer, ticket.id, room,
          std::min<std::size_t>(ticket.longest_chunk, copier_.longest_chunk()), std::move(done)});
  if (size == 0) return ending(wanted)({});
  if (peer == context_.ranks.rank) {
    const located_buffer* const own = sender_.find_offer(ticket.id);
    if (own == nullptr) return ending(wanted)(errc::closed);
    return copier_.copy(room, own->first(size), ending(wanted));
  }
  if (try_mapping(wanted, ticket)) return;

  const bool is_near = shares_pinned_memory_ && context_.ranks.shares_host_with(peer);
  if (is_near || !ticket.may_go_directly || !may_go_directly(context_, room)) {
    return run_pipeline(wanted, pipeline_for(*wanted, ticket));
  }
  count(device_way::direct, size);
  receive_message(wanted, notice_kind::want_directly, 0, room.view, ending(wanted));
}

step_callback device_receiver::ending(const shared_transfer& wanted) {
  return [this, wanted](const step_outcome& outcome) {
    transfers_.erase({wanted->peer, wanted->id});
    if (!wanted->awaits_push) notices_.tell(wanted->peer, {notice_kind::taken, wanted->id});
    const bool has_cause = outcome.has_failed() && wanted->abandoned.has_failed();
    wanted->done(has_cause ? wanted->abandoned : outcome);
  };
}

bool device_receiver::try_mapping(const shared_transfer& wanted, const device_ticket& ticket) {
  const int peer = wanted->peer;
  const located_buffer& room = wanted->room;
  if (!ticket.is_on_device || !room.is_on_device() || !mappings_.shares_with(peer)) return false;
  wanted->shares_device = ticket.exported && ticket.exported->device == room.context().identity();
  if (!ticket.exported || (wanted->shares_device && peer < context_.ranks.rank)) {
    if (auto exported = mappings_.export_to(peer, room, wanted->exports)) {
      wanted->awaits_push = true;
      notices_.tell(peer, {.what = notice_kind::push,
                           .id = wanted->id,
                           .size = room.view.size,
                           .room = std::move(exported)});
      return true;
    }
  }
  const auto source =
      ticket.exported ? mappings_.map(peer, room.context(), *ticket.exported) : std::nullopt;
  if (!source) return false;
  count(device_way::mapped, room.view.size);
  copier_.copy(room, source->first(room.view.size), ending(wanted));
  return true;
}

device_way device_receiver::pipeline_for(const transfer& wanted,
                                         const device_ticket& ticket) const {
  if (!context_.ranks.shares_host_with(wanted.peer)) return device_way::between_hosts;
  if (!ticket.is_on_device || !wanted.room.is_on_device()) return device_way::with_host_buffer;
  if (!mappings_.shares_with(wanted.peer)) return device_way::by_setting;
  return ticket.exported ? device_way::not_mapped : device_way::not_exportable;
}

void device_receiver::run_pipeline(const shared_transfer& wanted, device_way why) {
  count(why, wanted->room.view.size);
  const bool may_share = shares_pinned_memory_ && why >= device_way::not_exportable;
  const auto chunk = [=, this](std::size_t position, std::size_t bytes, const step_callback& done) {
    if (wanted->abandoned.has_failed()) return done(wanted->abandoned);
    if (!may_share || unmapped_stagings_.contains(wanted->peer)) {
      return receive_chunk(wanted, position, bytes, done);
    }
    wanted->awaited[position] = {bytes, done};
    notices_.tell(wanted->peer, {notice_kind::want_staged, wanted->id, position, bytes});
  };
  run_in_chunks(wanted->room.view.size, wanted->longest_chunk, chunk, ending(wanted));
}

void device_receiver::receive_chunk(const shared_transfer& wanted, std::size_t position,
                                    std::size_t bytes, const step_callback& done) {
  const buffer_view& room = wanted->room.view;
  const auto receive_into = [=, this](const step_outcome& taken,
                                      const std::shared_ptr<std::byte>& chunk) {
    if (!chunk) return done(taken);
    receive_message(wanted, notice_kind::want_message, position, {chunk.get(), bytes, nullptr},
                    [=, this](const step_outcome& outcome) {
                      if (outcome.has_failed()) return done(outcome);
                      const located_buffer& whole = wanted->room;
                      if (whole.is_on_device())
                        return copier_.upload(whole, position, chunk, bytes, done);
                      if (!whole.view.is_one_run())
                        whole.view.unpack(position, {chunk.get(), bytes});
                      done({});
                    });
  };
  if (room.is_on_device()) {
    return copier_.take_range(wanted->room.context(), device_context::direction::from_host, bytes,
                              receive_into);
  }
  if (room.is_one_run()) return receive_into({}, {wanted, room.origin + position});
  located_buffer packed;
  try {
    packed = host_scratch(bytes);
  } catch (...) {
    return done(step_outcome::caught());
  }
  receive_into({}, {packed.owner, packed.view.origin});
}

void device_receiver::receive_message(const shared_transfer& wanted, transfer_notice::kind wish,
                                      std::size_t position, const buffer_view& room,
                                      step_callback done) {
  if (wanted->abandoned.has_failed()) return done(wanted->abandoned);
  last_tag_ = (last_tag_ + 1) % retirement_tag;
  matcher& matching = context_.engine->matching();
  operation* const posted = matching.post(
      *new receive_operation(*context_.home, matching, chunk_key(wanted->peer, last_tag_), room));
  wanted->receives[position] = posted;
  notices_.tell(wanted->peer, {wish, wanted->id, position, room.size, last_tag_});
  follow_step(posted, [wanted, position, done = std::move(done)](const step_outcome& outcome) {
    wanted->receives.erase(position);
    done(outcome);
  });
}

void device_receiver::on_notice(int peer, const transfer_notice& said) {
  const auto found = transfers_.find({peer, said.id});
  if (found == transfers_.end()) return;
  const shared_transfer wanted = found->second;
  if (said.what == notice_kind::filled) return on_filled(wanted, said);
  if (said.what == notice_kind::failed) {
    return abandon(wanted, {static_cast<errc>(said.argument),
                            fmt::format("rank {} cannot send: {}", peer, said.cause)});
  }
  if (!wanted->awaits_push) return;
  if (said.what == notice_kind::not_mapped) {
    wanted->awaits_push = false;
    return run_pipeline(wanted, device_way::not_mapped);
  }
  if (wanted->shares_device) copiers_[&wanted->room.context()] = peer;
  count(device_way::mapped, wanted->room.view.size);
  ending(wanted)({});
}

void device_receiver::on_filled(const shared_transfer& wanted, const transfer_notice& said) {
  auto asked = wanted->awaited.extract(said.position);
  if (!asked) return;
  const std::size_t bytes = asked.mapped().bytes;
  const step_callback done = std::move(asked.mapped().done);
  const transfer_notice emptied{notice_kind::emptied, wanted->id, said.position};
  const std::shared_ptr<std::byte> staging =
      mappings_.map_staging(wanted->peer, wanted->room.context(), said.staging, said.size);
  if (!staging) {
    unmapped_stagings_.insert(wanted->peer);
    notices_.tell(wanted->peer, emptied);
    return receive_chunk(wanted, said.position, bytes, done);
  }
  copier_.upload(wanted->room, said.position, {staging, staging.get() + said.argument}, bytes,
                 [=, this](const step_outcome& outcome) {
                   notices_.tell(wanted->peer, emptied);
                   done(outcome);
                 });
}

// What has matched or is on a stream still uses the room, and ends by itself.
void device_receiver::abandon(const shared_transfer& wanted, const step_outcome& cause) {
  if (wanted->abandoned.has_failed() || !transfers_.contains({wanted->peer, wanted->id})) return;
  wanted->abandoned = cause;
  if (wanted->awaits_push) return ending(wanted)(cause);
  for (const auto& [position, each] : std::exchange(wanted->awaited, {})) each.done(cause);
  for (const auto& [position, posted] : std::map(wanted->receives)) {
    if (wanted->receives.contains(position)) posted->cancel();
  }
}

void device_receiver::abandon(int peer, errc cause) {
  for (const auto& [key, each] : std::map(transfers_)) {
    if (peer == any_rank || each->peer == peer) abandon(each, cause);
  }
  std::erase_if(copiers_, [peer](const auto& each) { return each.second == peer; });
}

void device_receiver::list_transfers(std::vector<open_transfer>& all) const {
  for (const auto& [key, each] : transfers_) all.push_back({each->peer});
}

std::optional<int> device_receiver::copier_for(const device_context& context) const {
  const auto found = copiers_.find(&context);
  return found != copiers_.end() ? std::optional(found->second) : std::nullopt;
}

void device_receiver::count(device_way way, std::size_t bytes) {
  counters::traffic& counted = counts_[static_cast<std::size_t>(way)];
  ++counted.messages;
  const bool was_little =
      std::exchange(counted.bytes, counted.bytes + bytes) < bytes_before_a_warning;
  if (was_little && counted.bytes >= bytes_before_a_warning &&
      (way == device_way::not_exportable || way == device_way::not_mapped)) {
    context_.home->plane().report("memory/cuda", slow_way_finding(way));
  }
}

}  // namespace parley::detail
