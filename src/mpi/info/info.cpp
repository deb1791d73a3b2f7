#include "mpi/info/info.hpp"

#include <algorithm>
#include <bit>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"

namespace parley::mpi {
namespace {

handle_table<MPI_Info, handle_kind::info, hint_list> infos;
std::mutex info_mutex;  // guards the contents of all

hint_list& changeable(MPI_Info info) {
  hint_list* const found = infos.find(info);
  if (found == nullptr)
    refuse_handle(MPI_ERR_INFO, info, "info", "info object that can be changed");
  return *found;
}

// It must not change as MPI starts, and before that only this is known.
hint_list environment_hints() { return {{"command", program_invocation_name}}; }

hint_list contents_of(MPI_Info info) {
  if (info == MPI_INFO_ENV) return environment_hints();
  if (infos.find(info) == nullptr) refuse_handle(MPI_ERR_INFO, info, "info", "info object");
  const thread_lock held(info_mutex);
  return *infos.find(info);
}

hint_list::iterator entry_for(hint_list& hints, const char* key) {
  const std::string_view wanted = key != nullptr ? key : "";
  if (wanted.empty() || wanted.size() >= MPI_MAX_INFO_KEY) {
    refuse(MPI_ERR_INFO_KEY, "key must have 1 to {} characters", MPI_MAX_INFO_KEY - 1);
  }
  return std::ranges::find(hints, wanted, &hint_list::value_type::first);
}

/// Sets `flag`, and calls `use` with the value if there is one.
template <class Use>
void look_up(MPI_Info info, const char* key, int* flag, Use use) {
  hint_list hints = contents_of(info);
  const auto found = entry_for(hints, key);
  at(flag, "flag") = found != hints.end();
  if (found != hints.end()) use(found->second);
}

}  // namespace

hint_list hints_in(MPI_Info info) {
  return info == MPI_INFO_NULL ? hint_list{} : contents_of(info);
}

MPI_Info make_info(hint_list hints) { return infos.add(std::move(hints)); }

std::string exact_hint(MPI_Info info, std::string_view key) {
  const hint_list all = hints_in(info);
  const auto found = std::ranges::find(all, key, &hint_list::value_type::first);
  return found != all.end() ? found->second : "";
}

std::string plain_word(std::string_view text) {
  std::string plain;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) plain += static_cast<char>(std::tolower(letter));
  }
  return plain;
}

std::string hint(MPI_Info info, std::string_view key) { return plain_word(exact_hint(info, key)); }

std::size_t alignment_asked_by(MPI_Info info) {
  const std::string text = hint(info, "mpi_minimum_memory_alignment");
  const std::size_t asked = text.empty() ? 1 : std::strtoull(text.c_str(), nullptr, 10);
  if (!std::has_single_bit(asked)) {
    refuse(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment ({}) is no power of two", text);
  }
  return std::max<std::size_t>(asked, 64);
}

extern "C" {

int MPI_Info_create(MPI_Info* info) {
  return guarded(__func__, [&] { at(info, "info") = make_info({}); });
}

int MPI_Info_create_env(int /*argc*/, char** /*argv*/, MPI_Info* info) {
  return guarded(__func__, [&] { at(info, "info") = make_info(environment_hints()); });
}

int MPI_Info_dup(MPI_Info info, MPI_Info* newinfo) {
  return guarded(__func__, [&] { at(newinfo, "newinfo") = make_info(contents_of(info)); });
}

int MPI_Info_free(MPI_Info* info) {
  return guarded(__func__, [&] {
    changeable(at(info, "info"));
    infos.remove(std::exchange(*info, MPI_INFO_NULL));
  });
}

int MPI_Info_set(MPI_Info info, const char* key, const char* value) {
  return guarded(__func__, [&] {
    const thread_lock held(info_mutex);
    hint_list& hints = changeable(info);
    const auto found = entry_for(hints, key);
    if (value == nullptr || std::string_view(value).size() > MPI_MAX_INFO_VAL) {
      refuse(MPI_ERR_INFO_VALUE, "value must be a string of at most {} characters",
             MPI_MAX_INFO_VAL);
    }
    (found != hints.end() ? *found : hints.emplace_back(key, "")).second = value;
  });
}

int MPI_Info_delete(MPI_Info info, const char* key) {
  return guarded(__func__, [&] {
    const thread_lock held(info_mutex);
    hint_list& hints = changeable(info);
    const auto found = entry_for(hints, key);
    if (found == hints.end()) refuse(MPI_ERR_INFO_NOKEY, "info has no key '{}'", key);
    hints.erase(found);
  });
}

int MPI_Info_get(MPI_Info info, const char* key, int valuelen, char* value, int* flag) {
  return guarded(__func__, [&] {
    const auto room = static_cast<std::size_t>(not_negative(valuelen, "valuelen", MPI_ERR_ARG));
    look_up(info, key, flag, [&](const std::string& text) { write_text(text, value, room + 1); });
  });
}

int MPI_Info_get_string(MPI_Info info, const char* key, int* buflen, char* value, int* flag) {
  return guarded(__func__, [&] {
    const int room = not_negative(at(buflen, "buflen"), "buflen", MPI_ERR_ARG);
    look_up(info, key, flag, [&](const std::string& text) {
      if (room > 0) write_text(text, value, static_cast<std::size_t>(room));
      *buflen = static_cast<int>(text.size()) + 1;
    });
  });
}

int MPI_Info_get_valuelen(MPI_Info info, const char* key, int* valuelen, int* flag) {
  return guarded(__func__, [&] {
    look_up(info, key, flag, [&](const std::string& text) {
      at(valuelen, "valuelen") = static_cast<int>(text.size());
    });
  });
}

int MPI_Info_get_nkeys(MPI_Info info, int* nkeys) {
  return guarded(__func__,
                 [&] { at(nkeys, "nkeys") = static_cast<int>(contents_of(info).size()); });
}

int MPI_Info_get_nthkey(MPI_Info info, int n, char* key) {
  return guarded(__func__, [&] {
    const hint_list hints = contents_of(info);
    if (n < 0 || n >= std::ssize(hints))
      refuse(MPI_ERR_ARG, "n is {}, and info has {} keys", n, hints.size());
    write_text(hints[static_cast<std::size_t>(n)].first, key, MPI_MAX_INFO_KEY);
  });
}

}  // extern "C"
}  // namespace parley::mpi
