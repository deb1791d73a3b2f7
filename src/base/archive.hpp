#pragma once

#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <string>
#include <string_view>
#include <tuple>

#include "parley/component/bytes.hpp"
#include "parley/component/finding.hpp"
#include "parley/detail/codec.hpp"

// The records that ranks exchange outside the data path are encoded as the arguments of a remote
// function are. A record takes part by specialising `fields_of` as a tuple of its members'
// pointers.
namespace parley::detail {

template <class Record>
inline constexpr std::nullptr_t fields_of = nullptr;

template <>
inline constexpr auto fields_of<finding> =
    std::tuple{&finding::code, &finding::reason, &finding::remedy};

template <own_archive Archive, class Record>
requires(!std::is_null_pointer_v<decltype(fields_of<Record>)>) void serialize(Archive& archive,
                                                                              Record& record) {
  std::apply([&](auto... field) { archive(record.*field...); }, fields_of<Record>);
}

template <class Record>
std::string pack(const Record& record) {
  encoder out;
  encode_value(out, record);
  return std::string{as_text(out.result().bytes)};
}

/// Throws `failure` if the bytes are no such record.
template <class Record>
Record unpack(std::string_view bytes) try {
  decoder in(std::as_bytes(std::span{bytes}));
  return decode_value<Record>(in);
} catch (const std::exception&) {
  throw failure({.code = "job.garbled",
                 .reason = "a rank sent a record that this one cannot read",
                 .remedy = "run the same build of Parley on all ranks"});
}

}  // namespace parley::detail
