! Collectives through the `mpi` module, or with -DF08 through `mpi_f08`.

#ifdef F08
#define HANDLE(kind) type(kind)
#define BINDING mpi_f08
#else
#define HANDLE(kind) integer
#define BINDING mpi
#endif

module callbacks
  use BINDING
  implicit none
  integer :: called = 0
#ifndef F08
  integer :: generalized
#endif
contains
#ifndef F08
  subroutine on_query(state, status, error)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), error
    status = 0
    error = MPI_SUCCESS
  end subroutine

  subroutine on_free(state, error)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: error
    if (state /= 41) error stop 'state'
    call MPI_Comm_set_name(MPI_COMM_SELF, 'freed', error)
    called = called + 10
  end subroutine

  subroutine on_cancel(state, is_complete, error)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: is_complete
    integer :: error
    if (.not. is_complete) call MPI_Grequest_complete(generalized, error)
  end subroutine
#endif

  ! Runs inside MPI_Finalize. Rank 0 blocks in the split until the others have the sum.
  subroutine as_mpi_ends(self, key, value, state, error)
    HANDLE(MPI_Comm) :: self, made
    HANDLE(MPI_Request) :: request
    integer :: key, error, rank
    integer(MPI_ADDRESS_KIND) :: value, state
    integer, asynchronous, save :: sums(262144) = 1
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank > 0) call sleep(1)
    call MPI_Iallreduce(MPI_IN_PLACE, sums, size(sums), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request, error)
    if (rank > 0) call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, 0, made, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Comm_free(made, error)
    if (sums(size(sums)) > 1) called = called + 1
  end subroutine
end module

program collectives
  use callbacks
  implicit none
  integer :: rank, ranks, error, i, key, best(2)
  integer, asynchronous :: received, own
  integer, allocatable, asynchronous :: everyone(:)
  double precision :: sums(1000)
  complex :: product
  logical :: all_agree
  HANDLE(MPI_Comm) :: reversed
  HANDLE(MPI_Request) :: requests(3)

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)

  sums = [(dble(i), i = 1, size(sums))]
  call MPI_Allreduce(MPI_IN_PLACE, sums, size(sums), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (any(sums /= [(dble(i * ranks), i = 1, size(sums))])) error stop 'sum'

  call MPI_Scan((0.0, 1.0), product, 1, MPI_COMPLEX, MPI_PROD, MPI_COMM_WORLD, error)
  if (product /= (0.0, 1.0)**(rank + 1)) error stop 'product'

  call MPI_Allreduce(rank /= 1, all_agree, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, error)
  if (all_agree) error stop 'logical and'

  call MPI_Allreduce([min(rank, 1), rank], best, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, error)
  if (any(best /= [1, 1])) error stop 'maxloc'

  own = rank
  allocate (everyone(ranks))
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
  call MPI_Irecv(received, 1, MPI_INTEGER, ranks - 1 - rank, 0, MPI_COMM_WORLD, requests(1), error)
  call MPI_Iallgather(own, 1, MPI_INTEGER, everyone, 1, MPI_INTEGER, reversed, requests(2), error)
  call MPI_Isend(own, 1, MPI_INTEGER, ranks - 1 - rank, 0, MPI_COMM_WORLD, requests(3), error)
  call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE, error)
  if (received /= ranks - 1 - rank .or. any(everyone /= [(ranks - i, i = 1, ranks)])) error stop 'allgather'
  if (requests(2) /= MPI_REQUEST_NULL) error stop 'request'

  call MPI_Ibarrier(reversed, requests(1), error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  call MPI_Comm_free(reversed, error)

#ifndef F08
  call MPI_Grequest_start(on_query, on_free, on_cancel, 41_MPI_ADDRESS_KIND, generalized, error)
  requests(1) = generalized
  call MPI_Cancel(requests(1), error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  if (called /= 10) error stop 'generalized request'
  called = 0
#endif

  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, as_mpi_ends, key, 0_MPI_ADDRESS_KIND, error)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, 0_MPI_ADDRESS_KIND, error)
  call MPI_Finalize(error)
  if (called /= 1) error stop 'callback'
  print '(a, i0, a)', 'rank ', rank, ' is done'
  if (rank == 0) print '(a)', 'expect: took 7 of 7 collectives'
end program
