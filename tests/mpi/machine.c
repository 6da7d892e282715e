/* Preloaded into ranks, this stands for a machine with restrictions, and needs no privilege.
 *
 * TEST_SHM=private     Each process has its own shared-memory files, as in containers.
 * TEST_SHM=unmappable  They cannot be mapped.
 * TEST_SHM=full        No room can be reserved in them.
 * TEST_NO_READV=1      The kernel refuses to copy between processes.
 * TEST_FINALIZE=1      MPI_Finalize prints how many of the engine's threads it meets.
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int shm_is(const char *state) {
    const char *value = getenv("TEST_SHM");
    return value && !strcmp(value, state);
}

/* The engine's files, and those of Open MPI's windows. The library's own queues are left alone. */
static int is_engines(const char *name) {
    name += name[0] == '/';
    return !strncmp(name, "collecta", 8) || !strncmp(name, "osc_sm", 6);
}

static int is_engines_path(const char *path) {
    return !strncmp(path, "/dev/shm/", 9) && is_engines(path + 9);
}

static int is_engines_file(int file) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return file >= 0 && readlink(link, path, sizeof path - 1) > 0 && is_engines_path(path);
}

static const char *own_name(const char *name, int applies, char *room) {
    if (!applies || !shm_is("private")) return name;
    snprintf(room, PATH_MAX, "%s.%d", name, getpid());
    return room;
}

int shm_open(const char *name, int flags, mode_t mode) {
    char room[PATH_MAX];
    /* The kernel maps no file that is open for writing only. UCX would bypass a stand-in for mmap. */
    if (shm_is("unmappable") && is_engines(name)) flags = (flags & ~O_ACCMODE) | O_WRONLY;
    return NEXT(shm_open)(own_name(name, is_engines(name), room), flags, mode);
}

int shm_unlink(const char *name) {
    char room[PATH_MAX];
    return NEXT(shm_unlink)(own_name(name, is_engines(name), room));
}

int open(const char *path, int flags, ...) {
    char room[PATH_MAX];
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, own_name(path, is_engines_path(path), room), flags, mode);
}

int unlink(const char *path) {
    char room[PATH_MAX];
    return unlinkat(AT_FDCWD, own_name(path, is_engines_path(path), room), 0);
}

int fallocate(int file, int mode, off_t offset, off_t len) {
    if (shm_is("full") && is_engines_file(file)) return errno = ENOSPC, -1;
    return fallocate64(file, mode, offset, len);
}

int posix_fallocate(int file, off_t offset, off_t len) {
    if (shm_is("full") && is_engines_file(file)) return ENOSPC;
    return posix_fallocate64(file, offset, len);
}

__attribute__((constructor)) static void refuse_copies_between_processes(void) {
    if (!getenv("TEST_NO_READV")) return;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program)) {
        perror("the kernel refused the filter");
        exit(1);
    }
}

static __thread long yields;

int sched_yield(void) {
    yields++;
    return syscall(SYS_sched_yield);
}

/* How often the calling thread has yielded. */
long test_yields(void) { return yields; }

/* How many threads of this process the engine has named. */
long test_engine_threads(void) {
    glob_t names;
    long count = 0;
    if (glob("/proc/self/task/*/comm", 0, NULL, &names)) return -1;
    for (size_t place = 0; place < names.gl_pathc; place++) {
        char name[16] = "";
        int file = open(names.gl_pathv[place], O_RDONLY);
        if (file < 0) continue;
        count += read(file, name, sizeof name - 1) > 0 && !strncmp(name, "collecta", 8);
        close(file);
    }
    globfree(&names);
    return count;
}

int PMPI_Finalize(void) {
    if (getenv("TEST_FINALIZE")) {
        /* A thread that has been joined stays listed for a moment. */
        for (int tries = 0; tries < 200 && test_engine_threads(); tries++) usleep(10000);
        dprintf(STDOUT_FILENO, "MPI_Finalize meets %ld threads\n", test_engine_threads());
    }
    return NEXT(PMPI_Finalize)();
}

int MPI_Finalize(void) { return PMPI_Finalize(); }
