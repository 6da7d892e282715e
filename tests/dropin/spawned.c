/* Linked into a program, it makes the job look spawned. Debian's MPICH cannot spawn one. */

#include <mpi.h>

int PMPI_Comm_get_parent(MPI_Comm *parent) {
    *parent = MPI_COMM_SELF;
    return MPI_SUCCESS;
}

int MPI_Comm_get_parent(MPI_Comm *parent) { return PMPI_Comm_get_parent(parent); }
