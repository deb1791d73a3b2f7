! Through `use mpi_f08`: sections of arrays, a graph and a window.
program with_f08
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: rank, count, index, neighbours(1)
  integer(MPI_ADDRESS_KIND) :: flavour
  integer, pointer :: counter
  logical :: found
  integer :: grid(4, 3), sums(4, 3), row(3)
  type(c_ptr) :: address
  type(MPI_Comm) :: graph
  type(MPI_Status) :: status
  type(MPI_Win) :: window

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  grid = reshape([(index + 100 * rank, index = 1, 12)], [4, 3])
  call MPI_Sendrecv(grid(2, :), 3, MPI_INTEGER, 1 - rank, 0, row, 3, MPI_INTEGER, MPI_ANY_SOURCE, 0, &
                    MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, count)
  if (status%MPI_SOURCE /= 1 - rank .or. count /= 3) error stop 1
  call MPI_Allreduce(grid, sums, 12, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)

  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [1 - rank], MPI_UNWEIGHTED, 1, [1 - rank], &
                                      MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph)
  call MPI_Neighbor_allgather(rank, 1, MPI_INTEGER, neighbours, 1, MPI_INTEGER, graph)
  call MPI_Comm_free(graph)
  if (graph /= MPI_COMM_NULL) error stop 2

  call MPI_Win_allocate(4_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, address, window)
  call MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, flavour, found)
  if (.not. found .or. flavour /= MPI_WIN_FLAVOR_ALLOCATE) error stop 3
  call c_f_pointer(address, counter)
  counter = 0
  call MPI_Win_fence(MPI_MODE_NOPRECEDE, window)
  call MPI_Accumulate(count, 1, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, window)
  call MPI_Win_fence(MPI_MODE_NOSUCCEED + MPI_MODE_NOSTORE, window)

  if (rank == 0) print '(6(1x, i0), /, a)', row, sum(sums), neighbours, counter, 'checked'
  call MPI_Win_free(window)
  call MPI_Finalize()
end program
