#include "collective/formation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collective/choice.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

// Of all lanes, so that no two groups get one id.
std::atomic<std::uint32_t> groups_begun{0};

// A leader needs only two steps, but sends the square of the ranks in bytes.
constexpr std::size_t most_ranks_with_a_leader = 8;

bool all_have_contexts(collective& run, const std::vector<application>& applications) {
  const auto full = std::ranges::find(applications, context_lease::none, &application::context);
  if (full == applications.end()) return true;
  run.fail(errc::too_many_groups, fmt::format("rank {} is in {} already, which is the limit",
                                              full->parent_rank, most_groups));
  return false;
}

/// Other ranks may have succeeded, and then send on this one's contexts.
bool has_failed_to_form(team all, context_lease& lease) {
  if (!all.has_failed()) return false;
  if (lease.first() == context_lease::none) return true;
  all.run->members().context->lost.abandon_contexts(lease.first(), errc::collective_mismatch);
  lease.forfeit();
  return true;
}

void form_group(collective& run, context_lease lease, const std::vector<application>& in_order) {
  run.attached = std::make_unique<stored_value<group>>(
      make_group(run.members(), run.members().context, std::move(lease), in_order));
}

routine form_by_colour(team all, int colour, int key) {
  context_lease lease(all.run->members().context->contexts);
  std::vector<application> applications(static_cast<std::size_t>(all.size));
  applications[static_cast<std::size_t>(all.rank)] = {lease.first(), all.rank, colour, key,
                                                      next_serial()};
  co_await allgather(all, output_parts(bytes_of(applications), all.size));
  if (has_failed_to_form(all, lease) || !all_have_contexts(*all.run, applications)) co_return;
  std::erase_if(applications, [colour](const application& each) { return each.colour != colour; });
  std::ranges::sort(applications, {},
                    [](const application& each) { return std::pair(each.key, each.parent_rank); });
  form_group(*all.run, std::move(lease), applications);
}

int fingerprint_of(const std::vector<int>& ranks) noexcept {
  std::uint32_t hash = 2166136261;  // FNV-1a
  for (const int rank : ranks) hash = (hash ^ static_cast<std::uint32_t>(rank)) * 16777619;
  return static_cast<int>(hash);
}

// The ranks of a subgroup send their requests, and await each other's, in the order of their calls.
// But replies may leave in another, so each rank's `key` names a tag for those to it.

// The first listed rank collects the applications and hands out all.
routine exchange_through_leader(team parent, const std::vector<int>& ranks, const application& mine,
                                std::vector<application>& applications) {
  collective& run = *parent.run;
  if (parent.rank == ranks.front()) {
    for (std::size_t index = 1; index < ranks.size(); ++index) {
      parent.receive(ranks[index], bytes_of(applications[index]));
    }
    co_await parent.settle();
    for (std::size_t index = 1; index < ranks.size(); ++index) {
      run.switch_to(traffic::subgroup_reply, applications[index].key);
      parent.send(ranks[index], bytes_of(applications));
    }
  } else {
    parent.send(ranks.front(), bytes_of(mine));
    run.switch_to(traffic::subgroup_reply, mine.key);
    parent.receive(ranks.front(), bytes_of(applications));
  }
  co_await parent.settle();
}

// Bruck's allgather, in which each rank sends no more applications than it gets. It goes by the
// sorted list, so that ranks whose lists differ only in their order still meet.
routine exchange_by_doubling(team parent, const std::vector<int>& ranks, const application& mine,
                             std::vector<application>& applications) {
  collective& run = *parent.run;
  std::vector<int> sorted = ranks;
  std::ranges::sort(sorted);
  const auto place_of = [&sorted](int rank) {
    return static_cast<int>(std::ranges::lower_bound(sorted, rank) - sorted.begin());
  };
  const team all{&run, sorted.data(), place_of(parent.rank), static_cast<int>(sorted.size()),
                 false};

  // A rank that has failed must still name its tag, or the replies that it awaits would miss it.
  std::array<int, sizeof(int) * CHAR_BIT> tags{};
  for (int held = 1, round = 0; held < all.size; held *= 2, ++round) {
    const match_key to = run.members().key_to(all.in_group(all.after(all.rank, held)),
                                              traffic::subgroup_request, run.tag());
    run.track(run.members().engine->send(to, bytes_of(mine.key)));
    all.receive(all.before(all.rank, held), bytes_of(tags[static_cast<std::size_t>(round)]));
  }
  co_await all.settle();

  std::vector<application> collected = applications;  // in the order that starts with this rank
  for (int held = 1, round = 0; held < all.size; held *= 2, ++round) {
    const auto count = static_cast<std::size_t>(std::min(held, all.size - held));
    run.switch_to(traffic::subgroup_reply, tags[static_cast<std::size_t>(round)]);
    all.send(all.before(all.rank, held), std::as_bytes(std::span(collected).first(count)));
    run.switch_to(traffic::subgroup_reply, mine.key);
    all.receive(all.after(all.rank, held), std::as_writable_bytes(std::span(collected).subspan(
                                               static_cast<std::size_t>(held), count)));
    co_await all.settle();
  }
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    applications[index] =
        collected[static_cast<std::size_t>(all.before(place_of(ranks[index]), all.rank))];
  }
}

routine form_by_list(team parent, std::vector<int> ranks, int label) {
  collective& run = *parent.run;
  context_lease lease(run.members().context->contexts);
  const application mine{.context = lease.first(),
                         .parent_rank = parent.rank,
                         .colour = fingerprint_of(ranks),
                         .key = next_tag(run.members().subgroups_started),
                         .serial = next_serial()};
  std::vector<application> applications(ranks.size(), mine);
  run.switch_to(traffic::subgroup_request, label);
  const auto exchange =
      ranks.size() <= most_ranks_with_a_leader ? exchange_through_leader : exchange_by_doubling;
  co_await exchange(parent, ranks, mine, applications);

  for (const application& each : applications) {
    if (each.colour == mine.colour) continue;
    run.fail(errc::collective_mismatch, fmt::format("ranks {} and {} gave subgroup different lists",
                                                    parent.rank, each.parent_rank));
  }
  if (!has_failed_to_form(parent, lease) && all_have_contexts(run, applications)) {
    form_group(run, std::move(lease), applications);
  }
}

// The launcher knows who is lost, and gives all survivors the same answer whoever dies meanwhile.
routine form_of_survivors(team all) {
  collective& run = *all.run;
  context_lease lease(run.members().context->contexts);
  const application mine{lease.first(), all.rank, 0, 0, next_serial()};
  rank_values proposals;
  run.track(run.members().context->lost.propose(run.members(), encode(mine), proposals));
  co_await all.settle();
  if (all.has_failed()) co_return;

  std::vector<application> survivors;
  for (int rank = 0; rank < all.size; ++rank) {
    if (auto theirs = decode<application>(std::as_bytes(std::span{proposals[rank]}))) {
      theirs->parent_rank = rank;
      survivors.push_back(*theirs);
    }
  }
  if (all_have_contexts(run, survivors)) form_group(run, std::move(lease), survivors);
}

}  // namespace

std::uint32_t next_serial() noexcept { return ++groups_begun; }

group make_group(const collective_group& parent, const std::shared_ptr<lane_context>& lives_on,
                 context_lease lease, const std::vector<application>& in_order) {
  std::vector<int> job_ranks;
  std::vector<std::uint32_t> contexts;
  job_ranks.reserve(in_order.size());
  contexts.reserve(in_order.size());
  for (const application& each : in_order) {
    job_ranks.push_back(parent.job_rank(each.parent_rank));
    contexts.push_back(each.context);
  }
  const std::uint64_t id =
      std::uint64_t{in_order.front().serial} << 32U | static_cast<std::uint32_t>(job_ranks.front());
  const auto members = job_ranks == parent.members->job_ranks()
                           ? parent.members
                           : std::make_shared<member_list>(std::move(job_ranks), parent.ranks());
  return collective_group::make(lives_on, members, parent.tuning, id, std::move(lease),
                                std::move(contexts));
}

operation* start_shrink(collective_group& parent) {
  if (!parent.ranks().keeps_going) return start_duplicate(parent);
  return start_running(*new collective(parent, {.kind = collective_kind::shrink}, 0),
                       form_of_survivors);
}

operation* start_split(collective_group& parent, int colour, int key) {
  return start_in_turn(parent, {.kind = collective_kind::split},
                       call_signature::of_kind(collective_kind::split),
                       [=](team all) { return form_by_colour(all, colour, key); });
}

operation* start_duplicate(collective_group& parent) {
  call_signature called = call_signature::of_kind(collective_kind::split);
  called.variant = call_signature::duplicate;
  return start_in_turn(parent, {.kind = collective_kind::split}, called,
                       [](team all) { return form_by_colour(all, 0, 0); });
}

operation* start_subgroup(collective_group& parent, std::vector<int> ranks, tag label) {
  auto* const run = new collective(parent, {.kind = collective_kind::split}, label.value);
  run->begin(form_by_list(run->everyone(), std::move(ranks), label.value));
  return run;
}

}  // namespace parley::detail
