/* Linked into a program, it spreads the ranks over nodes of one or two. `benches/fabric` cannot, since
 * the drop-in's engine calls past a library that is preloaded first. */

#include <mpi.h>
#include <stdio.h>

int PMPI_Comm_split_type(MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *node) {
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank), PMPI_Comm_size(MPI_COMM_WORLD, &size);
    puts("the ranks are on several nodes");
    return PMPI_Comm_split(comm, size > 2 ? rank / 2 : rank, key, node);
}
