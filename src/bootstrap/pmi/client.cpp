#include "bootstrap/pmi/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "bootstrap/environment.hpp"

namespace parley::detail::pmi {
namespace {

/// Up to this size every rank fetches every value. Beyond it, rank 0 fetches them and publishes one
/// digest: a barrier more, but a request for each piece of the digest rather than for each rank.
constexpr int largest_small_job = 8;

/// What a line needs beside the store's name and the value: the command, field names and the key.
constexpr std::size_t line_overhead = 96;

constexpr std::chrono::seconds patience_at_leaving{10};

// None of these is a character of `to_text`.
constexpr char more_follows = '+';
constexpr char last_piece = '.';
constexpr char separator = ',';
constexpr char same_as_rank = '@';

/// Joins the values. Ranks mostly say the same, so a repeat only names the rank that said it first.
std::string digest(const std::vector<std::string>& texts) {
  std::string joined;
  std::map<std::string_view, std::size_t> first_rank;
  for (std::size_t rank = 0; rank < texts.size(); ++rank) {
    const auto [first, is_new] = first_rank.emplace(texts[rank], rank);
    joined += is_new ? texts[rank] : fmt::format("{}{}", same_as_rank, first->second);
    joined += separator;
  }
  return joined;
}

std::vector<std::string> expand(std::string_view joined, int ranks) {
  std::vector<std::string> texts;
  for (auto end = joined.find(separator); end != std::string_view::npos;
       end = joined.find(separator)) {
    std::string text(joined.substr(0, end));
    joined.remove_prefix(end + 1);
    if (text.starts_with(same_as_rank)) {
      const auto rank = static_cast<std::size_t>(whole_number(text.substr(1)).value_or(-1));
      if (rank >= texts.size()) throw bad_reply(text);
      text = texts[rank];
    }
    texts.push_back(std::move(text));
  }
  if (std::ssize(texts) != ranks) throw bad_reply(fmt::format("{} values", texts.size()));
  return texts;
}

/// How much of a value fits in one `put`.
std::size_t piece_length(const message& maxes, const std::string& store) {
  const int portable = std::min(
      maxes.number("vallen_max").value_or(0),
      static_cast<int>(portable_line_length - line_overhead) - static_cast<int>(store.size()));
  // The limit counts a terminating zero, and each piece has a mark.
  const int length = maxes.number(long_values_field).value_or(portable) - 2;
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
  longest_at_once_ = static_cast<std::size_t>(maxes.number(allgather_field).value_or(0));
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
}

void client::put(int slot, std::string_view text, time_point deadline) {
  unsigned index = 0;
  do {
    const std::string_view piece = text.substr(0, piece_length_);
    text.remove_prefix(piece.size());
    launcher_.request(
        fmt::format("cmd=put kvsname={} key=parley-{}-{}-{} value={}{}", store_, round_, slot,
                    index++, piece, text.empty() ? last_piece : more_follows),
        "put_result", deadline);
  } while (!text.empty());
}

std::string client::get(int slot, time_point deadline) {
  std::string text;
  for (unsigned index = 0;; ++index) {
    const message reply = launcher_.request(
        fmt::format("cmd=get kvsname={} key=parley-{}-{}-{}", store_, round_, slot, index),
        "get_result", deadline);
    const std::string_view piece = reply["value"];
    if (!piece.ends_with(last_piece) && !piece.ends_with(more_follows))
      throw bad_reply(reply.line());
    text += piece.substr(0, piece.size() - 1);
    if (piece.ends_with(last_piece)) return text;
  }
}

std::vector<std::string> client::get_each(time_point deadline) {
  std::vector<std::string> texts(static_cast<std::size_t>(size()));
  int slot = 0;
  for (std::string& text : texts) text = get(slot++, deadline);
  return texts;
}

std::vector<std::string> client::gather_at_once(std::string_view text, time_point deadline) {
  if (longest_at_once_ == 0) return {};
  const message reply =
      launcher_.request(fmt::format("cmd={} value={}", allgather_command,
                                    text.size() <= longest_at_once_ ? text : too_long),
                        "barrier_out", deadline);
  std::vector<std::string> texts = expand(reply["values"], size());
  if (std::ranges::count(texts, too_long) != 0) texts.clear();
  return texts;
}

std::vector<std::string> client::gather_by_keys(std::string_view text, time_point deadline) {
  ++round_;
  put(rank(), text, deadline);
  barrier(deadline);
  if (size() <= largest_small_job) return get_each(deadline);
  const int digest_slot = size();
  if (rank() == 0) put(digest_slot, digest(get_each(deadline)), deadline);
  barrier(deadline);
  return expand(get(digest_slot, deadline), size());
}

std::vector<std::string> client::allgather(const std::string& mine, time_point deadline) {
  if (size() == 1) return {mine};
  const std::string text = to_text(mine);
  std::vector<std::string> values = gather_at_once(text, deadline);
  if (values.empty()) values = gather_by_keys(text, deadline);
  for (std::string& value : values) {
    auto bytes = from_text(value);
    if (!bytes) throw bad_reply(value);
    value = *std::move(bytes);
  }
  return values;
}

void client::barrier(time_point deadline) {
  launcher_.request("cmd=barrier_in", "barrier_out", deadline);
}

void client::leave() {
  try {
    launcher_.request("cmd=finalize", "finalize_ack",
                      std::chrono::steady_clock::now() + patience_at_leaving);
  } catch (const failure&) {
    // A launcher that is gone, or out of step after a missed deadline, cannot be told any better.
  }
}

void client::abort(int status) noexcept {
  launcher_.send(fmt::format("cmd=abort exitcode={}", status));
}

}  // namespace parley::detail::pmi
