#include "agent/python/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS_WITHOUT_PROC = 4096, FILTER_CAPACITY = 192 };

/* What isatty() asks in newer C libraries. */
#define TCGETS2_REQUEST 0x802c542aU

static uintptr_t read_number(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uintptr_t number = 0;
    for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
        number = number * base + (digit - digits);
    return number;
}

/* A copy of a descriptor shares its position with the host's, so even reading needs a new one. */
static void detach_descriptor(int descriptor, int nothing)
{
    struct stat status;
    if (descriptor == nothing || syscall(SYS_fstat, descriptor, &status) != 0)
        return;
    int own = -1;
    if (descriptor > STDERR_FILENO && S_ISREG(status.st_mode)) {
        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        own = open(path, O_RDONLY | O_NONBLOCK);
        lseek(own, lseek(descriptor, 0, SEEK_CUR), SEEK_SET);
    }
    if (dup2(own < 0 ? nothing : own, descriptor) < 0)
        close(descriptor);
    close(own);
}

void release_descriptors(void)
{
    int nothing = open("/dev/null", O_RDWR);
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    for (int i = 0; folder < 0 && i < DESCRIPTORS_WITHOUT_PROC; i++)
        detach_descriptor(i, nothing);

    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = ((struct dirent64 *)(entries + at))->d_name;
            int descriptor = *name == '.' ? folder : (int)read_number(&name, 10);
            if (descriptor != folder)
                detach_descriptor(descriptor, nothing);
        }
    }
    close(folder);
}

/* `line` starts "7f00-7f80 rw-s". */
static void protect_if_shared(const char *line, uintptr_t capture, uintptr_t watch)
{
    uintptr_t start = read_number(&line, 16);
    line++;
    uintptr_t end = read_number(&line, 16);
    bool ours = (capture >= start && capture < end) || (watch >= start && watch < end);
    if (line[2] == 'w' && line[4] == 's' && !ours)
        mprotect((void *)start, end - start, PROT_READ);
}

static void protect_shared_memory(uintptr_t capture, uintptr_t watch)
{
    int maps = open("/proc/self/maps", O_RDONLY);
    char chunk[4096], line[48] = {0};
    size_t length = 0;
    for (ssize_t size; (size = read(maps, chunk, sizeof chunk)) > 0;) {
        for (ssize_t i = 0; i < size; i++) {
            if (chunk[i] == '\n') {
                protect_if_shared(line, capture, watch);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = chunk[i];
            }
        }
    }
    close(maps);
}

static const unsigned short harmless_calls[] = {
    SYS_access,       SYS_brk,
    SYS_clock_getres, SYS_clock_gettime,
    SYS_close,        SYS_dup,
    SYS_exit,         SYS_exit_group,
    SYS_faccessat,    SYS_fadvise64,
    SYS_fcntl,        SYS_fstat,
    SYS_fstatfs,      SYS_getcpu,
    SYS_getcwd,       SYS_getdents,
    SYS_getdents64,   SYS_getegid,
    SYS_geteuid,      SYS_getgid,
    SYS_getpid,       SYS_getppid,
    SYS_getrandom,    SYS_getrlimit,
    SYS_getrusage,    SYS_gettid,
    SYS_gettimeofday, SYS_getuid,
    SYS_lseek,        SYS_lstat,
    SYS_madvise,      SYS_mmap,
    SYS_mprotect,     SYS_mremap,
    SYS_munmap,       SYS_newfstatat,
    SYS_prctl,        SYS_pread64,
    SYS_read,         SYS_readlink,
    SYS_readlinkat,   SYS_readv,
    SYS_rt_sigaction, SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_sched_getaffinity,
    SYS_sched_yield,  SYS_setitimer,
    SYS_sigaltstack,  SYS_stat,
    SYS_statfs,       SYS_statx,
    SYS_sysinfo,      SYS_time,
    SYS_times,        SYS_uname,
};

struct filter {
    struct sock_filter code[FILTER_CAPACITY];
    unsigned short length;
};

static void emit(struct filter *filter, unsigned short code, unsigned value, int if_true, int if_false)
{
    filter->code[filter->length++] = (struct sock_filter){code, if_true, if_false, value};
}

static void load(struct filter *filter, size_t offset)
{
    emit(filter, BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
}

/* Allows the call if the argument, once masked, has this value. */
static void allow_if(struct filter *filter, unsigned call, int position, unsigned mask, unsigned value)
{
    load(filter, offsetof(struct seccomp_data, nr));
    emit(filter, BPF_JMP | BPF_JEQ, call, 0, 4);
    load(filter, offsetof(struct seccomp_data, args) + position * sizeof(uint64_t));
    emit(filter, BPF_ALU | BPF_AND, mask, 0, 0);
    emit(filter, BPF_JMP | BPF_JEQ, value, 0, 1);
    emit(filter, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
}

static bool filter_system_calls(void)
{
    const unsigned writing = O_ACCMODE | O_CREAT | O_TRUNC;
    struct filter filter = {.length = 0};
    load(&filter, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < COUNT_OF(harmless_calls); i++) {
        emit(&filter, BPF_JMP | BPF_JEQ, harmless_calls[i], 0, 1);
        emit(&filter, BPF_RET, SECCOMP_RET_ALLOW, 0, 0);
    }
    allow_if(&filter, SYS_open, 1, writing, O_RDONLY);
    allow_if(&filter, SYS_openat, 2, writing, O_RDONLY);
    allow_if(&filter, SYS_write, 0, ~0U, STDOUT_FILENO);
    allow_if(&filter, SYS_write, 0, ~0U, STDERR_FILENO);
    allow_if(&filter, SYS_futex, 1, FUTEX_CMD_MASK, FUTEX_WAKE);
    allow_if(&filter, SYS_ioctl, 1, ~0U, TCGETS);
    allow_if(&filter, SYS_ioctl, 1, ~0U, TCGETS2_REQUEST);
    allow_if(&filter, SYS_ioctl, 1, ~0U, FIOCLEX);
    allow_if(&filter, SYS_prlimit64, 2, ~0U, 0);
    /* OpenMP aborts without this. */
    allow_if(&filter, SYS_sched_setaffinity, 0, ~0U, 0);
    emit(&filter, BPF_RET, SECCOMP_RET_TRAP, 0, 0);

    const struct sock_fprog program = {filter.length, filter.code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

/* If memory runs out, the kernel must choose the clone and not the host. */
static void volunteer_for_oom(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY);
    syscall(SYS_write, score, "1000", 4);
    close(score);
}

bool confine(const void *capture, const void *watch)
{
    /* The agent's other hooks only forward here. */
    static char *environment[] = {"SERIALDIAG_DISABLE=1", NULL};
    environ = environment;

    volunteer_for_oom();
    release_descriptors();
    protect_shared_memory((uintptr_t)capture, (uintptr_t)watch);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (filter_system_calls())
        return true;
    /* What is left is to refuse new descriptors, which are needed to write to a file or a socket. */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    return false;
}
