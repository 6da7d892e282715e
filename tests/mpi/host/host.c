/* A program that starts and ends MPI itself, and loads the libraries named in its arguments. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void call(void *library, const char *name) {
    void (*function)(void) = library ? (void (*)(void))dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    function();
}

/* host single|multiple LIBRARY LIBRARY */
int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int wanted = strcmp(argv[1], "multiple") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, level, rank;
    void *libraries[2] = {dlopen(argv[2], RTLD_NOW), dlopen(argv[3], RTLD_NOW)};

    for (int i = 0; i < 2; i++) call(libraries[i], "guest_before_init");
    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 2; i++) call(libraries[i], "guest_work");
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) call(libraries[i], "guest_start");
    MPI_Finalize();
    for (int i = 0; i < 2; i++) call(libraries[i], "guest_after_finalize");
    printf("rank %d has finished\n", rank);
    return 0;
}
