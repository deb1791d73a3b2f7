#pragma once

#include <algorithm>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/config.hpp>
#include <caf/logger.hpp>
#include <caf/typed_actor.hpp>
#include <string_view>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
#endif

// All that the control plane needs to know of the difference between CAF 0.17 and 1.x.
namespace parley::detail {

template <std::size_t Size>
struct atom_name {
  constexpr atom_name(const char (&text)[Size]) {
    std::copy_n(text, Size, letters);
  }                    // NOLINT(modernize-avoid-c-arrays)
  char letters[Size];  // NOLINT(modernize-avoid-c-arrays)
};

/// A message's first element, which says what it is.
template <atom_name Name>
struct atom {
  static constexpr std::string_view name = Name.letters;
  static const atom value;
};

template <atom_name Name>
inline const atom<Name> atom<Name>::value{};

/// The types that messages may hold. CAF has to know them all, but need not serialise any.
template <class... Types>
struct message_types {
  template <class T>
  static constexpr bool has = (std::is_same_v<T, Types> || ...);

  template <class T>
  static constexpr int place_of() {
    int place = 0;
    static_cast<void>(((std::is_same_v<T, Types> || (++place, false)) || ...));
    return place;
  }
};

#if CAF_MAJOR_VERSION >= 1

template <class Reply, class... Message>
using answers = caf::result<Reply>(Message...);
template <class... Message>
using takes = caf::result<void>(Message...);

using caf_worker = caf::scheduler;
using enqueue_result = bool;

/// CAF has one table for the whole process, in which programs number their types from 200 on.
inline constexpr caf::type_id_t first_type_id = 8000;

template <class... Types>
void register_types(message_types<Types...> /*unused*/) {
  caf::core::init_global_meta_objects();
  const std::array all{caf::detail::make_meta_object<Types>(caf::type_name_v<Types>)...};
  caf::detail::set_global_meta_objects(first_type_id, all);
}

inline void set_scheduler(caf::actor_system_config& config, const char* policy) {
  config.set("caf.scheduler.policy", policy);
  config.set("caf.scheduler.max-threads", 1);
}

inline void forget_logger() { caf::logger::current_logger(nullptr); }

#else

template <class Reply, class... Message>
using answers = typename caf::replies_to<Message...>::template with<Reply>;
template <class... Message>
using takes = caf::reacts_to<Message...>;

using caf_worker = caf::execution_unit;
using enqueue_result = void;

template <class List>
void register_types(List /*unused*/) {}

inline void set_scheduler(caf::actor_system_config& config, const char* policy) {
  config.set("scheduler.policy", caf::atom_from_string(std::string(policy)));
  config.set("scheduler.max-threads", 1);
}

inline void forget_logger() { caf::logger::set_current_actor_system(nullptr); }

#endif

}  // namespace parley::detail

// Outside any namespace, for one `message_types`.

#if CAF_MAJOR_VERSION >= 1
#define PARLEY_NUMBER_MESSAGE_TYPES(List)                                                        \
  template <class T>                                                                             \
  requires List::has<T>                                                                          \
  struct caf::type_id<T> {                                                                       \
    static constexpr caf::type_id_t value = parley::detail::first_type_id + List::place_of<T>(); \
  };                                                                                             \
  template <class T>                                                                             \
  requires List::has<T>                                                                          \
  struct caf::type_name<T> {                                                                     \
    static constexpr std::string_view value = "a message of Parley's";                           \
  };
#else
#define PARLEY_NUMBER_MESSAGE_TYPES(List)
#endif

#define PARLEY_DECLARE_MESSAGE_TYPES(List) \
  PARLEY_NUMBER_MESSAGE_TYPES(List)        \
  template <class T>                       \
  requires List::has<T>                    \
  struct caf::allowed_unsafe_message_type<T> : std::true_type {}
