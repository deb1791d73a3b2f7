#include "group/translation.hpp"
#include "parley/binding.hpp"

namespace parley::experimental {
namespace {

detail::traffic traffic_of(side_channel way) noexcept {
  return way == side_channel::offers ? detail::traffic::offers : detail::traffic::parts;
}

template <class Room>
pending receive_on_host(const group& members, side_channel way, int source, Room room, tag label) {
  detail::group_state& state = detail::group_state::of(members);
  return pending(state.start_if_open([&]() -> operation* {
    detail::receive_operation* const posted = state.engine->matching().receive(
        state.key_from(source, traffic_of(way), label.value), std::move(room));
    if (!state.is_world()) detail::translate_source(state, *posted, detail::on_match::consumes);
    return posted;
  }));
}

}  // namespace

pending send(const group& members, side_channel way, int destination, const const_buffer_view& data,
             tag label, std::unique_ptr<attachment> keeper) {
  detail::group_state& state = detail::group_state::of(members);
  return pending(state.start_if_open([&] {
    const detail::match_key to = state.key_to(destination, traffic_of(way), label.value);
    operation* const started = data.is_on_device() ? state.engine->devices().send(to, data, false)
                                                   : state.engine->send(to, data);
    if (started == nullptr || started->home != nullptr) ++state.sent;  // unless it was refused
    if (started != nullptr && keeper) started->attached = std::move(keeper);
    return started;
  }));
}

pending receive(const group& members, side_channel way, int source, const buffer_view& buffer,
                tag label) {
  if (!buffer.is_on_device()) return receive_on_host(members, way, source, buffer, label);
  detail::group_state& state = detail::group_state::of(members);
  return pending(state.start_if_open([&] {
    const detail::match_key from = state.key_from(source, traffic_of(way), label.value);
    return state.engine->devices().receive(from, buffer, [&](auto& unposted) {
      if (!state.is_world())
        detail::translate_source_later(state, unposted, detail::on_match::consumes);
    });
  }));
}

pending receive(const group& members, side_channel way, int source,
                std::unique_ptr<attachment> storage, tag label) {
  return receive_on_host(members, way, source, std::move(storage), label);
}

}  // namespace parley::experimental
