/* The drop-in's requests among the library's own. */

#include "check.h"

enum { SUM, MESSAGE, NOTHING, REPEATED, IDLE, SENT, REQUESTS };
enum way { WAIT, TEST, STATUS, WAIT_ALL, TEST_ALL, WAIT_ANY, TEST_ANY, WAIT_SOME, TEST_SOME, STATUS_OF_MANY, WAYS };

static int rank, size, before, after;

/* Returns whether any request is left. */
static int complete_some(enum way way, MPI_Request *requests, MPI_Status *statuses, int *completions) {
    int flag = 0, count = 0, indices[REQUESTS];
    MPI_Status found[REQUESTS];
    switch (way) {
    case WAIT: FOR(i, REQUESTS) MPI_Wait(&requests[i], &statuses[i]); return 0;
    case TEST: FOR(i, REQUESTS) do MPI_Test(&requests[i], &flag, &statuses[i]); while (!flag); return 0;
    case STATUS: FOR(i, REQUESTS) do MPI_Request_get_status(requests[i], &flag, &statuses[i]); while (!flag); return 0;
    case WAIT_ALL: MPI_Waitall(REQUESTS, requests, statuses); return 0;
    case TEST_ALL: MPI_Testall(REQUESTS, requests, &flag, statuses); return !flag;
    case WAIT_ANY: MPI_Waitany(REQUESTS, requests, indices, found), flag = 1; break;
    case TEST_ANY: MPI_Testany(REQUESTS, requests, indices, &flag, found); break;
    case WAIT_SOME: MPI_Waitsome(REQUESTS, requests, &count, indices, found), CHECK(count != 0); break;
    case TEST_SOME: MPI_Testsome(REQUESTS, requests, &count, indices, found); break;
    default:
#if MPI_VERSION > 4 || MPI_VERSION == 4 && MPI_SUBVERSION >= 1
        MPI_Request_get_status_all(REQUESTS, requests, &flag, statuses);
        return !flag;
#else
        return complete_some(STATUS, requests, statuses, completions);
#endif
    }
    if (flag) count = indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    if (count == MPI_UNDEFINED) return 0;
    FOR(i, count) completions[indices[i]]++, statuses[indices[i]] = found[i];
    return 1;
}

static void every_way_of_completing(void) {
    MPI_Request requests[REQUESTS];
    MPI_Status statuses[REQUESTS];
    int sum, message, round, spaced[3], largest[3];
    MPI_Datatype ends;
    MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
    MPI_Type_commit(&ends);
    requests[NOTHING] = MPI_REQUEST_NULL;
    TAKEN(PERSISTENT(Bcast)(spaced, 1, ends, size - 1, WORLD, MPI_INFO_NULL, &requests[REPEATED]));
    TAKEN(PERSISTENT(Allreduce)(spaced, largest, 3, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[IDLE]));
    MPI_Send_init(&round, 1, MPI_INT, after, 7, WORLD, &requests[SENT]);
    MPI_Type_free(&ends);

    for (round = 0; round < WAYS; round++) {
        int completions[REQUESTS] = {0};
        spaced[0] = spaced[1] = spaced[2] = round * size + rank;
        /* So that the others find nothing complete at first. */
        if (rank == size - 1) usleep(2000);
        TAKEN(MPI_Iallreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[SUM]));
        MPI_Irecv(&message, 1, MPI_INT, before, 7, WORLD, &requests[MESSAGE]);
        MPI_Startall(2, (MPI_Request[]){requests[SENT], requests[REPEATED]});
        while (complete_some(round, requests, statuses, completions)) {}

        CHECK(sum == round * size && message == round && statuses[MESSAGE].MPI_SOURCE == before);
        CHECK(spaced[0] == (round + 1) * size - 1 && spaced[1] == round * size + rank && spaced[2] == spaced[0]);
        if (round >= WAIT_ANY && round <= TEST_SOME) FOR(i, REQUESTS) CHECK(completions[i] == (i != NOTHING && i != IDLE));
        CHECK((requests[SUM] == MPI_REQUEST_NULL) == (round != STATUS && round != STATUS_OF_MANY));
        CHECK(requests[REPEATED] != MPI_REQUEST_NULL);
        MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = REPEATED; i < REQUESTS; i++) MPI_Request_free(&requests[i]), CHECK(requests[i] == MPI_REQUEST_NULL);
}

static void persistent_calls_start_in_any_order(void) {
    MPI_Request requests[2];
    int values[2];
    FOR(i, 2) TAKEN(PERSISTENT(Allreduce)(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]));
    FOR(round, 3) {
        values[0] = round, values[1] = 100;
        FOR(i, 2) MPI_Start(&requests[(i + rank) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(values[0] == round * size && values[1] == 100 * size);
    }
    FOR(i, 2) MPI_Request_free(&requests[i]);
}

static int queries, frees;
static MPI_Request generalized;

static int on_query(void *state, MPI_Status *status) {
    queries++, status->MPI_SOURCE = status->MPI_TAG = 5;
    return MPI_Status_set_cancelled(status, 1);
}

static int on_free(void *type) { return frees++, MPI_Type_free(type); }
static int on_cancel(void *state, int is_complete) { return is_complete ? MPI_ERR_OTHER : MPI_Grequest_complete(generalized); }

/* Over 64 requests of every kind, while a collective is pending inside the array or beside it. */
static void a_long_wait_for_all(void) {
    enum { OURS, REPEATED_MESSAGE, LIBRARY_SUM, GENERALIZED, FIRST_MESSAGE, ALL = FIRST_MESSAGE + 80, PAIRS = 1 << 15 };
    static int pairs[PAIRS][2];
    MPI_Request requests[ALL], barrier;
    MPI_Status statuses[ALL];
    int values[ALL];
    FOR(is_inside, 2) {
        MPI_Datatype freed;
        MPI_Type_contiguous(2, MPI_INT, &freed);
        MPI_Grequest_start(on_query, on_free, on_cancel, &freed, &generalized);
        requests[GENERALIZED] = generalized, queries = frees = 0;
        CHECK(MPI_Cancel(&requests[GENERALIZED]) == MPI_SUCCESS);
        PASSED(PERSISTENT(Allreduce)(MPI_IN_PLACE, pairs, PAIRS, MPI_2INT, MPI_MAXLOC, WORLD, MPI_INFO_NULL, &requests[LIBRARY_SUM]));
        MPI_Recv_init(values, 1, MPI_INT, before, 0, WORLD, &requests[REPEATED_MESSAGE]);
        pairs[0][0] = pairs[0][1] = rank;
        MPI_Startall(2, &requests[REPEATED_MESSAGE]);
        if (rank == size - 1) usleep(20000);
        TAKEN(MPI_Ibarrier(WORLD, &barrier));
        requests[OURS] = is_inside ? barrier : MPI_REQUEST_NULL;
        for (int i = FIRST_MESSAGE; i < ALL; i += 2) {
            MPI_Irecv(&values[i], 1, MPI_INT, before, i, WORLD, &requests[i]);
            MPI_Isend(&rank, 1, MPI_INT, after, i, WORLD, &requests[i + 1]);
        }
        MPI_Send(&rank, 1, MPI_INT, after, 0, WORLD);
        CHECK(MPI_Waitall(ALL, requests, statuses) == MPI_SUCCESS);
        if (!is_inside) MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        for (int i = FIRST_MESSAGE; i < ALL; i += 2) CHECK(values[i] == before && statuses[i].MPI_TAG == i);
        CHECK(values[0] == before && pairs[0][1] == size - 1 && statuses[GENERALIZED].MPI_TAG == 5);
        CHECK(queries == 1 && frees == 1 && freed == MPI_DATATYPE_NULL);
        MPI_Request_free(&requests[REPEATED_MESSAGE]), MPI_Request_free(&requests[LIBRARY_SUM]);
    }
}

static void many_at_once(void) {
    enum { MANY = 1000 };
    static MPI_Request requests[MANY];
    static int values[MANY];
    FOR(i, MANY) values[i] = i + rank, TAKEN(MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[i]));
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Request same = MPI_Request_f2c(MPI_Request_c2f(requests[i]));
        MPI_Wait(&same, MPI_STATUS_IGNORE);
        CHECK(values[i] == i + i % size);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = rank_in(WORLD), size = size_of(WORLD);
    before = (rank + size - 1) % size, after = (rank + 1) % size;
    every_way_of_completing();
    persistent_calls_start_in_any_order();
    a_long_wait_for_all();
    many_at_once();
    return finish();
}
