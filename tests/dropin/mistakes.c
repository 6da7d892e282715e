/* Erroneous programs. The argument names the mistake. */

#include "check.h"

static int rank, calls, handled_class;
static MPI_Comm handled_on;

static void note(MPI_Comm *comm, int *code, ...) { calls++, handled_on = *comm, handled_class = class_of(*code); }

/* The call must give this class, after one call of the communicator's handler. */
#define FAILS(class, call) \
    (calls = 0, CHECK(class_of(call) == class), CHECK(calls == 1 && handled_class == class && handled_on == comm))

static void with_a_handler(void) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int data[2] = {1, 1};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);

    taken += 6;
    FAILS(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, 2, comm));
    FAILS(MPI_ERR_COUNT, MPI_Ibcast(data, -1, MPI_INT, 0, comm, requests));
    FAILS(MPI_ERR_TYPE, MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, comm));
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(data, NULL, 1, MPI_INT, MPI_SUM, comm));
    FAILS(MPI_ERR_BUFFER, MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm));
    FAILS(MPI_ERR_NOT_SAME, MPI_Allreduce(MPI_IN_PLACE, data, 1 + rank, MPI_INT, MPI_SUM, comm));
    passed++;
    /* The library's own error. MPICH 5 returns success once a handler has seen it. */
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_OP_NULL, comm);
    CHECK(handled_class == MPI_ERR_OP);

    TAKEN(MPI_Ibarrier(comm, &requests[0]));
    TAKEN(MPI_Iallreduce(MPI_IN_PLACE, data, 1, MPI_INT, rank ? MPI_MAX : MPI_MIN, comm, &requests[1]));
    statuses[0].MPI_ERROR = MPI_ERR_INTERN;
    CHECK(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_NOT_SAME);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(statuses[1].MPI_ERROR, text, &(int){0});
    printf("%s\n", text);

    TAKEN(PERSISTENT(Barrier)(comm, MPI_INFO_NULL, requests));
    if (rank == 0) {
        MPI_Start(requests);
        /* No message will come, and the barrier is pending meanwhile. */
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        CHECK(class_of(MPI_Recv(data, -1, MPI_INT, 1, 0, WORLD, statuses)) == MPI_ERR_COUNT);
        MPI_Request messages[2];
        MPI_Irecv(data, 1, MPI_INT, 1, 1, WORLD, &messages[0]), MPI_Irecv(data + 1, 1, MPI_INT, 1, 2, WORLD, &messages[1]);
        CHECK(class_of(MPI_Waitall(2, messages, statuses)) == MPI_ERR_IN_STATUS);
        CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
        FAILS(MPI_ERR_REQUEST, MPI_Start(requests));
        FAILS(MPI_ERR_REQUEST, MPI_Request_free(requests));
    } else {
        FOR(i, 2) MPI_Send(data, 1 + i, MPI_INT, 0, 1 + i, WORLD);
    }
    TAKEN(MPI_Barrier(comm));
    if (rank == 1) MPI_Start(requests);
    CHECK(MPI_Wait(requests, MPI_STATUS_IGNORE) == MPI_SUCCESS && MPI_Request_free(requests) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    const char *mistake = argv[1];
    int value = 1;
    MPI_Init(&argc, &argv);
    rank = rank_in(WORLD);
    if (!strcmp(mistake, "handled")) with_a_handler();
    if (!strcmp(mistake, "wrong-root")) TAKEN(MPI_Bcast(&value, 1, MPI_INT, 1 - rank, WORLD));
    if (!strcmp(mistake, "two-roots")) TAKEN(MPI_Bcast(&value, 1, MPI_INT, rank, WORLD));
    if (!strncmp(mistake, "skipped", 7) && rank == 0) TAKEN(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD));
    if (!strcmp(mistake, "late") && rank == 1) usleep(700000);
    if (strcmp(mistake, "skipped-last") && strcmp(mistake, "two-roots")) TAKEN(MPI_Barrier(WORLD));
    return finish();
}
