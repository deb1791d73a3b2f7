#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/wording.hpp"
#include "parley/component/answer.hpp"
#include "parley/component/parameter.hpp"
#include "selection/rank_values.hpp"

namespace parley::detail {

/// Who has to use the same component. For a window, the job is its group. With `buffer`, a
/// rank uses all that it offers, each for its own kind.
enum class scope { buffer, rank, pair, job };

struct framework_rules {
  std::string_view name;
  scope chosen_for;
  std::string_view implied = {};  ///< A component that only `^name` leaves out.
  bool moves_data = true;         ///< So `require` and a list of transports bear on the choice.
};

/// Every framework, in the order in which a job opens them.
const std::vector<framework_rules>& frameworks();
const framework_rules& rules_of(std::string_view framework);

/// Whether the user's list asks for the component, and whether it lets the component run.
bool names(const name_list& listed, std::string_view component);
bool admits(const framework_rules& rules, const name_list& listed, std::string_view component);

/// `transport=^verbs`.
std::string as_setting(std::string_view framework, const name_list& listed);

/// What traffic between hosts must take, from lax to strict.
enum class requirement : std::uint8_t { none, rdma, infiniband };

requirement requirement_named(std::string_view name);
std::string_view name_of(requirement required);

struct named_answer {
  std::string component;
  answer said;
  bool failed = false;  ///< It offered; `said` is why it then could not be activated.

  friend bool operator==(const named_answer&, const named_answer&) = default;
};

/// All that one rank brings to the choice within a framework.
struct ballot {
  std::vector<named_answer> responses;
  name_list listed = {};      ///< The user's list for this framework,
  name_list transports = {};  ///< and for `transport`.
  requirement required = requirement::none;

  /// A component that this rank's build lacks has declined.
  [[nodiscard]] const answer& answer_of(std::string_view component) const;
  [[nodiscard]] const offer* offer_of(std::string_view component) const;

  /// Turns an offer into a decline.
  void strike(std::string_view component, const finding& cause);

  friend bool operator==(const ballot& left, const ballot& right);
};

std::string pack_ballot(const ballot& cast);
ballot unpack_ballot(std::string_view bytes);

/// The ballots of all ranks. Equal ones are kept once, as a kind; most jobs have one or two kinds.
struct election {
  struct kind {
    ballot cast;
    rank_set ranks;
  };

  std::string framework;
  std::vector<int> host_of;  ///< By rank.
  std::vector<kind> kinds = {};
  std::vector<std::size_t> kind_of = {};  ///< By rank.
  bool is_for_own_memory = false;         ///< For a window over memory that the program gave.

  /// Adds the next rank.
  void add(const ballot& cast);

  /// Fills an empty election with the packed ballots of all ranks.
  void count(const rank_values& ballots);

  [[nodiscard]] const ballot& ballot_of(int rank) const {
    return kinds[kind_of.at(static_cast<std::size_t>(rank))].cast;
  }
  [[nodiscard]] bool on_one_host(int first, int second) const {
    return host_of.at(static_cast<std::size_t>(first)) ==
           host_of.at(static_cast<std::size_t>(second));
  }
  [[nodiscard]] bool spans_hosts() const;
  [[nodiscard]] rank_set everyone() const;

  /// Every component that some rank knows.
  [[nodiscard]] std::vector<std::string> components() const;

  /// `framework/component`.
  [[nodiscard]] std::string origin_of(const std::string& component) const {
    return framework + '/' + component;
  }
};

}  // namespace parley::detail
