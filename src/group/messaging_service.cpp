#include "group/messaging_service.hpp"

#include <fmt/format.h>

#include "group/translation.hpp"
#include "messaging/send_operation.hpp"

namespace parley::detail {
namespace {

std::string who(int rank) { return rank == any_rank ? "any rank" : fmt::format("rank {}", rank); }

std::string which_message(match_key key) {
  return fmt::format("{} with {}{}", who(key.peer),
                     key.tag == any_tag.value ? "any tag" : fmt::format("tag {}", key.tag),
                     key.context == 0 ? "" : " in another group than the world");
}

/// Empty for the program's own message.
std::string purpose_of(const operation& step, match_key key) {
  if (traffic_in(key.context) == traffic::function) return "a call's large argument or result";
  if (traffic_in(key.context) == traffic::device) return "a piece of a GPU's buffer";
  if (traffic_in(key.context) == traffic::offers) return "the pairing of a partitioned transfer";
  if (traffic_in(key.context) == traffic::parts) return "a part of a partitioned transfer";
  const char* const named = step.follower != nullptr ? step.follower->purpose() : nullptr;
  return named != nullptr ? named : "";
}

/// Dropping a group starts a collective, which no program waits for.
bool is_housekeeping(match_key key) {
  return traffic_in(key.context) == traffic::collective && key.tag == retirement_tag;
}

std::vector<std::string> receives_in(const matcher& matching) {
  std::vector<std::string> lines;
  for (const receive_operation* each : matching.waiting()) {
    if (is_housekeeping(each->key)) continue;
    const std::string purpose = purpose_of(*each, each->key);
    lines.push_back(purpose.empty() ? "a receive from " + which_message(each->key)
                                    : fmt::format("{}, for {}", purpose, who(each->key.peer)));
  }
  return lines;
}

std::vector<std::string> transfers_in(const messaging& engine) {
  std::vector<std::string> lines;
  for (const auto& [peer, owner, unmatched, bytes, name] : engine.open_transfers()) {
    const std::string purpose = unmatched ? purpose_of(*owner, *unmatched) : "";
    if (!unmatched) {
      lines.push_back("a transfer that is under way with " + who(peer));
    } else if (purpose.empty()) {
      lines.push_back(fmt::format("a send of {} bytes to {}", bytes, which_message(*unmatched)));
    } else {
      lines.push_back(fmt::format("{}, for {}", purpose, who(peer)));
    }
  }
  return lines;
}

std::vector<std::string> unreceived_in(const matcher& matching) {
  std::vector<std::string> lines;
  for (const match_key key : matching.unreceived()) {
    if (traffic_in(key.context) != traffic::user) continue;
    lines.push_back("arrived, but not received: a message from " + which_message(key));
  }
  return lines;
}

}  // namespace

messaging_service::messaging_service(lane_context& context) : context_(context) {
  context.engine->matching().on_put_back = [&context](const receive_operation& undone) {
    return translate_put_back(context, undone);
  };
}

// Groups without a lost rank may be another thread's, and are left alone.
void messaging_service::on_interruption(errc cause) {
  std::set<std::uint32_t> contexts;
  for (const group_state* each : context_.groups()) {
    if (cause != errc{} && each->loss != errc{}) contexts.insert(each->user_context);
  }
  context_.engine->matching().interrupt(std::move(contexts), cause);
}

void messaging_service::list_pending(pending_work& found) const {
  using stage = pending_work::stage;
  messaging& engine = *context_.engine;
  for (const open_transfer& each : engine.open_transfers()) {
    if (const auto* const taker = dynamic_cast<const receive_operation*>(each.owner)) {
      found.transfers.push_back({stage::receiving, each.peer, taker->received.bytes});
    } else if (const auto* const sender = dynamic_cast<const send_operation*>(each.owner)) {
      found.transfers.push_back({stage::sending, each.peer, sender->data.size});
    } else if (each.unmatched) {
      found.transfers.push_back({stage::sending, each.peer, each.bytes});  // from a GPU
    }
  }
  for (const receive_operation* each : engine.matching().waiting()) {
    if (!is_housekeeping(each->key))
      found.transfers.push_back({stage::posted, each->key.peer, each->room.size});
  }
  found.unexpected = engine.matching().depth();
}

void messaging_service::describe_waits(wait_report& report) const {
  messaging& engine = *context_.engine;
  report.waits.push_back(receives_in(engine.matching()));
  report.waits.push_back(transfers_in(engine));
  report.unreceived = unreceived_in(engine.matching());
}

}  // namespace parley::detail
