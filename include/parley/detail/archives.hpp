#pragma once

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/forward_list.hpp>
#include <cereal/types/list.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/unordered_set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "parley/detail/encoding.hpp"

// cereal's archives over `encoder` and `decoder`. Unlike its own, they take a trivially copyable
// type that has no `serialize`, wherever it is nested.
namespace parley::detail {

class output_archive;
class input_archive;

template <class T>
concept unknown_to_cereal =
    plain_value<T> && !std::is_base_of_v<cereal::traits::detail::BaseCastBase, T> &&
    !cereal::traits::is_output_serializable<T, output_archive>::value &&
    !cereal::traits::is_input_serializable<T, input_archive>::value;

class output_archive
    : public cereal::OutputArchive<output_archive, cereal::AllowEmptyClassElision> {
 public:
  explicit output_archive(encoder& destination) : OutputArchive(this), out(destination) {}

  template <class... Values>
  output_archive& operator()(Values&&... values) {
    (put(std::forward<Values>(values)), ...);
    return *this;
  }

  encoder& out;

 private:
  template <class Value>
  void put(Value&& value) {
    using type = std::remove_cvref_t<Value>;
    if constexpr (is_flat<type>) {
      out.write_counted(std::span<const typename type::value_type>(value));
    } else if constexpr (unknown_to_cereal<type>) {
      out.write(std::addressof(value), sizeof value);
    } else {
      OutputArchive::operator()(std::forward<Value>(value));
    }
  }
};

class input_archive : public cereal::InputArchive<input_archive, cereal::AllowEmptyClassElision> {
 public:
  explicit input_archive(decoder& source) : InputArchive(this), in(source) {}

  template <class... Values>
  input_archive& operator()(Values&&... values) {
    (get(std::forward<Values>(values)), ...);
    return *this;
  }

  decoder& in;

 private:
  template <class Value>
  void get(Value&& value) {
    using type = std::remove_cvref_t<Value>;
    if constexpr (is_flat<type>) {
      in.read_counted(value);
    } else if constexpr (unknown_to_cereal<type>) {
      in.read(std::addressof(value), sizeof value);
    } else {
      InputArchive::operator()(std::forward<Value>(value));
    }
  }
};

template <class Archive>
concept own_archive = std::same_as<Archive, output_archive> || std::same_as<Archive, input_archive>;

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(output_archive& archive,
                               const T& number) requires std::is_arithmetic_v<T> {
  archive.out.write(&number, sizeof number);
}

template <class T>
void CEREAL_LOAD_FUNCTION_NAME(input_archive& archive, T& number) requires std::is_arithmetic_v<T> {
  archive.in.read(&number, sizeof number);
}

template <class T>
void CEREAL_SAVE_FUNCTION_NAME(output_archive& archive, const cereal::BinaryData<T>& block) {
  archive.out.write(block.data, block.size);
}

template <class T>
void CEREAL_LOAD_FUNCTION_NAME(input_archive& archive, cereal::BinaryData<T>& block) {
  archive.in.read(block.data, block.size);
}

template <own_archive Archive, class T>
void CEREAL_SERIALIZE_FUNCTION_NAME(Archive& archive, cereal::NameValuePair<T>& named) {
  archive(named.value);
}

template <own_archive Archive, class T>
void CEREAL_SERIALIZE_FUNCTION_NAME(Archive& archive, cereal::SizeTag<T>& count) {
  archive(count.size);
}

}  // namespace parley::detail

CEREAL_REGISTER_ARCHIVE(parley::detail::output_archive)
CEREAL_REGISTER_ARCHIVE(parley::detail::input_archive)
CEREAL_SETUP_ARCHIVE_TRAITS(parley::detail::input_archive, parley::detail::output_archive)

namespace parley::detail {

template <class T>
void encode_value(encoder& out, const T& value) {
  if constexpr (plain_value<T>) {
    out.write(std::addressof(value), sizeof value);
  } else {
    output_archive archive(out);
    archive(value);
    archive.serializeDeferments();
  }
}

template <class T>
T decode_value(decoder& in) {
  if constexpr (plain_value<T>) {
    std::array<std::byte, sizeof(T)> bytes;
    in.read(bytes.data(), bytes.size());
    return load_plain<T>(bytes.data());
  } else {
    T value{};
    if constexpr (is_flat<T>) {
      in.read_counted(value);
    } else {
      input_archive archive(in);
      archive(value);
      archive.serializeDeferments();
    }
    return value;
  }
}

}  // namespace parley::detail
