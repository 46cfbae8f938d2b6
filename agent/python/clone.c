#include "agent/python/clone.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent/python/confine.h"
#include "agent/python/revival.h"
#include "agent/python/watchdog.h"
#include "agent/signals/watch.h"

enum { DEPUTY_GRACE_MS = 500, STRAY_RETRIES = 5 };
enum { POLL_MS = 5, NS_PER_MS = 1000000 };
/* The reporter's examiners come next, under the same deadline, and get one part in this many. */
enum { EXAMINERS_SHARE = 8 };

static bool is_deputy;

static void nap(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * NS_PER_MS}, NULL);
}

/* Unlike fork(), this runs no at-fork handler, sends no SIGCHLD, and is hidden from the host's wait(). */
static pid_t copy_process(void)
{
    bool pausing = python.free_threaded && !is_deputy;
    if (pausing)
        stop_the_world();
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0)
        return 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pausing)
        start_the_world();
    return child;
}

static _Noreturn void live_as_clone(struct watch *watch, struct capture *capture, clone_work work,
                                    void *context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    crash_watch_forgo();
    watch->filtered = confine(capture, watch);
    if (!watch->filtered)
        fact_note(capture, NOTE_LIMIT,
                  "this system has no seccomp filters, so the objects' code was run again with only its "
                  "files and sockets cut off");
    watchdog_start(watch);
    prepare_interpreter();
    work(context, capture);
    watchdog_end(END_FINISHED);
}

/* Returns false if the process had to be killed. */
static bool await(pid_t child, int64_t deadline, _Atomic int *ending)
{
    while (syscall(SYS_wait4, child, NULL, __WALL | WNOHANG, NULL) == 0) {
        bool late = now_ms() >= deadline;
        if (late || *ending) {
            kill(child, SIGKILL);
            while (syscall(SYS_wait4, child, NULL, __WALL, NULL) < 0 && errno == EINTR)
                continue;
            return *ending || !late;
        }
        syscall(SYS_futex, ending, FUTEX_WAIT, 0, &(struct timespec){.tv_nsec = (long)POLL_MS * NS_PER_MS},
                NULL, 0);
    }
    return true;
}

static void state_cut_short(struct capture *capture, const char *kind, const char *why)
{
    capture_rewind(capture);
    fact_bool(capture, "complete", false);
    fact_note(capture, kind, why);
}

static void run_attempts(struct watch *watch, struct capture *capture, clone_work work, void *context)
{
    const size_t start = capture->committed;
    for (int strays = 0;;) {
        pid_t child = copy_process();
        if (child == 0)
            live_as_clone(watch, capture, work, context);
        if (child < 0) {
            state_cut_short(capture, NOTE_NOT_EXAMINED,
                            "the objects were not examined, because the system refused to copy the process");
            return;
        }
        if (!await(child, watch->deadline, &watch->ending)) {
            state_cut_short(capture, NOTE_LIMIT,
                            "examining the objects ran out of time (SERIALDIAG_TIMEOUT)");
            return;
        }
        if (watch->ending == END_FINISHED)
            return;
        /* Outside a guard, the clone blocks only on a lock that another thread held at its birth. */
        bool unlucky = watch->ending == END_BLOCKED && !watch->current.subject && strays++ < STRAY_RETRIES;
        if (!watch_learn(watch) && !unlucky) {
            state_cut_short(capture, NOTE_NOT_EXAMINED, "examining the objects stopped before its end");
            return;
        }
        if (unlucky)
            nap(strays);
        capture->committed = start;
        capture_rewind(capture);
    }
}

void clone_run(struct capture *capture, clone_work work, void *context)
{
    struct watch *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED) {
        state_cut_short(capture, NOTE_NOT_EXAMINED, "there was no memory to examine the objects");
        return;
    }
    watch->deadline = capture->deadline - (capture->deadline - now_ms()) / EXAMINERS_SHARE;
    run_attempts(watch, capture, work, context);
    munmap(watch, sizeof *watch);
}

pid_t clone_deputy(struct capture *capture, clone_work work, void *context)
{
    pid_t child = copy_process();
    if (child != 0)
        return child;
    is_deputy = true;
    release_descriptors();
    work(context, capture);
    _exit(0);
}

void clone_await_deputy(pid_t deputy, struct capture *capture)
{
    _Atomic int never = 0;
    if (deputy < 0 || !await(deputy, capture->deadline + DEPUTY_GRACE_MS, &never))
        state_cut_short(capture, NOTE_NOT_EXAMINED, "the objects could not be examined");
}

const char *clone_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        watchdog_end(END_CRASHED);
    return text;
}

void *clone_allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        watchdog_end(END_CRASHED);
    return memory;
}
