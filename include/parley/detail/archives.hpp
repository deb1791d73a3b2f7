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

#include "parley/detail/aggregates.hpp"
#include "parley/detail/encoding.hpp"

// cereal's archives over `encoder` and `decoder`. Unlike its own, they take a trivially copyable
// type or an aggregate that has no `serialize`, wherever it is nested.
namespace parley::detail {

class output_archive;
class input_archive;

template <class T>
concept unknown_to_cereal =
    plain_value<T> && !std::is_base_of_v<cereal::traits::detail::BaseCastBase, T> &&
    !cereal::traits::is_output_serializable<T, output_archive>::value &&
    !cereal::traits::is_input_serializable<T, input_archive>::value;

/// Travels member by member. A `serialize` for other archives shows that this is not what is
/// wanted.
template <class T>
concept plain_aggregate =
    std::is_aggregate_v<T> && !std::is_array_v<T> && !std::is_trivially_copyable_v<T> &&
    !cereal::traits::is_output_serializable<T, output_archive>::value &&
    !cereal::traits::is_input_serializable<T, input_archive>::value && !requires {
  &T::serialize;
}
&&decomposable<T>;

template <class T, class Base>
constexpr bool covers_all_of(void (Base::* /*unused*/)(output_archive&)) {
  return sizeof(Base) == sizeof(T);
}

template <class T>
struct has_own_format
    : std::bool_constant<std::is_class_v<T> &&
                         cereal::traits::is_output_serializable<T, output_archive>::value &&
                         cereal::traits::is_input_serializable<T, input_archive>::value> {
  static_assert(
      !requires { requires !covers_all_of<T>(&T::template serialize<output_archive>); },
      "this type inherits a serialize that leaves out its own members; give it its own");
};

// cereal knows these whatever they hold.

template <class T>
requires std::is_scalar_v<T>
struct has_own_format<T> : std::false_type {
};

template <class T, std::size_t Size>
struct has_own_format<T[Size]> : has_own_format<T> {};  // NOLINT(modernize-avoid-c-arrays)

template <class T, std::size_t Size>
struct has_own_format<std::array<T, Size>> : has_own_format<T> {};

template <class T>
struct has_own_format<std::optional<T>> : has_own_format<T> {};

template <class... Types>
struct has_own_format<std::variant<Types...>> : std::disjunction<has_own_format<Types>...> {};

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
    } else if constexpr (plain_aggregate<type>) {
      visit_members(value, *this);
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
    } else if constexpr (plain_aggregate<type>) {
      visit_members(value, *this);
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
