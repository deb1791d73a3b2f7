#include "device/copier.hpp"

#include <algorithm>
#include <bit>

namespace parley::detail {

std::size_t device_copier::longest_chunk() const noexcept {
  constexpr std::size_t long_enough = std::size_t{2} << 20U;
  return std::min(std::bit_floor(staging_size_) / 4, long_enough);
}

staging_pool& device_copier::pool(device_context& context, direction way) {
  return pools_.try_emplace({&context, way}, context, staging_size_).first->second;
}

void device_copier::take_range(device_context& context, direction way, std::size_t bytes,
                               staged_callback done) {
  if (queue_.is_stopped()) return done(errc::closed, nullptr);
  staging_pool* source = nullptr;
  try {
    source = &pool(context, way);
  } catch (...) {
    return done(step_outcome::caught(), nullptr);
  }
  source->take(bytes, [done = std::move(done)](std::shared_ptr<std::byte> range) {
    const step_outcome outcome = range ? errc{} : errc::closed;
    done(outcome, std::move(range));
  });
}

void device_copier::download(const located_buffer& from, std::size_t position, std::size_t bytes,
                             const staged_callback& done) {
  const auto fill = [=, this](const step_outcome& taken, const std::shared_ptr<std::byte>& range) {
    if (taken.has_failed()) return done(taken, nullptr);
    const auto copy = [&] {
      from.context().copy(direction::to_host, {range.get(), bytes, nullptr}, 0, from.view, position,
                          bytes);
    };
    queue_.submit(from.context(), direction::to_host, copy,
                  [done, range, kept = from](const step_outcome& copied) {
                    done(copied, copied.has_failed() ? nullptr : range);
                  });
  };
  take_range(from.context(), direction::to_host, bytes, fill);
}

void device_copier::upload(const located_buffer& to, std::size_t position,
                           std::shared_ptr<std::byte> pinned, std::size_t bytes,
                           step_callback done) {
  const const_buffer_view from(pinned.get(), bytes, nullptr);
  queue_.submit(
      to.context(), direction::from_host,
      [&] { to.context().copy(direction::from_host, to.view, position, from, 0, bytes); },
      [done = std::move(done), pinned = std::move(pinned), kept = to](const step_outcome& copied) {
        done(copied);
      });
}

void device_copier::copy(const located_buffer& to, const located_buffer& from, step_callback done) {
  if (from.view.size == 0) return done({});
  if (!to.is_on_device() && !from.is_on_device()) {
    copy_between(to.view, from.view);
    return done({});
  }
  if (!to.is_on_device()) return copy_to_host(to, from, std::move(done));
  if (!from.is_on_device()) return copy_from_host(to, from, std::move(done));
  if (&to.context() != &from.context()) return copy_through_host(to, from, std::move(done));
  queue_.submit(
      to.context(), direction::within,
      [&] { to.context().copy(direction::within, to.view, 0, from.view, 0, from.view.size); },
      [done = std::move(done), kept = std::pair(to, from)](const step_outcome& copied) {
        done(copied);
      });
}

void device_copier::copy_to_host(const located_buffer& to, const located_buffer& from,
                                 step_callback done) {
  const auto chunk = [=, this](std::size_t position, std::size_t bytes,
                               const step_callback& ended) {
    download(from, position, bytes,
             [=](const step_outcome& outcome, const std::shared_ptr<std::byte>& range) {
               if (range) to.view.unpack(position, {range.get(), bytes});
               ended(outcome);
             });
  };
  run_in_chunks(from.view.size, longest_chunk(), chunk, std::move(done));
}

void device_copier::copy_from_host(const located_buffer& to, const located_buffer& from,
                                   step_callback done) {
  const auto chunk = [=, this](std::size_t position, std::size_t bytes,
                               const step_callback& ended) {
    take_range(to.context(), direction::from_host, bytes,
               [=, this](const step_outcome& outcome, std::shared_ptr<std::byte> range) {
                 if (!range) return ended(outcome);
                 from.view.pack(position, {range.get(), bytes});
                 upload(to, position, std::move(range), bytes, ended);
               });
  };
  run_in_chunks(from.view.size, longest_chunk(), chunk, std::move(done));
}

// One GPU need not reach another's memory.
void device_copier::copy_through_host(const located_buffer& to, const located_buffer& from,
                                      step_callback done) {
  located_buffer between;
  try {
    between = host_scratch(from.view.size);
  } catch (...) {
    return done(step_outcome::caught());
  }
  copy_to_host(between, from,
               [this, to, between, done = std::move(done)](const step_outcome& read) {
                 read.has_failed() ? done(read) : copy_from_host(to, between, done);
               });
}

void device_copier::read_now(writable_bytes to, const located_buffer& from) {
  if (!from.is_on_device()) return from.view.pack(0, to);
  located_buffer packed = from;
  if (!from.view.is_one_run()) {
    packed = scratch_.take(from.context(), to.size());
    from.context().copy(direction::within, packed.view, 0, from.view, 0, to.size());
  }
  from.context().copy_now(to.data(), packed.view.origin, to.size());
}

void device_copier::stop() {
  for (auto& [key, each] : pools_) each.stop();
}

}  // namespace parley::detail
