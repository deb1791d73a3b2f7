#pragma once

#include <string>
#include <vector>

#include "parley/detail/typed_function.hpp"
#include "parley/group.hpp"

// What `group` needs for messages and collectives of values that are encoded.
namespace parley::detail {

/// The bytes of one collective, whose sizes it finds out.
struct parcels {
  std::vector<std::string> outgoing;  ///< One, or for an alltoall one for each rank.
  std::vector<std::string> incoming = {};
  std::string* target = nullptr;  ///< Of a broadcast, in place of both.
};

/// `kind` is a broadcast, gather, allgather or alltoall. `keeper` owns `moved`.
operation* start_moving(const group& members, collective_kind kind, int root, parcels& moved,
                        std::unique_ptr<attachment> keeper);

/// Gives what `finish` makes of the parcels, when the future is consumed.
template <class Result, class Finish>
future<Result> move_parcels(const group& members, collective_kind kind, int root, parcels given,
                            Finish finish, hold manner = hold::owning) {
  struct keeper final : result<Result> {
    keeper(parcels&& bytes, Finish&& last) : moved(std::move(bytes)), finishing(std::move(last)) {}
    Result take(const envelope& /*received*/) override { return finishing(moved); }
    void conclude() override {
      if constexpr (std::is_void_v<Result>) finishing(moved);
    }

    parcels moved;
    Finish finishing;
  };
  auto kept = std::make_unique<keeper>(std::move(given), std::move(finish));
  parcels& moved = kept->moved;
  return {start_moving(members, kind, root, moved, std::move(kept)), manner};
}

template <class T>
struct value_transfers {
  static std::string encode(const T& value, int readers) {
    encoder out;
    out.readers = readers;
    if constexpr (all_sendable<T>) encode_value(out, value);
    return std::string(as_text(out.result().bytes));
  }

  static T decode(const std::string& bytes) try {
    decoder in(bytes_of(bytes));
    T value = decode_value<T>(in);
    in.require_end();
    return value;
  } catch (const decoding_failure& failed) {
    throw error(errc::size_mismatch, std::string("the value that has arrived is ") + failed.what());
  }

  static std::unique_ptr<attachment> storage() {
    struct decoding final : result<message<T>> {
      std::span<std::byte> make_room(std::size_t size) override {
        bytes.resize(size);
        return bytes_of(bytes);
      }
      message<T> take(const envelope& received) override { return {received, decode(bytes)}; }

      std::string bytes;
    };
    return std::make_unique<decoding>();
  }

  static future<void> broadcast_into(const group& members, int root, T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      return move_parcels<void>(
          members, collective_kind::broadcast, root, {.target = &value}, [](parcels& /*moved*/) {},
          hold::borrowing);
    } else {
      const bool is_root = members.rank() == root;
      return move_parcels<void>(
          members, collective_kind::broadcast, root,
          {{is_root ? encode(value, members.size() - 1) : ""}},
          [&value, is_root](parcels& moved) {
            if (!is_root) value = decode(moved.outgoing.front());
          },
          hold::borrowing);
    }
  }

  static future<T> broadcast(const group& members, int root, T value) {
    const bool is_root = members.rank() == root;
    parcels given{{is_root ? encode(value, members.size() - 1) : ""}};
    return move_parcels<T>(members, collective_kind::broadcast, root, std::move(given),
                           [own = std::move(value), is_root](parcels& moved) mutable {
                             return is_root ? std::move(own) : decode(moved.outgoing.front());
                           });
  }

  static future<std::vector<T>> gather(const group& members, collective_kind kind, int root,
                                       const T& value) {
    return move_parcels<std::vector<T>>(members, kind, root, own_parcel(members, kind, value),
                                        [](parcels& moved) {
                                          std::vector<T> all;
                                          all.reserve(moved.incoming.size());
                                          for (const std::string& each : moved.incoming)
                                            all.push_back(decode(each));
                                          return all;
                                        });
  }

  template <class Operation>
  static future<T> reduce(const group& members, collective_kind kind, int root, const T& value,
                          Operation operation) {
    return move_parcels<T>(members, kind, root, own_parcel(members, kind, value),
                           [combine = std::move(operation)](parcels& moved) mutable {
                             if (moved.incoming.empty()) return blank<T>();
                             T total = decode(moved.incoming.front());
                             for (const std::string& each : std::span(moved.incoming).subspan(1))
                               fold_into(total, decode(each), combine);
                             return total;
                           });
  }

 private:
  static parcels own_parcel(const group& members, collective_kind kind, const T& value) {
    parcels own;
    own.outgoing.push_back(encode(value, kind == collective_kind::gather ? 1 : members.size()));
    return own;
  }
};

}  // namespace parley::detail
