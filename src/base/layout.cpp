// Making layouts.
#include "parley/layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "parley/error.hpp"
#include "parley/strided.hpp"

namespace parley::detail {
namespace {

using loop_body = layout::loop::body;

// Up to so many runs are listed one by one, where they can join their neighbours.
constexpr std::size_t most_unrolled_runs = 4;

[[noreturn]] void refuse_layout(const char* why) { throw error(errc::invalid_argument, why); }

[[noreturn]] void refuse_overflow() {
  refuse_layout("the counts and strides make more bytes than 64 bits can count");
}

std::int64_t checked_sum(auto left, auto right) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) refuse_overflow();
  return sum;
}

std::int64_t checked_product(auto left, auto right) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) refuse_overflow();
  return product;
}

std::uint32_t checked_index(std::size_t index) {
  if (index > UINT32_MAX) refuse_layout("a buffer has more than 4 billion irregular parts");
  return static_cast<std::uint32_t>(index);
}

layout::bounds repeated(layout::bounds one, std::int64_t offset, std::uint64_t count,
                        std::int64_t stride) {
  const std::int64_t reach = checked_product(count - 1, stride);
  return {checked_sum(checked_sum(one.lower, offset), std::min<std::int64_t>(reach, 0)),
          checked_sum(checked_sum(one.upper, offset), std::max<std::int64_t>(reach, 0))};
}

/// Whether what lies `stride` after `each` goes on with it.
bool continues_at(const layout::loop& each, std::int64_t stride) noexcept {
  std::int64_t reach = 0;
  return !__builtin_mul_overflow(each.count, each.stride, &reach) && reach == stride;
}

/// Of the loop `index`. `known` has the bounds of the loops before it.
layout::bounds bounds_of_body(std::span<const layout::loop> loops, std::size_t index,
                              std::span<const layout::piece> pieces,
                              std::span<const layout::bounds> known) {
  const layout::loop& each = loops[index];
  if (each.kind == loop_body::run) return {0, checked_sum(each.size, 0)};
  const bool has_loops = each.kind == loop_body::loops;
  const std::size_t last = std::size_t{each.first} + each.parts;
  layout::bounds all{INT64_MAX, INT64_MIN};
  std::uint64_t start = 0;
  for (std::size_t part = each.first; part < last; ++part) {
    const std::uint64_t end = has_loops ? loops[part].end : pieces[part].end;
    const std::uint64_t size = end - std::exchange(start, end);
    const auto [lower, upper] =
        has_loops ? known[part]
                  : layout::bounds{pieces[part].offset, checked_sum(pieces[part].offset, size)};
    all = {std::min(all.lower, lower), std::max(all.upper, upper)};
  }
  return all;
}

}  // namespace

layout::layout(std::vector<loop> loops, std::vector<piece> pieces, std::int64_t extent)
    : loops_(std::move(loops)), pieces_(std::move(pieces)), extent_(extent) {
  if (loops_.empty()) return;
  std::array<bounds, 8> few;
  std::vector<bounds> many(loops_.size() > few.size() ? loops_.size() : 0);
  const std::span<bounds> known = many.empty() ? std::span<bounds>(few) : many;
  for (std::size_t index = 0; index < loops_.size(); ++index) {
    const loop& each = loops_[index];
    size_ = static_cast<std::size_t>(checked_product(each.count, each.size));
    bounds_ = known[index] = repeated(bounds_of_body(loops_, index, pieces_, known), each.offset,
                                      each.count, each.stride);
  }
  loop& whole = loops_.back();
  whole.end = size_;
  items_ = whole;
  if (whole.count == 1) {
    items_.stride = extent;
  } else if (!continues_at(whole, extent)) {
    items_ = {.stride = extent,
              .size = size_,
              .kind = loop_body::loops,
              .first = checked_index(loops_.size() - 1),
              .parts = 1};
  }
}

layout::bounds layout::bounds_of(std::size_t bytes) const {
  if (bytes == 0) return {};
  if (size_ == 0) refuse_layout("an empty layout holds no bytes");
  return repeated(bounds_, 0, (bytes - 1) / size_ + 1, extent_);
}

void layout::builder::add_run(std::int64_t offset, std::size_t bytes) {
  if (bytes == 0) return;
  const std::uint64_t start = runs_.empty() ? 0 : runs_.back().end;
  const auto end = static_cast<std::uint64_t>(checked_sum(start, bytes));
  if (!runs_.empty()) {
    const std::uint64_t before = runs_.size() > 1 ? runs_.rbegin()[1].end : 0;
    if (checked_sum(runs_.back().offset, start - before) == offset) {
      runs_.back().end = end;
      return;
    }
  }
  runs_.push_back({offset, end});
}

void layout::builder::add_runs(std::int64_t offset, std::size_t bytes, std::size_t count,
                               std::int64_t stride) {
  if (count <= 1 || bytes == 0 || std::cmp_equal(stride, bytes)) {
    return add_run(offset, static_cast<std::size_t>(checked_product(count, bytes)));
  }
  if (count > most_unrolled_runs) {
    return add_loop({.offset = offset, .stride = stride, .count = count, .size = bytes});
  }
  for (std::size_t index = 0; index < count; ++index) {
    add_run(checked_sum(offset, checked_product(index, stride)), bytes);
  }
}

void layout::builder::add_items(std::int64_t offset, const layout& item, std::size_t count,
                                std::int64_t stride) {
  if (count == 0 || item.size() == 0) return;
  loop next = item.loops_.back();
  const std::int64_t start = checked_sum(offset, next.offset);
  if (count == 1 && next.count == 1 && next.parts <= most_unrolled_runs &&
      next.kind != loop_body::loops && next.kind != loop_body::run) {
    std::uint64_t before = 0;
    for (const auto [place, end] : std::span(item.pieces_).subspan(next.first, next.parts)) {
      add_run(checked_sum(start, place), end - std::exchange(before, end));
    }
    return;
  }
  if (count > 1 && next.count > 1 && !continues_at(next, stride)) {
    return add_loop({.offset = offset,
                     .stride = stride,
                     .count = count,
                     .size = item.size(),
                     .kind = loop_body::loops,
                     .first = import(item),
                     .parts = 1});
  }
  if (next.kind != loop_body::run) next = loops_[import(item)];
  if (next.count == 1) next.stride = stride;
  next.offset = start;
  next.count = static_cast<std::uint64_t>(checked_product(next.count, count));
  next.kind == loop_body::run ? add_runs(start, next.size, next.count, next.stride)
                              : add_loop(next);
}

// Returns the index of the item's last loop. Parts mostly repeat a few items.
std::uint32_t layout::builder::import(const layout& item) {
  for (const auto& [known, index] : std::span(imported_).last(std::min(imported_.size(), 16UL))) {
    if (known == &item) return index;
  }
  const std::size_t first_loop = loops_.size();
  for (loop each : item.loops_) {
    if (each.kind != loop_body::run) {
      each.first =
          checked_index(each.first + (each.kind == loop_body::loops ? first_loop : pieces_.size()));
    }
    loops_.push_back(each);
  }
  pieces_.insert(pieces_.end(), item.pieces_.begin(), item.pieces_.end());
  return imported_.emplace_back(&item, checked_index(loops_.size() - 1)).second;
}

void layout::builder::add_loop(const loop& next) {
  end_runs();
  outermost_.push_back(next);
}

void layout::builder::end_runs() {
  if (runs_.empty()) return;
  const piece first = runs_.front();
  std::int64_t stride = 0;
  bool are_equal = true;
  bool are_regular = true;
  for (std::size_t index = 1; index < runs_.size(); ++index) {
    std::int64_t step = 0;
    if (__builtin_sub_overflow(runs_[index].offset, runs_[index - 1].offset, &step)) {
      refuse_overflow();
    }
    are_equal = are_equal && runs_[index].end - runs_[index - 1].end == first.end;
    are_regular = are_regular && (index == 1 || step == stride);
    stride = step;
  }
  if (are_equal && are_regular) {
    outermost_.push_back(
        {.offset = first.offset, .stride = stride, .count = runs_.size(), .size = first.end});
  } else {
    outermost_.push_back({.size = runs_.back().end,
                          .kind = are_equal ? loop_body::equal_pieces : loop_body::pieces,
                          .first = checked_index(pieces_.size()),
                          .parts = checked_index(runs_.size())});
    pieces_.insert(pieces_.end(), runs_.begin(), runs_.end());
  }
  runs_.clear();
}

std::shared_ptr<const layout> layout::builder::build(std::int64_t extent) {
  end_runs();
  loop whole{.kind = loop_body::loops,
             .first = checked_index(loops_.size()),
             .parts = checked_index(outermost_.size())};
  for (loop& each : outermost_) {
    each.end = whole.size =
        static_cast<std::uint64_t>(checked_sum(whole.size, checked_product(each.count, each.size)));
  }
  if (whole.parts > 1) outermost_.push_back(whole);
  outermost_.insert(outermost_.begin(), loops_.begin(), loops_.end());
  return std::make_shared<layout>(std::move(outermost_), std::move(pieces_), extent);
}

std::shared_ptr<const layout> repeat_layout(const layout* item, std::size_t length,
                                            std::size_t count, std::ptrdiff_t stride,
                                            std::size_t unit) {
  layout::builder made;
  const std::int64_t step = checked_product(stride, unit);
  if (item != nullptr) {
    made.add_items(0, *item, count, step);
  } else {
    made.add_runs(0, static_cast<std::size_t>(checked_product(length, unit)), count, step);
  }
  return made.build(checked_product(count, step));
}

}  // namespace parley::detail
