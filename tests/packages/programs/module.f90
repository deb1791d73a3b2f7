! Through `use mpi`: requests, a file, an error handler and a request of the program's own.
module callbacks
  use mpi
  implicit none
  integer :: last_class = MPI_SUCCESS
contains
  subroutine note_error(comm, code)
    integer :: comm, code, own
    if (comm /= MPI_COMM_WORLD) error stop 1
    call MPI_Error_class(code, last_class, own)
  end subroutine

  subroutine describe(state, status, code)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), code
    status(MPI_SOURCE) = MPI_UNDEFINED
    status(MPI_TAG) = int(state)
    call MPI_Status_set_elements(status, MPI_REAL, 3, code)
    call MPI_Status_set_cancelled(status, .false., code)
  end subroutine

  subroutine release(state, code)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: code
    state = -state
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, is_complete, code)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: is_complete
    integer :: code
    code = merge(MPI_SUCCESS, int(state), is_complete)
  end subroutine
end module

program with_module
  use callbacks
  implicit none
  integer :: rank, code, handler, file, count, requests(2), status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND), volatile :: state = 9
  double precision, asynchronous :: mine(1000), theirs(1000)

  call MPI_Init(code)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, code)
  mine = rank + 0.5d0
  call MPI_Irecv(theirs, 1000, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(1), code)
  call MPI_Isend(mine, 1000, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, requests(2), code)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, code)
  if (any(requests /= MPI_REQUEST_NULL) .or. any(theirs /= 1.5d0 - rank)) error stop 2

  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, code)
  call MPI_File_write_ordered(file, mine, 2, MPI_DOUBLE_PRECISION, MPI_STATUS_IGNORE, code)
  call MPI_File_close(file, code)
  call MPI_File_open(MPI_COMM_WORLD, 'data', MPI_MODE_RDONLY + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file, code)
  call MPI_File_read_all(file, theirs, 4, MPI_DOUBLE_PRECISION, status, code)
  call MPI_File_close(file, code)

  call MPI_Comm_create_errhandler(note_error, handler, code)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, code)
  call MPI_Bcast(mine, 1, MPI_DOUBLE_PRECISION, 7, MPI_COMM_WORLD, code)
  if (last_class /= MPI_ERR_ROOT) error stop 3

  call MPI_Grequest_start(describe, release, cancel, state, requests(1), code)
  call MPI_Grequest_complete(requests(1), code)
  call MPI_Wait(requests(1), status, code)
  call MPI_Get_count(status, MPI_REAL, count, code)

  if (rank == 0) print '(4f4.1, 3(1x, i0), /, a)', theirs(1:4), status(MPI_TAG), count, state, 'checked'
  call MPI_Finalize(code)
end program
