// Ranks compare their wishes, share the memory, and agree on a component.
#include "window/making.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/archive.hpp"
#include "base/printed_error.hpp"
#include "reactor/peer_failure.hpp"
#include "window/service.hpp"

namespace parley::detail {

namespace {

struct window_wish {
  std::uint64_t element_size;
  bool is_allocated;
  bool device_atomics;
  bool contiguous;
  std::uint64_t count;
  std::uint64_t id;
  bool has_transports;
  bool vector_accumulates;
  std::uint64_t note;
  host_memory::name spare = {};
  std::string broker = {};  ///< Empty if it shares nothing with the others of its host.
  std::string trouble = {};
  memory_kind memory = memory_kind::host;
};

}  // namespace

template <>
inline constexpr auto fields_of<host_memory::name> = std::tuple{
    &host_memory::name::maker, &host_memory::name::sharers, &host_memory::name::window_id};
template <>
inline constexpr auto fields_of<window_wish> = std::tuple{&window_wish::element_size,
                                                          &window_wish::is_allocated,
                                                          &window_wish::device_atomics,
                                                          &window_wish::contiguous,
                                                          &window_wish::count,
                                                          &window_wish::id,
                                                          &window_wish::has_transports,
                                                          &window_wish::spare,
                                                          &window_wish::broker,
                                                          &window_wish::trouble,
                                                          &window_wish::vector_accumulates,
                                                          &window_wish::note,
                                                          &window_wish::memory};

namespace {

constexpr std::size_t part_alignment = 4096;

void require_agreement(const std::vector<window_wish>& wishes) {
  const window_wish& first = wishes.front();
  int rank = 0;
  for (const window_wish& each : wishes) {
    const auto differ = [&](std::string_view in) {
      return error(errc::collective_mismatch, fmt::format("ranks 0 and {} differ in {}", rank, in));
    };
    if (each.element_size != first.element_size) throw differ("the size of the window's elements");
    if (each.is_allocated != first.is_allocated) throw differ("whether the window is allocated");
    if (each.device_atomics != first.device_atomics || each.contiguous != first.contiguous ||
        each.vector_accumulates != first.vector_accumulates) {
      throw differ("the window's options");
    }
    ++rank;
  }
}

void require_no_trouble(int rank, const std::string& trouble) {
  if (!trouble.empty()) throw error(errc::window_failed, fmt::format("rank {}: {}", rank, trouble));
}

class window_maker {
 public:
  window_maker(const group& ranks, const window_memory& memory, const window_options& chosen)
      : made_(std::make_unique<window_state>(ranks, memory.element_size)),
        members_(made_->members),
        service_(made_->all_windows),
        ranks_(members_, collective_kind::window,
               this_code.may_serve() ? lane::user_code::runs : lane::user_code::held_back),
        memory_(memory),
        options_(chosen) {}

  std::unique_ptr<window_state> make() {
    exchange_wishes();
    if (!memory_.is_allocated) own_part().direct = memory_.given;
    share_memory();
    try {
      choose_component();
    } catch (const refusal& refused) {
      service_.say_once(refused.said, verbosity::normal, members_);
      service_.selectors().flush();
      ranks_.gather({});  // the first rank to throw may end the job
      throw printed_error(errc::window_failed, body_text(refused.said));
    }
    return std::move(made_);
  }

 private:
  window_state::part& own_part() { return made_->parts[static_cast<std::size_t>(members_.rank)]; }

  /// What components may touch.
  writable_bytes own_memory() {
    if (own_part().memory == memory_kind::device) return {};
    return {own_part().direct, memory_.count * memory_.element_size};
  }

  [[nodiscard]] const std::vector<int>& neighbours() const {
    return members_.members->neighbours();
  }

  void exchange_wishes() {
    {
      const lane::guard held(*members_.home);
      history_ = &service_.history_of(members_);
    }
    made_->transports = history_->transports.lock();
    window_wish mine{memory_.element_size,
                     memory_.is_allocated,
                     options_.device_atomics,
                     options_.contiguous,
                     memory_.count,
                     made_->id(),
                     made_->transports != nullptr,
                     options_.vector_accumulates,
                     memory_.note};
    if (memory_.is_dynamic) mine.count = SIZE_MAX;  // only the target knows what is attached
    try {
      const lane::guard held(*members_.home);
      const const_buffer_view given(memory_.given, memory_.count * memory_.element_size, nullptr,
                                    memory_.kind);
      mine.memory = service_.requests_with_devices().devices.queue.locate(given).view.memory;
      const bool shares = neighbours().size() > 1 && (memory_.is_allocated || uses_shared_memory());
      if (shares || memory_.is_allocated) spare_ = service_.take_spare();
      if (spare_) mine.spare = spare_->called;
      if (shares) mine.broker = service_.broker().address();
    } catch (const std::system_error& cause) {
      mine.trouble = cause.what();
    }
    for (const std::string& bytes : ranks_.gather(pack(mine))) {
      const window_wish& theirs = wishes_.emplace_back(unpack<window_wish>(bytes));
      require_no_trouble(static_cast<int>(made_->parts.size()), theirs.trouble);
      made_->parts.push_back(
          {.count = theirs.count, .id = theirs.id, .note = theirs.note, .memory = theirs.memory});
      if (!theirs.has_transports) made_->transports.reset();
    }
    require_agreement(wishes_);
    made_->own_tag = ranks_.tag();
    made_->is_allocated = memory_.is_allocated;
    made_->is_dynamic = memory_.is_dynamic;
    made_->limits_atomics = options_.device_atomics;
    made_->has_exclusion = options_.vector_accumulates;
    shares_control_ = std::ranges::none_of(neighbours(), [this](int rank) {
      return wishes_[static_cast<std::size_t>(rank)].broker.empty();
    });
  }

  /// Whether messages to the other ranks of this host may do so. The lane is held.
  [[nodiscard]] bool uses_shared_memory() const {
    std::optional<bool>& known = history_->uses_shared_memory;
    if (known) return *known;
    const int other = neighbours()[neighbours().front() != members_.rank ? 0 : 1];
    known = !members_.engine->uses_transports() ||
            members_.engine->path_to(members_.job_rank(other)).link == "memory";
    return *known;
  }

  /// Where each neighbour's part starts, behind the controls, and then where the last ends. Empty
  /// if that is too much.
  [[nodiscard]] std::vector<std::size_t> lay_out() const {
    const std::size_t limit = memory_of_this_host();
    const std::size_t unit = options_.contiguous ? 1 : part_alignment;
    const std::size_t controls = shares_control_ ? neighbours().size() * sizeof(part_control) : 0;
    std::vector<std::size_t> starts{(controls + part_alignment - 1) / part_alignment *
                                    part_alignment};
    for (const int rank : neighbours()) {
      const std::size_t count = memory_.is_allocated ? made_->part_of(rank).count : 0;
      if (count > (limit - std::min(limit, starts.back())) / memory_.element_size) return {};
      starts.push_back((starts.back() + count * memory_.element_size + unit - 1) / unit * unit);
    }
    return starts;
  }

  // The first rank of each host makes one file for all of them.
  descriptor obtain_file(std::size_t size) {
    descriptor file;
    if (members_.rank != neighbours().front()) {
      future<void> arrival;
      {
        const lane::guard held(*members_.home);
        if (members_.loss != errc{}) throw error_for(members_.loss);
        arrival = {service_.broker().await(made_->id(), file), hold::borrowing};
      }
      arrival.get();
      if (!file) trouble_ = "it got no descriptor of its host's shared memory (see ulimit -n)";
      return file;
    }
    try {
      file = make_shared_file(size);
    } catch (const std::system_error& cause) {
      trouble_ = cause.what();
    }
    const lane::guard held(*members_.home);
    for (const int rank : std::span(neighbours()).subspan(1)) {
      const window_wish& theirs = wishes_[static_cast<std::size_t>(rank)];
      service_.broker().give(members_.job_rank(rank), theirs.broker, theirs.id, file);
    }
    return file;
  }

  std::unique_ptr<host_memory> obtain_memory(std::size_t size) {
    const descriptor file = obtain_file(size);
    if (!file) return nullptr;
    const int maker = neighbours().front();
    return std::make_unique<host_memory>(
        file, host_memory::name{members_.job_rank(maker), static_cast<int>(neighbours().size()),
                                made_->part_of(maker).id});
  }

  /// Only if exactly these ranks share it, and all are done with it.
  [[nodiscard]] bool can_take_spare(std::size_t size) const {
    return spare_ && size <= spare_->mapping.bytes().size() &&
           spare_->called.sharers == std::ssize(neighbours()) &&
           std::ranges::all_of(neighbours(), [&](int rank) {
             return wishes_[static_cast<std::size_t>(rank)].spare == spare_->called;
           });
  }

  void map_parts() {
    const std::vector<std::size_t> starts = lay_out();
    if (starts.empty()) {
      trouble_ = fmt::format("the parts on its host need more than that has, {} MiB",
                             memory_of_this_host() >> 20U);
    }
    if (starts.empty() || starts.back() == 0) return;
    try {
      const bool is_used = can_take_spare(starts.back());
      made_->memory = is_used ? std::move(spare_) : obtain_memory(starts.back());
      if (!made_->memory) return;
      std::byte* const base = made_->memory->mapping.bytes().data();
      if (shares_control_) {
        auto* const controls = reinterpret_cast<part_control*>(base);
        const auto own = std::ranges::find(neighbours(), members_.rank) - neighbours().begin();
        auto* const mine = new (controls + own) part_control{};
        if (!memory_.is_allocated) mine->arena = peer_arenas::address_of(own_memory());
        const lane::guard held(*members_.home);
        made_->share_control(controls);
      }
      if (!memory_.is_allocated) return;
      for (std::size_t index = 0; index < neighbours().size(); ++index) {
        made_->parts[static_cast<std::size_t>(neighbours()[index])].direct = base + starts[index];
      }
      if (is_used) std::memset(own_part().direct, 0, memory_.count * memory_.element_size);
    } catch (const std::system_error& cause) {
      trouble_ = cause.what();
    }
  }

  // Unless the parts depend on it, the ranks hear of any trouble only in `await_all_starts`.
  void share_memory() {
    map_parts();
    {
      const lane::guard held(*members_.home);
      made_->start_locks();
    }
    own_part().place = made_->control.own();
    if (memory_.is_allocated) compare_trouble();
  }

  void compare_trouble() {
    int rank = 0;
    for (const std::string& trouble : ranks_.gather(trouble_)) require_no_trouble(rank++, trouble);
  }

  negotiation::step begin(negotiation& choice) const {
    const auto& decided = history_->decided;
    if (const auto& same = decided.at(memory_.is_allocated ? 1 : 0)) return choice.resume(same);
    const auto& other = decided.at(memory_.is_allocated ? 0 : 1);
    election votes = other ? other->votes : election_among(members_, window::framework);
    votes.is_for_own_memory = !memory_.is_allocated;
    if (other) return choice.choose(std::move(votes));
    return choice.vote(std::move(votes), service_.selectors().ballot_on(window::framework));
  }

  std::shared_ptr<transport_router> transports() {
    if (members_.engine->uses_transports()) return service_.shared_transports();
    if (!made_->transports) {
      history_->transports = made_->transports = group_transports::open(ranks_, service_);
    }
    const std::shared_ptr<group_transports>& opened = *made_->transports;
    return {opened, &opened->router()};
  }

  activated try_winner(const decision& made, const std::string& component) {
    activated tried;
    const offer& offered = *made.votes.ballot_of(members_.rank).offer_of(component);
    window_plan plan{.rank = members_.rank,
                     .memory = own_memory(),
                     .is_allocated = memory_.is_allocated,
                     .wants_device_atomics = options_.device_atomics};
    plan.control = &made_->control;
    plan.guard = made_->guard_of(members_.rank);
    if (memory_.is_dynamic) plan.attached = &made_->attached;
    for (int rank = 0; rank < members_.size; ++rank) {
      plan.members.push_back(
          {members_.job_rank(rank), made_->part_of(rank).id, made_->place_of(rank)});
    }
    made_->route.reset();
    try {
      if (has(offered.capabilities, capability::over_transports)) {
        plan.transports = transports();
        if (members_.engine->uses_transports()) plan.engine = members_.engine;
      } else {
        made_->transports.reset();
      }
      made_->route = service_.component(component).attach(plan);
      if (made_->route) tried.address = made_->route->address();
    } catch (const failure& failed) {
      tried.failed = failed.cause;
    }
    return tried;
  }

  void choose_component() {
    negotiation choice({.voter = members_.rank});
    service_.negotiate(choice, begin(choice), ranks_, [&](const std::string& name) {
      return try_winner(*choice.outcome(), name);
    });
    auto& remembered = history_->decided.at(memory_.is_allocated ? 1 : 0);
    if (!remembered) remembered = choice.new_decisions().front();
    made_->choice = choice.outcome();
    const window_route* const route = made_->route.get();
    {
      const lane::guard held(*members_.home);
      if (route != nullptr)
        made_->start_route(choice.addresses_of(made_->choice->winners.begin()->first));
      for (const int rank : neighbours()) {
        if (route != nullptr && rank != members_.rank && !route->prefers_mapping(rank)) continue;
        window_state::part& each = made_->parts[static_cast<std::size_t>(rank)];
        if (each.memory == memory_kind::host) each.mapped = each.direct;
        each.place = made_->place_of(rank);
        each.may_be_in_arena = each.place >= 0 && each.direct == nullptr;
      }
    }
    if (route != nullptr) await_all_starts();
  }

  // So that no request comes before its target's start.
  void await_all_starts() try { compare_trouble(); } catch (const error&) {
    // Others may have got through, and must not touch this part once it is gone.
    future_base revoked;
    {
      const lane::guard held(*members_.home);
      if (!members_.home->is_closed()) revoked = {made_->revoke(), hold::borrowing};
    }
    throw;
  }

  std::unique_ptr<window_state> made_;
  collective_group& members_;
  window_service& service_;
  group_allgather ranks_;
  window_history* history_ = nullptr;
  const window_memory& memory_;
  const window_options& options_;
  std::vector<window_wish> wishes_;
  std::unique_ptr<host_memory> spare_;
  std::string trouble_;
  bool shares_control_ = false;
};

}  // namespace

std::unique_ptr<window_state> make_window(const group& members, const window_memory& memory,
                                          const window_options& chosen) {
  require_free_thread("making a window waits for the other ranks");
  return window_maker(members, memory, chosen).make();
}

}  // namespace parley::detail
