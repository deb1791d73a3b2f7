#pragma once

#include "mpi/communicators/communicator.hpp"
#include "mpi/point_to_point/request.hpp"

namespace parley::mpi {

using experimental::collective_call;
using experimental::collective_kind;

/// A call that has been described and checked once, and can run many times, one after the other.
class repeatable_call {
 public:
  explicit repeatable_call(collective_call&& described)
      : described_(std::make_shared<collective_call>(std::move(described))) {}

  pending start(const group& members) const;

 private:
  std::shared_ptr<collective_call> described_;
};

/// The plans that are one collective of the communicator's group.
class group_call {
 public:
  static constexpr bool has_form_across = true;

  [[gnu::always_inline]] group_call(const communicator& owner, collective_kind kind, int root)
      : members_(owner.members) {
    call_.kind = kind;
    call_.root = checked_rank(root, members_, "root", MPI_ERR_ROOT);
  }

  void run() { experimental::run(members_, std::move(call_)); }
  pending start() { return experimental::start(members_, std::move(call_)); }
  MPI_Request persist(MPI_Comm comm);

 protected:
  const group& members_;
  collective_call call_;
};

}  // namespace parley::mpi
