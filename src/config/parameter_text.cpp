#include "config/parameter_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <limits>
#include <span>
#include <type_traits>

#include "base/spelling.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t longest_value = 4096;

/// In the order of the alternatives of `any_parameter`.
constexpr std::array<std::string_view, std::variant_size_v<any_parameter>> type_names{
    "boolean", "integer", "size", "duration", "text", "list"};

struct unit {
  std::string_view symbol;
  std::int64_t factor;
};

// Largest first. Of the symbols for one factor, the first is the one that is printed.
constexpr auto size_units = std::to_array<unit>({{"GiB", 1 << 30},
                                                 {"GB", 1 << 30},
                                                 {"G", 1 << 30},
                                                 {"MiB", 1 << 20},
                                                 {"MB", 1 << 20},
                                                 {"M", 1 << 20},
                                                 {"KiB", 1 << 10},
                                                 {"KB", 1 << 10},
                                                 {"K", 1 << 10},
                                                 {"", 1},
                                                 {"B", 1}});
constexpr auto time_units = std::to_array<unit>({{"h", 3'600'000'000'000},
                                                 {"min", 60'000'000'000},
                                                 {"s", 1'000'000'000},
                                                 {"sec", 1'000'000'000},
                                                 {"ms", 1'000'000},
                                                 {"us", 1'000},
                                                 {"µs", 1'000},
                                                 {"μs", 1'000},
                                                 {"ns", 1}});

[[noreturn]] void refuse_value(std::string reason, std::string remedy = {}) {
  throw failure({"setting.bad_value", std::move(reason), std::move(remedy)});
}

/// Reads a number that is not negative, and its unit.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const unit> units) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(text.data(), end, number);
  if (problem != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;

  const std::string symbol = lower_case(trimmed({rest, end}));
  if (number == 0 && symbol.empty()) return 0;
  const auto found = std::find_if(units.begin(), units.end(), [&](const unit& each) {
    return lower_case(each.symbol) == symbol;
  });
  if (found == units.end()) return std::nullopt;
  if (found->factor == 1 && number != std::floor(number)) return std::nullopt;

  const double scaled = number * static_cast<double>(found->factor);
  if (scaled >= static_cast<double>(std::numeric_limits<std::int64_t>::max())) {
    refuse_value("it is too large");
  }
  return std::llround(scaled);
}

std::string quantity_text(std::int64_t amount, std::span<const unit> units) {
  if (amount == 0) return "0";
  const auto fitting = std::find_if(units.begin(), units.end(),
                                    [&](const unit& each) { return amount % each.factor == 0; });
  return fmt::format("{}{}", amount / fitting->factor, fitting->symbol);
}

std::string choose(std::string_view word, const std::vector<std::string_view>& choices) {
  if (choices.empty()) return std::string(word);
  const std::string lower = lower_case(word);
  for (const std::string_view choice : choices) {
    if (lower_case(choice) == lower) return std::string(choice);
  }
  std::string remedy = fmt::format("Choose from: {}.", joined(choices));
  if (word.empty()) refuse_value("it is empty", remedy);
  const std::string_view nearest = nearest_word(lower, choices);
  if (edit_distance(lower, nearest) < std::max(lower.size(), nearest.size())) {
    remedy = fmt::format("Did you mean '{}'? {}", nearest, remedy);
  }
  refuse_value(fmt::format("there is no {}", quoted_briefly(word)), remedy);
}

/// Text copied from a web page has no-break spaces, which would hide in a name.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  std::string plain(text);
  for (std::size_t at = 0; (at = plain.find(no_break_space, at)) != std::string::npos;) {
    plain.replace(at, no_break_space.size(), 1, ' ');
  }
  return plain;
}

bool parse(const parameter<bool>& /*declared*/, std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  refuse_value("it is neither true nor false", "Write true or false.");
}

std::int64_t parse(const parameter<std::int64_t>& /*declared*/, std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::int64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, problem] = std::from_chars(text.data(), end, number);
  if (problem == std::errc::result_out_of_range) refuse_value("it is too large");
  if (problem != std::errc{} || rest != end) refuse_value("it is not a whole number");
  return number;
}

byte_count parse(const parameter<byte_count>& /*declared*/, std::string_view text) {
  const auto bytes = parse_quantity(text, size_units);
  if (!bytes) refuse_value("it is not a size", "Write it like 4096, 64KiB or 1.5MiB.");
  return {static_cast<std::size_t>(*bytes)};
}

duration parse(const parameter<duration>& /*declared*/, std::string_view text) {
  const auto nanoseconds = parse_quantity(text, time_units);
  if (!nanoseconds) {
    refuse_value("it is not a duration", "Write a number and its unit: ns, us, ms, s, min or h.");
  }
  return duration{*nanoseconds};
}

std::string parse(const parameter<std::string>& declared, std::string_view text) {
  return choose(text, declared.choices);
}

name_list parse(const parameter<name_list>& declared, std::string_view text) {
  name_list list = parse_names(text);
  for (std::string& name : list.names) name = choose(name, declared.choices);
  return list;
}

std::string text_of(bool value) { return value ? "true" : "false"; }
std::string text_of(std::int64_t value) { return std::to_string(value); }
std::string text_of(duration value) { return quantity_text(value.count(), time_units); }
std::string text_of(const std::string& value) { return value; }

std::string text_of(byte_count value) {
  return quantity_text(static_cast<std::int64_t>(value.bytes), size_units);
}

std::string text_of(const name_list& value) {
  return fmt::format("{}{}", value.excludes ? "^" : "", joined(value.names, ","));
}

template <class T>
std::string allowed_values(const parameter<T>& declared) {
  const auto& least = declared.minimum;
  const auto& most = declared.maximum;
  if (least && most) return fmt::format("{} to {}", text_of(*least), text_of(*most));
  if (least) return "at least " + text_of(*least);
  if (most) return "at most " + text_of(*most);
  return joined(declared.choices);
}

template <class T>
T parse_in_range(const parameter<T>& declared, std::string_view text) {
  T value = parse(declared, text);
  if constexpr (std::totally_ordered<T>) {
    if (value < declared.minimum.value_or(value) || value > declared.maximum.value_or(value)) {
      refuse_value("it is out of range", fmt::format("It must be {}.", allowed_values(declared)));
    }
  }
  return value;
}

}  // namespace

name_list parse_names(std::string_view text) {
  name_list list;
  const std::string plain = with_plain_spaces(text);
  text = trimmed(plain);
  list.excludes = text.starts_with('^');
  while (!text.empty()) {
    std::string_view name = text.substr(0, text.find_first_of(", \t\r\n"));
    text.remove_prefix(std::min(text.size(), name.size() + 1));
    // `^a,^b` can mean only one thing, but `a,^b` could mean two.
    if (list.excludes && name.starts_with('^')) name.remove_prefix(1);
    if (name.find('^') != std::string_view::npos) {
      refuse_value("a list cannot both allow and exclude",
                   "Write a,b to allow only these, or ^a,b to allow all but these.");
    }
    if (!name.empty()) list.names.emplace_back(name);
  }
  if (list.excludes && list.names.empty()) refuse_value("no name follows the ^");
  return list;
}

parameter_value parse_value(any_parameter declared, std::string_view text) {
  text = trimmed(text);
  if (text.size() > longest_value) {
    refuse_value(fmt::format("it is longer than {} bytes", longest_value));
  }
  if (text.find('\0') != std::string_view::npos) refuse_value("it contains a null character");
  const auto* const as_text = std::get_if<const parameter<std::string>*>(&declared);
  const std::string plain = with_plain_spaces(text);
  // Free text may name a file, so it stays as it is.
  if (as_text == nullptr || !(*as_text)->choices.empty()) text = trimmed(plain);
  return std::visit([&](auto* each) { return parameter_value{parse_in_range(*each, text)}; },
                    declared);
}

std::string to_text(const parameter_value& value) {
  return std::visit([](const auto& each) { return text_of(each); }, value);
}

parameter_description describe(any_parameter declared) {
  return std::visit(
      [&](auto* each) {
        return parameter_description{type_names.at(declared.index()), text_of(each->default_value),
                                     allowed_values(*each), each->help};
      },
      declared);
}

}  // namespace parley::detail
