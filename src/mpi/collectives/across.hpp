#pragma once

#include "mpi/collectives/group_call.hpp"
#include "mpi/collectives/parts.hpp"
#include "mpi/collectives/reduction.hpp"
#include "mpi/collectives/transfer_list.hpp"

namespace parley::mpi {

/// The plan of a collective on an intercommunicator. Data goes straight from rank to rank. For a
/// reduction each side first reduces to its rank 0, which then sends the result.
class across {
 public:
  across(communicator& owner, collective_kind kind, int root);

  void broadcast(const buffer_parts& data);
  void gather(const buffer_parts& in, const buffer_parts& out);
  void scatter(const buffer_parts& in, const buffer_parts& out);
  void alltoall(const buffer_parts& in, const buffer_parts& out);
  void reduce(const reduction_arguments& given, MPI_Count count);
  void reduce_shares(const reduction_arguments& given, const share_list& shares);

  void run() { finish_all(start()); }
  std::vector<pending> start();
  MPI_Request persist(MPI_Comm comm);

 private:
  struct local_sum;

  /// All that a start needs.
  struct steps {
    void start(const group& all, const group& local, std::vector<pending>& open) const;

    collective_kind kind;
    std::vector<planned_transfer> transfers = {};
    std::optional<repeatable_call> reduction = {};
    std::shared_ptr<local_sum> sum = {};
  };

  [[nodiscard]] int remote(int rank) const;
  void add(planned_transfer::direction way, const region& data, int remote_rank);
  void reduce_locally(const reduction_arguments& given, MPI_Count count);

  const communicator& owner_;
  int root_;
  int label_;
  steps steps_;
};

}  // namespace parley::mpi
