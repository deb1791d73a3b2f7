#pragma once

#include "mpi/collectives/across.hpp"
#include "mpi/point_to_point/request.hpp"

// A collective is described once, to a *plan*. Each of its three forms then has the plan `run`,
// `start` or `persist`.
namespace parley::mpi {

struct blocking {
  void check() const {}
  [[gnu::always_inline]] void finish(auto& plan) const { plan.run(); }

  MPI_Comm comm;
};

struct non_blocking {
  void check() const { at(request, "request"); }
  [[gnu::always_inline]] void finish(auto& plan) const {
    *request = request_for(plan.start(), comm);
  }

  MPI_Comm comm;
  MPI_Request* request;
};

/// Ranks may start these in different orders, so a plan that persists duplicates its groups.
struct persistent {
  void check() const {
    at(request, "request");
    hints_in(info);
  }
  void finish(auto& plan) const { *request = plan.persist(comm); }

  MPI_Comm comm;
  MPI_Info info;
  MPI_Request* request;
};

template <class Form, class Describe>
[[gnu::noinline]] void collective_across(communicator& owner, Form form, collective_kind kind,
                                         int root, Describe describe) {
  across plan(owner, kind, root);
  describe(plan);
  form.finish(plan);
}

template <class Plan, class Form, class Describe>
[[gnu::always_inline]] inline int collective(const char* call, Form form, collective_kind kind,
                                             int root, Describe describe) noexcept {
  return guarded(call, form.comm, [&] {
    communicator& owner = communicator_of(form.comm);
    form.check();
    if constexpr (Plan::has_form_across) {
      if (owner.sides) [[unlikely]]
        return collective_across(owner, form, kind, root, describe);
    }
    Plan plan(owner, kind, root);
    describe(plan);
    form.finish(plan);
  });
}

}  // namespace parley::mpi

// Defines the three forms, in a file for `both_widths.inc`. The parameters before `comm` come last.
// NOLINTBEGIN(bugprone-macro-parentheses): `Plan` is a type, and `description` a call on it.
#define COLLECTIVE(Name, Iname, Plan, kind, root, description, ...)                             \
  int COUNTED(MPI_##Name)(__VA_ARGS__, MPI_Comm comm) {                                         \
    return collective<Plan>(__func__, blocking{comm}, collective_kind::kind, root,              \
                            [=](auto& plan) { plan.description; });                             \
  }                                                                                             \
  int COUNTED(MPI_##Iname)(__VA_ARGS__, MPI_Comm comm, MPI_Request * request) {                 \
    return collective<Plan>(__func__, non_blocking{comm, request}, collective_kind::kind, root, \
                            [=](auto& plan) { plan.description; });                             \
  }                                                                                             \
  int COUNTED(MPI_##Name##_init)(__VA_ARGS__, MPI_Comm comm, MPI_Info info,                     \
                                 MPI_Request * request) {                                       \
    return collective<Plan>(__func__, persistent{comm, info, request}, collective_kind::kind,   \
                            root, [=](auto& plan) { plan.description; });                       \
  }
// NOLINTEND(bugprone-macro-parentheses)
