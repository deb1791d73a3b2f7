! Through mpif.h, with the calls of MPI 1 that old programs still make.
program include_file
  implicit none
  include 'mpif.h'
  external keep_larger
  integer :: rank, ranks, code, op, key, copy, spaced, value, status(MPI_STATUS_SIZE)
  integer :: numbers(6), edge(3), pair(2)
  logical :: found

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, code)

  call MPI_Type_struct(2, [1, 1], [0, 8], [MPI_INTEGER, MPI_UB], spaced, code)
  call MPI_Type_commit(spaced, code)
  numbers = [1, 2, 3, 4, 5, 6] * (rank + 1)
  call MPI_Sendrecv(numbers, 3, spaced, 1 - rank, 4, edge, 3, MPI_INTEGER, MPI_ANY_SOURCE, &
                    MPI_ANY_TAG, MPI_COMM_WORLD, status, code)
  if (status(MPI_SOURCE) /= 1 - rank .or. status(MPI_TAG) /= 4) error stop 1
  if (any(edge /= [1, 3, 5] * (2 - rank))) error stop 2

  call MPI_Op_create(keep_larger, .true., op, code)
  pair = [rank, -rank]
  call MPI_Allreduce(MPI_IN_PLACE, pair, 2, MPI_INTEGER, op, MPI_COMM_WORLD, code)

  call MPI_Attr_get(MPI_COMM_WORLD, MPI_IO, value, found, code)
  if (.not. found .or. value /= MPI_ANY_SOURCE) error stop 3
  call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, code)
  call MPI_Attr_put(MPI_COMM_WORLD, key, -42, code)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, code)
  call MPI_Attr_get(copy, key, value, found, code)
  call MPI_Comm_free(copy, code)

  if (rank == 0) print '(4(i0, 1x), /, a)', ranks, pair, value, 'checked'
  call MPI_Finalize(code)
end program

subroutine keep_larger(incoming, own, count, datatype)
  implicit none
  include 'mpif.h'
  integer :: count, datatype, incoming(count), own(count)
  if (datatype /= MPI_INTEGER) error stop 4
  own = max(incoming, own)
end subroutine
