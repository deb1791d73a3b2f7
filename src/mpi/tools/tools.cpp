// Starting and ending the tools interface, and its categories.
#include "mpi/tools/tools.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

/// The parameters whose names begin with one word. That of the counters also has those.
struct category {
  [[nodiscard]] int performance_variables() const {
    return name == "counters" ? count_performance_variables() : 0;
  }

  std::string name;
  std::vector<int> parameters = {};
};

std::recursive_mutex tools_mutex;  // guards all of the interface
int initialisations = 0;
bool were_listed_early = false;
std::vector<experimental::parameter_facts> known_parameters;
std::vector<category> categories;

void list_parameters() try {
  were_listed_early = experimental::current_runtime() == nullptr;
  known_parameters = experimental::parameters(start_options());
  for (int index = 0; index < std::ssize(known_parameters); ++index) {
    const std::string& name = entry_at(known_parameters, index).name;
    const std::string word = name.substr(0, name.find('.'));
    const auto found = std::ranges::find(categories, word, &category::name);
    (found != categories.end() ? *found : categories.emplace_back(category{word}))
        .parameters.push_back(index);
  }
} catch (const error&) {
  throw fault(MPI_T_ERR_CANNOT_INIT, {});
}

int locked_call(const std::function<void()>& body) noexcept try {
  const std::scoped_lock held(tools_mutex);
  body();
  return MPI_SUCCESS;
} catch (...) {
  const int code = current_fault().code;
  if (code == MPI_ERR_NO_MEM) return MPI_T_ERR_MEMORY;
  return code >= MPI_T_ERR_CANNOT_INIT ? code : MPI_T_ERR_INVALID;
}

int give_indices(int cat_index, int len, int* indices, std::vector<int> (*list)(const category&)) {
  return tool_call([&] {
    std::vector<int> all = list(entry_at(categories, cat_index));
    all.resize(std::min(all.size(), array_at(indices, len, "indices").size()));
    std::ranges::copy(all, indices);
  });
}

std::vector<int> none_in(const category& /*unused*/) { return {}; }

}  // namespace

bool may_write_controls() { return were_listed_early; }

int tool_call(const std::function<void()>& body) noexcept {
  return locked_call([&] {
    if (initialisations == 0) throw fault(MPI_T_ERR_NOT_INITIALIZED, {});
    body();
  });
}

const std::vector<experimental::parameter_facts>& control_variables() { return known_parameters; }

extern "C" {

int MPI_T_init_thread(int required, int* provided) {
  return locked_call([&] {
    at(provided, "provided") = required;
    if (known_parameters.empty()) list_parameters();
    ++initialisations;
  });
}

int MPI_T_finalize() {
  return tool_call([] {
    if (--initialisations > 0) return;
    free_control_handles();
    free_performance_sessions();
  });
}

int MPI_T_category_get_num(int* num_cat) {
  return tool_call([&] { at(num_cat, "num_cat") = static_cast<int>(categories.size()); });
}

int MPI_T_category_get_info(int cat_index, char* name, int* name_len, char* desc, int* desc_len,
                            int* num_cvars, int* num_pvars, int* num_categories) {
  return tool_call([&] {
    const category& found = entry_at(categories, cat_index);
    give_if_wanted(name, name_len, found.name);
    give_if_wanted(desc, desc_len, "The variables whose names begin with '" + found.name + "'.");
    give_if_wanted(num_cvars, static_cast<int>(found.parameters.size()));
    give_if_wanted(num_pvars, found.performance_variables());
    give_if_wanted(num_categories, 0);
  });
}

int MPI_T_category_get_index(const char* name, int* cat_index) {
  return tool_call([&] {
    at(cat_index, "cat_index") = index_where(
        categories, [&](const category& each) { return each.name == &at(name, "name"); });
  });
}

int MPI_T_category_get_cvars(int cat_index, int len, int* indices) {
  return give_indices(cat_index, len, indices, [](const category& one) { return one.parameters; });
}

int MPI_T_category_get_pvars(int cat_index, int len, int* indices) {
  return give_indices(cat_index, len, indices, [](const category& one) {
    std::vector<int> all(static_cast<std::size_t>(one.performance_variables()));
    std::iota(all.begin(), all.end(), 0);
    return all;
  });
}

int MPI_T_category_get_categories(int cat_index, int len, int* indices) {
  return give_indices(cat_index, len, indices, none_in);
}

int MPI_T_category_get_events(int cat_index, int len, int* indices) {
  return give_indices(cat_index, len, indices, none_in);
}

int MPI_T_category_get_num_events(int cat_index, int* num_events) {
  return tool_call([&] {
    entry_at(categories, cat_index);
    at(num_events, "num_events") = 0;
  });
}

int MPI_T_category_changed(int* update_number) {
  return tool_call([&] { at(update_number, "update_number") = 0; });
}

}  // extern "C"
}  // namespace parley::mpi
