#include "bootstrap/pmi/client.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/archive.hpp"
#include "base/environment.hpp"

namespace parley::detail::pmi {
namespace {

/// What a line needs beside the store's name and the value: the command, field names and the key.
constexpr std::size_t line_overhead = 96;

constexpr std::chrono::seconds patience_at_leaving{10};

// Neither is a character of `to_text`.
constexpr char more_follows = '+';
constexpr char last_piece = '.';

/// How much of a value fits in one `put`.
std::size_t piece_length(const message& maxes, const std::string& store) {
  const int portable = std::min(
      maxes.number("vallen_max").value_or(0),
      static_cast<int>(portable_line_length - line_overhead) - static_cast<int>(store.size()));
  // The limit counts a terminating zero, and each piece has a mark.
  const int length = portable - 2;
  if (length <= 0) throw bad_reply(maxes.line());
  return static_cast<std::size_t>(length);
}

}  // namespace

client::client(descriptor socket, identity who, time_point deadline)
    : launcher_(std::move(socket)), who_(who) {
  if (who_.hydra_id) ask_identity(deadline);
  launcher_.request("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init", deadline);
  store_ = launcher_.request("cmd=get_my_kvsname", "my_kvsname", deadline)["kvsname"];
  const message maxes = launcher_.request("cmd=get_maxes", "maxes", deadline);
  piece_length_ = piece_length(maxes, store_);
  extension_ = maxes.number(extension::offer).value_or(0);
}

void client::ask_identity(time_point deadline) {
  launcher_.request(fmt::format("cmd=initack pmiid={}", *who_.hydra_id), "initack", deadline);
  const auto told = [&](std::string_view field) {
    const message reply = launcher_.receive("set", deadline);
    const auto value = reply.number(field);
    if (!value) throw bad_reply(reply.line());
    return *value;
  };
  who_.size = told("size");
  who_.rank = told("rank");
  told("debug");
  if (who_.rank < 0 || who_.rank >= who_.size) {
    throw bad_reply(fmt::format("rank={} size={}", who_.rank, who_.size));
  }
}

void client::put(const std::string& key, std::string_view value, time_point deadline) {
  const std::string text = to_text(value);
  std::string_view rest = text;
  unsigned index = 0;
  do {
    const std::string_view piece = rest.substr(0, piece_length_);
    rest.remove_prefix(piece.size());
    launcher_.request(fmt::format("cmd=put kvsname={} key=parley-{}-{}-{} value={}{}", store_, key,
                                  rank(), index++, piece, rest.empty() ? last_piece : more_follows),
                      "put_result", deadline);
  } while (!rest.empty());
}

std::string client::get(int owner, const std::string& key, time_point deadline) {
  std::string text = "value=";
  for (unsigned index = 0;; ++index) {
    const message reply = launcher_.request(
        fmt::format("cmd=get kvsname={} key=parley-{}-{}-{}", store_, key, owner, index),
        "get_result", deadline);
    const std::string_view piece = reply["value"];
    if (!piece.ends_with(last_piece) && !piece.ends_with(more_follows))
      throw bad_reply(reply.line());
    text += piece.substr(0, piece.size() - 1);
    if (piece.ends_with(last_piece)) return message(std::move(text)).bytes("value");
  }
}

void client::barrier(time_point deadline) { launcher_.enter_barrier("cmd=barrier_in", deadline); }

rank_table client::gather(const std::vector<std::string>& mine, time_point deadline) {
  if (extension_ == 0 || size() == 1) return stored_bootstrap::gather(mine, deadline);
  const message reply = launcher_.enter_barrier(
      fmt::format("cmd={} value={}", extension::gather, to_text(pack_table(table_of(mine)))),
      deadline);
  return unpack_table(reply.bytes("value"), size());
}

void client::go_live() {
  if (extension_ != 0) launcher_.send(fmt::format("cmd={}", extension::listen));
}

void client::listen(listener& told) try {
  for (;;) {
    const message notice = launcher_.receive(extension::notice, time_point::max());
    if (notice["what"].empty()) return;
    pass_on(notice, told);
  }
} catch (const failure&) {
  if (!is_leaving_) throw;
}

void client::pass_on(const message& notice, listener& told) {
  const auto number_below = [&](std::string_view field, int limit) {
    const int number = notice.number(field).value_or(-1);
    if (number < 0 || number >= limit) throw bad_reply(notice.line());
    return number;
  };
  const auto group = [&] { return unpack<std::uint64_t>(notice.bytes("group")); };
  const std::string_view what = notice["what"];
  if (what == "lost") {
    told.on_lost(number_below("rank", size()));
  } else if (what == "shrinking") {
    told.on_shrinking(group(), number_below("rank", size()));
  } else if (what == "survivors") {
    const int members = number_below("members", size() + 1);
    told.on_survivors(group(), unpack_table(notice.bytes("value"), members).front());
  } else if (what == "report") {
    told.on_report_wanted();
    if (!is_leaving_) launcher_.send(fmt::format("cmd={}", extension::reported));
  }
}

void client::accuse(const std::vector<int>& ranks, const std::string& why) {
  launcher_.send(
      fmt::format("cmd={} ranks={} why={}", extension::accuse, to_text(pack(ranks)), to_text(why)));
}

void client::propose(std::uint64_t group, const std::vector<int>& members,
                     const std::string& value) {
  launcher_.send(fmt::format("cmd={} group={} ranks={} value={}", extension::propose,
                             to_text(pack(group)), to_text(pack(members)), to_text(value)));
}

void client::acknowledge(int losses) {
  launcher_.send(fmt::format("cmd={} losses={}", extension::acknowledge, losses));
}

void client::leave() {
  is_leaving_ = true;
  try {
    launcher_.request("cmd=finalize", "finalize_ack",
                      std::chrono::steady_clock::now() + patience_at_leaving);
  } catch (const failure&) {
    // A launcher that is gone, or out of step after a missed deadline, cannot be told any better.
    launcher_.hang_up();
  }
}

void client::abort(int status) noexcept {
  launcher_.send(fmt::format("cmd=abort exitcode={}", status));
}

}  // namespace parley::detail::pmi
