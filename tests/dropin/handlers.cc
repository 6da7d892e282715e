// Error handlers that call MPI, throw, jump and abort, on errors that the library itself raises.

#include <mpi.h>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(1)))

static int calls;
static jmp_buf before_the_error;

static void on_comm(MPI_Comm *comm, int *, ...) {
    int sent = 1, received = 0;
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    calls += received;
}

static void on_window(MPI_Win *window, int *, ...) { MPI_Win_set_errhandler(*window, MPI_ERRORS_RETURN), calls++; }
static void on_file(MPI_File *file, int *, ...) { MPI_File_set_errhandler(*file, MPI_ERRORS_RETURN), calls++; }
static void logs(MPI_File *, int *, ...) {
    MPI_File log;
    calls += MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &log) == MPI_SUCCESS;
    MPI_File_close(&log);
}
static void throws(MPI_Comm *, int *code, ...) { throw *code; }
static void jumps(MPI_Comm *, int *, ...) { longjmp(before_the_error, 1); }
static void aborts(MPI_Comm *comm, int *, ...) { MPI_Abort(*comm, 7); }

static void handle_by(MPI_Comm_errhandler_function *function) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static void send_to_nobody() { MPI_Send(&calls, 1, MPI_INT, 99, 0, MPI_COMM_WORLD); }

#ifdef MPICH
static void on_object(MPI::Comm &comm, int *, ...) { comm.Set_errhandler(MPI::ERRORS_RETURN), calls += comm.Get_size(); }
#endif

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    // A program may make any number of handles for one function.
    for (int round = 1; round <= 1000; round++) {
        handle_by(on_comm);
        send_to_nobody(), send_to_nobody();
        CHECK(calls == round);
    }

    MPI_Errhandler handler;
    MPI_Win window;
    MPI_File file;
    int *exposed;
    calls = 0;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    MPI_Win_create_errhandler(on_window, &handler), MPI_Win_set_errhandler(window, handler);
    MPI_Win_lock(MPI_LOCK_SHARED, 99, 0, window);
    MPI_File_create_errhandler(on_file, &handler), MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_File_open(MPI_COMM_SELF, "/no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    CHECK(calls == 2);
    MPI_Win_free(&window);

#ifdef MPICH
    // This call raises its error twice.
    MPI_Request request;
    MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_create_errhandler(logs, &handler), MPI_File_set_errhandler(file, handler);
    MPI_File_iread(file, &exposed, 1, MPI_BYTE, &request);
    CHECK(calls > 2);
    calls = 2;
#endif

    handle_by(throws);
    try { send_to_nobody(); } catch (int) { calls++; }
    try { MPI_Bcast(&calls, 1, MPI_INT, 99, MPI_COMM_WORLD); } catch (int) { calls++; }
    handle_by(jumps);
    if (!setjmp(before_the_error)) send_to_nobody(), CHECK(false);
    CHECK(calls == 4);

#ifdef MPICH
    MPI::COMM_WORLD.Set_errhandler(MPI::Comm::Create_errhandler(on_object));
    MPI::COMM_WORLD.Send(&calls, 1, MPI::INT, 99, 0);
    CHECK(calls == 5);
#endif

    handle_by(aborts);
    send_to_nobody();
}
