/* Collectives advance while the program blocks elsewhere, and its operators stay on its own thread.
 * The argument is a file to write. */

#include "check.h"
#include <pthread.h>

enum { LONG = 1 << 18 };
/* The calls up to REPEATED_PROBE need no thread of the drop-in's. */
enum call {
    RECEIVE, SEND, PROBE, MATCHED_PROBE, WAIT, WAIT_ALL, WAIT_ANY, WAIT_SOME, REPEATED_TEST, REPEATED_PROBE,
    SWAP, REPEATED_SWAP, DETACH, SPLIT, INTERCOMMUNICATOR, OPEN, FENCE, LOCK, REPEATED_WINDOW_TEST, CALLS
};

static int rank, ones[LONG], sums[LONG], spare[LONG];
static const char *path;
static MPI_Win window;
static MPI_Comm across;

/* Rank 0's call returns only once rank 1 has made its own. */
static void meet_in(enum call call) {
    int flag = 0, peer = 1 - rank, len;
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    MPI_Comm made;
    MPI_File file;
    MPI_Group everyone, other;
    void *buffer;
    if (rank == 1 && call <= REPEATED_PROBE && call != SEND) {
        MPI_Send(&rank, 1, MPI_INT, 0, 7, WORLD);
        return;
    } else if (rank == 1 && (call == SEND || call == DETACH)) {
        MPI_Recv(spare, LONG, MPI_INT, 0, 7, WORLD, &status);
        CHECK(spare[LONG - 1] == 1);
        return;
    }
    int received = -1;
    if (call >= WAIT && call <= REPEATED_TEST) MPI_Irecv(&received, 1, MPI_INT, 1, 7, WORLD, &request);
    switch (call) {
    case REPEATED_PROBE: while (!flag) MPI_Iprobe(1, 7, WORLD, &flag, &status), usleep(200); /* Falls through. */
    case PROBE: MPI_Probe(1, 7, WORLD, &status); /* Falls through. */
    case RECEIVE: MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status); break;
    case SWAP: MPI_Sendrecv(&rank, 1, MPI_INT, peer, 7, &received, 1, MPI_INT, peer, 7, WORLD, &status); break;
    case REPEATED_SWAP: do received = rank, MPI_Sendrecv_replace(&received, 1, MPI_INT, peer, 7, peer, 7, WORLD, &status); while (received < 0); break;
    case MATCHED_PROBE: MPI_Mprobe(1, 7, WORLD, &message, &status), MPI_Mrecv(&received, 1, MPI_INT, &message, &status); break;
    case WAIT: MPI_Wait(&request, &status); break;
    case WAIT_ALL: MPI_Waitall(1, &request, &status); break;
    case WAIT_ANY: MPI_Waitany(1, &request, &len, &status), CHECK(len == 0); break;
    case WAIT_SOME: MPI_Waitsome(1, &request, &len, &flag, &status), CHECK(len == 1 && flag == 0); break;
    case REPEATED_TEST: while (!flag) MPI_Test(&request, &flag, &status), usleep(200); break;
    case SEND: MPI_Ssend(ones, LONG, MPI_INT, 1, 7, WORLD); return;
    case DETACH:
        MPI_Buffer_attach(malloc(2 * sizeof ones), 2 * sizeof ones);
        MPI_Bsend(ones, LONG, MPI_INT, 1, 7, WORLD);
        MPI_Buffer_detach(&buffer, &len), free(buffer);
        return;
    case SPLIT: MPI_Comm_split(WORLD, 0, 0, &made), MPI_Comm_free(&made); return;
    case INTERCOMMUNICATOR: PASSED(MPI_Barrier(across)); return;
    case OPEN:
        CHECK(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
        MPI_File_close(&file);
        return;
    case FENCE: MPI_Win_fence(0, window), MPI_Win_fence(MPI_MODE_NOSUCCEED, window); return;
    case LOCK:
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_unlock(1, window);
        return;
    default:
        MPI_Comm_group(WORLD, &everyone), MPI_Group_incl(everyone, 1, &peer, &other);
        if (rank == 1) MPI_Win_start(other, 0, window), MPI_Win_complete(window);
        else for (MPI_Win_post(other, 0, window); !flag; usleep(200)) MPI_Win_test(window, &flag);
        MPI_Group_free(&everyone), MPI_Group_free(&other);
        return;
    }
    CHECK(received == peer && status.MPI_SOURCE == peer && status.MPI_TAG == 7);
}

/* Rank 1 comes to the meeting once it has the sum, for which it needs rank 0. */
static void sum_across(enum call call) {
    MPI_Request sum;
    if (call == LOCK && rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    TAKEN(MPI_Barrier(WORLD));
    if (rank == 1 && call != REPEATED_SWAP) usleep(20000);
    TAKEN(MPI_Iallreduce(ones, sums, LONG, MPI_INT, MPI_SUM, WORLD, &sum));
    /* Until then it answers each of rank 0's swaps at once, with "not yet". */
    for (int has_sum = rank == 0 || call != REPEATED_SWAP, swaps = 0; !has_sum; CHECK(swaps++ < 5000)) {
        MPI_Sendrecv_replace(&(int){-1}, 1, MPI_INT, 0, 7, 0, 7, WORLD, MPI_STATUS_IGNORE);
        MPI_Test(&sum, &has_sum, MPI_STATUS_IGNORE);
    }
    if (rank == 1) MPI_Wait(&sum, MPI_STATUS_IGNORE);
    meet_in(call);
    MPI_Wait(&sum, MPI_STATUS_IGNORE);
    CHECK(sums[LONG - 1] == 2);
}

static pthread_t own_thread;

static void add_on_own_thread(void *from, void *into, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), own_thread));
    FOR(i, *count) ((int *)into)[i] += ((int *)from)[i];
}

/* The library applies this operator, inside whichever call of MPI comes next on any thread. */
static void beside_a_reduction_of_the_library(void) {
    static int totals[LONG];
    MPI_Op add;
    MPI_Op_create(add_on_own_thread, 1, &add);
    own_thread = pthread_self();
    /* First rank 0 makes no call at all. */
    for (int call = -1; call <= REPEATED_PROBE; call++) {
        MPI_Request requests[2];
        if (rank == 1) usleep(30000);
        PASSED(MPI_Iallreduce(ones, totals, LONG, MPI_INT, add, WORLD, &requests[0]));
        if (rank == 1) MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        TAKEN(MPI_Ibarrier(WORLD, &requests[1]));
        if (call >= 0) meet_in(call);
        else if (rank == 0) usleep(300000);
        FOR(i, 2) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(totals[LONG - 1] == 2);
    }
    MPI_Op_free(&add);
}

static void *start_a_sum(void *request) {
    usleep(50000);
    TAKEN(MPI_Iallreduce(ones, sums, LONG, MPI_INT, MPI_SUM, WORLD, request));
    return NULL;
}

/* Rank 0 is blocked already when its second thread starts the sum. */
static void started_by_another_thread(void) {
    MPI_Request sum;
    pthread_t thread;
    pthread_create(&thread, NULL, start_a_sum, &sum);
    if (rank == 0) meet_in(RECEIVE);
    pthread_join(thread, NULL);
    MPI_Wait(&sum, MPI_STATUS_IGNORE);
    if (rank == 1) meet_in(RECEIVE);
}

/* Rank 0 calls nothing but short collectives, and rank 1's send needs rank 0's library. */
static void the_library_advances_in_short_collectives(void) {
    FOR(has_barriers, 2) FOR(round, 20) {
        MPI_Request message;
        int is_sent = 0;
        if (rank == 0) MPI_Irecv(spare, 1, MPI_INT, 1, 0, WORLD, &message);
        TAKEN(MPI_Allreduce(MPI_IN_PLACE, &is_sent, 1, MPI_INT, MPI_MAX, WORLD));
        if (rank == 1) MPI_Issend(ones, 1, MPI_INT, 0, 0, WORLD, &message);
        for (int calls = 0; !is_sent; CHECK(calls++ < (has_barriers ? 16 : 500))) {
            if (has_barriers) TAKEN(MPI_Barrier(WORLD));
            if (rank == 1) MPI_Test(&message, &is_sent, MPI_STATUS_IGNORE);
            TAKEN(MPI_Allreduce(MPI_IN_PLACE, &is_sent, 1, MPI_INT, MPI_MAX, WORLD));
        }
        MPI_Wait(&message, MPI_STATUS_IGNORE);
    }
}

static int as_mpi_ends(MPI_Comm self, int key, void *value, void *state) {
    sum_across(RECEIVE), sum_across(SPLIT);
    return MPI_SUCCESS;
}

int main(int argc, char **argv) {
    int level = atoi(argv[2]) ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, key, *exposed;
    MPI_Init_thread(&argc, &argv, level, &key);
    rank = rank_in(WORLD), path = argv[1];
    FOR(i, LONG) ones[i] = 1;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - rank, 0, &across);
    FOR(call, CALLS) sum_across(call);
    if (level == MPI_THREAD_MULTIPLE) started_by_another_thread();
    else beside_a_reduction_of_the_library();
    MPI_Win_free(&window), MPI_Comm_free(&across);
    the_library_advances_in_short_collectives();

    /* And the other way round: a long message needs its receiver, which is in a collective. */
    MPI_Request message = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Irecv(sums, LONG, MPI_INT, 1, 0, WORLD, &message);
    else MPI_Ssend(ones, LONG, MPI_INT, 0, 0, WORLD);
    TAKEN(MPI_Barrier(WORLD));
    MPI_Wait(&message, MPI_STATUS_IGNORE);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, as_mpi_ends, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return finish();
}
