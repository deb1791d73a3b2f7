// Cartesian topologies. Ranks are never reordered.
#include <algorithm>
#include <climits>
#include <cmath>
#include <set>

#include "mpi/datatypes/layout.hpp"
#include "mpi/topologies/topology.hpp"

namespace parley::mpi {
namespace {

std::vector<int> coordinates_of(const topology& grid, int rank) {
  std::vector<int> place(grid.dimensions.size());
  for (std::size_t axis = place.size(); axis-- > 0; rank /= grid.dimensions[axis]) {
    place[axis] = rank % grid.dimensions[axis];
  }
  return place;
}

/// `MPI_PROC_NULL` beyond an edge.
int rank_at(const topology& grid, const std::vector<int>& place) {
  int rank = 0;
  for (std::size_t axis = 0; axis < place.size(); ++axis) {
    const int length = grid.dimensions[axis];
    if (grid.periods[axis] == 0 && (place[axis] < 0 || place[axis] >= length)) return MPI_PROC_NULL;
    rank = rank * length + (place[axis] % length + length) % length;
  }
  return rank;
}

int shifted(const topology& grid, int rank, std::size_t axis, int distance) {
  std::vector<int> place = coordinates_of(grid, rank);
  place[axis] += distance;
  return rank_at(grid, place);
}

/// This rank's place in a grid of those dimensions, or `MPI_UNDEFINED`.
int place_in_grid(const group& members, std::span<const int> dimensions) {
  MPI_Count places = 1;
  for (const int length : dimensions) {
    if (length <= 0) refuse(MPI_ERR_DIMS, "dims has the length {}", length);
    places = product_of(places, length);
  }
  if (places > members.size())
    refuse(MPI_ERR_ARG, "dims make {} places, and comm has {} ranks", places, members.size());
  return members.rank() < places ? members.rank() : MPI_UNDEFINED;
}

MPI_Comm with_grid(MPI_Comm made, topology grid) {
  for (std::size_t axis = 0; made != MPI_COMM_NULL && axis < grid.dimensions.size(); ++axis) {
    for (const int distance : {-1, 1})
      grid.sources.push_back(shifted(grid, communicator_of(made).members.rank(), axis, distance));
  }
  grid.destinations = grid.sources;
  return with_topology(made, std::move(grid));
}

/// Finds the falling `factors` of a number whose first and last are closest. Of several, it takes
/// those whose smallest are largest.
class balancer {
 public:
  balancer(int number, std::size_t count) : trial_(count, 1) {
    for (int low = 1; low <= number / low; ++low) {
      if (number % low == 0) divisors_.insert({low, number / low});
    }
    divisors_.erase(1);
    search(0, number);
  }

  std::vector<int> factors;

 private:
  [[nodiscard]] int best_spread() const {
    return factors.empty() ? INT_MAX : factors.front() - factors.back();
  }

  [[nodiscard]] bool beats_best() const {
    const int spread = trial_.front() - trial_.back();
    return spread != best_spread() ? spread < best_spread()
                                   : std::lexicographical_compare(factors.rbegin(), factors.rend(),
                                                                  trial_.rbegin(), trial_.rend());
  }

  void search(std::size_t place, int rest) {
    if (rest == 1 && beats_best()) factors = trial_;
    if (rest == 1 || place == trial_.size()) return;
    const int last_at_most =
        static_cast<int>(std::pow(rest, 1 / static_cast<double>(trial_.size() - place)) + 0.001);
    for (const int each : divisors_) {
      if (each > rest || (place > 0 && each > trial_[place - 1])) break;
      trial_[place] = each;
      if (rest % each == 0 && each >= last_at_most &&
          trial_.front() - last_at_most <= best_spread())
        search(place + 1, rest / each);
    }
    trial_[place] = 1;
  }

  std::set<int> divisors_;
  std::vector<int> trial_;
};

}  // namespace

extern "C" {

int MPI_Dims_create(int nnodes, int ndims, int* dims) {
  return guarded(__func__, [&] {
    const auto all = array_at(dims, not_negative(ndims, "ndims", MPI_ERR_DIMS), "dims");
    if (nnodes <= 0) refuse(MPI_ERR_ARG, "nnodes is {}", nnodes);
    int rest = nnodes;
    for (const int given : all) {
      if (not_negative(given, "one of dims", MPI_ERR_DIMS) != 0)
        rest = rest % given == 0 ? rest / given : 0;
    }
    const auto open = static_cast<std::size_t>(std::ranges::count(all, 0));
    if (rest == 0 || (open == 0 && rest != 1))
      refuse(MPI_ERR_DIMS, "the given dims cannot make {} nodes", nnodes);
    if (open == 0) return;
    for (const int factor : balancer(rest, open).factors) *std::ranges::find(all, 0) = factor;
  });
}

int MPI_Cart_create(MPI_Comm comm_old, int ndims, const int* dims, const int* periods,
                    int /*reorder*/, MPI_Comm* comm_cart) {
  return guarded(__func__, comm_old, [&] {
    at(comm_cart, "comm_cart") = MPI_COMM_NULL;
    const communicator& parent = intracommunicator_of(comm_old);
    const auto lengths = array_at(dims, not_negative(ndims, "ndims", MPI_ERR_DIMS), "dims");
    topology grid{.kind = MPI_CART, .dimensions = {lengths.begin(), lengths.end()}};
    for (const int wraps : array_at(periods, ndims, "periods")) grid.periods.push_back(wraps != 0);
    const int colour = std::min(place_in_grid(parent.members, lengths), 0);
    *comm_cart = with_grid(split(parent, colour, 0), std::move(grid));
  });
}

int MPI_Cart_sub(MPI_Comm comm, const int* remain_dims, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const topology& whole = topology_of(comm, MPI_CART);
    std::vector<int> corner = coordinates_of(whole, communicator_of(comm).members.rank());
    const auto remains = array_at(remain_dims, static_cast<int>(corner.size()), "remain_dims");
    topology part{.kind = MPI_CART};
    for (std::size_t axis = 0; axis < corner.size(); ++axis) {
      if (remains[axis] == 0) continue;
      part.dimensions.push_back(whole.dimensions[axis]);
      part.periods.push_back(whole.periods[axis]);
      corner[axis] = 0;
    }
    at(newcomm, "newcomm") =
        with_grid(split(communicator_of(comm), rank_at(whole, corner), 0), std::move(part));
  });
}

int MPI_Cart_map(MPI_Comm comm, int ndims, const int* dims, const int* /*periods*/, int* newrank) {
  return guarded(__func__, comm, [&] {
    at(newrank, "newrank") =
        place_in_grid(communicator_of(comm).members,
                      array_at(dims, not_negative(ndims, "ndims", MPI_ERR_DIMS), "dims"));
  });
}

int MPI_Cartdim_get(MPI_Comm comm, int* ndims) {
  return guarded(__func__, comm, [&] {
    at(ndims, "ndims") = static_cast<int>(topology_of(comm, MPI_CART).dimensions.size());
  });
}

int MPI_Cart_get(MPI_Comm comm, int maxdims, int* dims, int* periods, int* coords) {
  return guarded(__func__, comm, [&] {
    const topology& grid = topology_of(comm, MPI_CART);
    give_list(grid.dimensions, dims, maxdims, "dims");
    give_list(grid.periods, periods, maxdims, "periods");
    give_list(coordinates_of(grid, communicator_of(comm).members.rank()), coords, maxdims,
              "coords");
  });
}

int MPI_Cart_rank(MPI_Comm comm, const int* coords, int* rank) {
  return guarded(__func__, comm, [&] {
    const topology& grid = topology_of(comm, MPI_CART);
    const auto place = array_at(coords, static_cast<int>(grid.dimensions.size()), "coords");
    at(rank, "rank") = rank_at(grid, {place.begin(), place.end()});
    if (*rank == MPI_PROC_NULL)
      refuse(MPI_ERR_ARG, "coords lie beyond an edge that is not periodic");
  });
}

int MPI_Cart_coords(MPI_Comm comm, int rank, int maxdims, int* coords) {
  return guarded(__func__, comm, [&] {
    const topology& grid = topology_of(comm, MPI_CART);
    give_list(coordinates_of(grid, checked_rank(rank, communicator_of(comm).members, "rank")),
              coords, maxdims, "coords");
  });
}

int MPI_Cart_shift(MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest) {
  return guarded(__func__, comm, [&] {
    const topology& grid = topology_of(comm, MPI_CART);
    const auto axis = static_cast<std::size_t>(direction);
    if (axis >= grid.dimensions.size())
      refuse(MPI_ERR_DIMS, "direction is {}, and the grid has {} dimensions", direction,
             grid.dimensions.size());
    const int rank = communicator_of(comm).members.rank();
    at(rank_source, "rank_source") = shifted(grid, rank, axis, -disp);
    at(rank_dest, "rank_dest") = shifted(grid, rank, axis, disp);
  });
}

}  // extern "C"
}  // namespace parley::mpi
