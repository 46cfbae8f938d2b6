#include "agent/python/clone/clone.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent/core/pause.h"
#include "agent/core/syscall.h"
#include "agent/python/clone/after_fork.h"
#include "agent/python/clone/confine.h"
#include "agent/python/clone/memory.h"
#include "agent/python/clone/watchdog.h"
#include "agent/signals/watch.h"
#include "include/oom_score.h"

enum { BACKGROUND_GRACE_MS = 500, LOCK_RETRIES = 5 };
enum { NS_PER_MS = 1000000, STACK_BYTES = 8 << 20, STACK_GUARD_BYTES = 64 << 10 };
/* To copy a process's page tables and to tear them down again. */
enum { COPY_MS_PER_GB = 40 };
/* The reporter's examiners come next, under the same deadline, and get one part in this many. */
enum { EXAMINERS_SHARE = 8 };

#define MEMORY_LIMIT_NOTE "examining the objects reached its limit of 1 GiB of memory"

static bool is_background_copy;

static void sleep_ms(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * NS_PER_MS}, NULL);
}

/* Unlike fork(), this runs no at-fork handler, sends no SIGCHLD, and is hidden from the host's wait(). */
static pid_t copy_process(void)
{
    bool pausing = python.free_threaded && !is_background_copy;
    if (pausing)
        stop_the_world();
    struct host_maps host = is_background_copy ? (struct host_maps){-1, -1, -1} : host_maps_open();
    uint64_t mask = signals_block_all();
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        volunteer_for_oom_killer();
        forbid_uncopied_memory(&host);
        host_maps_close(&host);
        return 0;
    }
    host_maps_close(&host);
    signals_restore(mask);
    if (pausing)
        start_the_world();
    return child;
}

struct task {
    struct watchdog *watch;
    struct capture *capture;
    clone_work work;
    void *context;
};

static _Noreturn void run_confined(void *context)
{
    const struct task *task = context;
    crash_watch_disable();
    watchdog_start(task->watch);
    task->watch->filtered = confine(task->capture, task->watch);
    if (!task->watch->filtered)
        fact_note(task->capture, NOTE_LIMIT,
                  "this system has no seccomp filters, so the objects' code was run again with only its "
                  "files and sockets cut off");
    prepare_interpreter();
    task->work(task->context, task->capture);
    if (clone_out_of_memory())
        fact_note(task->capture, NOTE_LIMIT, MEMORY_LIMIT_NOTE);
    else
        task->capture->cut_short |= clone_out_of_time();
    watchdog_end(END_FINISHED);
}

/* A thread's stack may be tiny. From 3.14 on Python knows its bounds, and keeps within them by itself. */
static _Noreturn void enter_clone(struct task *task)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char *stack = task->watch->on_main_thread || python.minor >= 14 ? NULL : pages_create(STACK_BYTES);
    if (stack && mprotect(stack, STACK_GUARD_BYTES, PROT_NONE) == 0)
        call_on_stack(stack + STACK_BYTES, run_confined, task);
    run_confined(task);
}

/* Returns false if the process had to be killed. */
static bool await(pid_t child, int64_t deadline, _Atomic int *ending)
{
    while (KERNEL(SYS_wait4, child, NULL, __WALL | WNOHANG) == 0) {
        if (*ending || now_ms() >= pause_deadline(deadline)) {
            bool has_ended = *ending;
            KERNEL(SYS_kill, child, SIGKILL);
            /* Another clone follows one that did not finish, and a background copy never ends its pause. */
            pause_reap(child, *ending == END_FINISHED && !is_background_copy);
            return has_ended;
        }
        KERNEL(SYS_futex, ending, FUTEX_WAIT, 0,
               &(struct timespec){.tv_nsec = (long)PAUSE_POLL_MS * NS_PER_MS});
    }
    return true;
}

static void record_cut_short(struct capture *capture, const char *kind, const char *why)
{
    capture_rewind(capture);
    fact_bool(capture, "complete", false);
    fact_note(capture, kind, why);
}

static void record_out_of_time(struct capture *capture)
{
    capture->cut_short = true;
    record_cut_short(capture, NOTE_LIMIT, "examining the objects ran out of time (SERIALDIAG_TIMEOUT)");
}

/* Nothing can cut the copying short, so it is not begun if it alone would use up the time. */
static bool has_time_to_copy(const struct capture *capture)
{
    int64_t needed_ms =
        capture->budget_class == BUDGET_EXEMPT ? 0 : private_megabytes() * COPY_MS_PER_GB >> 10;
    return !pause_is_interrupted() && (!needed_ms || now_ms() + needed_ms < capture->deadline);
}

static void run_until_done(struct watchdog *watch, struct capture *capture, clone_work work, void *context)
{
    const size_t start = capture->committed;
    for (int retries = 0;;) {
        pid_t child = copy_process();
        if (child == 0)
            enter_clone(&(struct task){watch, capture, work, context});
        if (child < 0) {
            record_cut_short(capture, NOTE_NOT_EXAMINED,
                             "the objects were not examined, because the system refused to copy the process");
            return;
        }
        if (!await(child, watch->deadline, &watch->ending)) {
            record_out_of_time(capture);
            return;
        }
        if (watch->ending == END_FINISHED)
            return;
        /* Outside a guard, the clone blocks only on a lock that another thread held as it was made. */
        bool met_held_lock =
            watch->ending == END_BLOCKED && !watch->current.subject && retries++ < LOCK_RETRIES;
        bool is_oversized = watch->ending == END_OVERSIZED;
        /* An examination with all of the timeout may have enough time for this object. */
        capture->cut_short |= watch->ending == END_LOOPED && capture->budget_class != BUDGET_EXEMPT;
        if (!watchdog_blame_call(watch) && !met_held_lock) {
            if (is_oversized)
                record_cut_short(capture, NOTE_LIMIT, MEMORY_LIMIT_NOTE);
            else
                record_cut_short(capture, NOTE_NOT_EXAMINED, "examining the objects stopped before its end");
            return;
        }
        if (met_held_lock)
            sleep_ms(retries);
        capture->committed = start;
        capture_rewind(capture);
    }
}

void clone_run(struct capture *capture, clone_work work, void *context)
{
    if (!is_background_copy && !has_time_to_copy(capture)) {
        record_out_of_time(capture);
        return;
    }
    struct watchdog *watch =
        mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED) {
        record_cut_short(capture, NOTE_NOT_EXAMINED, "there was no memory to examine the objects");
        return;
    }
    watch->deadline = capture->deadline - (capture->deadline - now_ms()) / EXAMINERS_SHARE;
    watch->on_main_thread = !is_background_copy && current_thread() == getpid();
    run_until_done(watch, capture, work, context);
    munmap(watch, sizeof *watch);
}

pid_t clone_in_background(struct capture *capture, clone_work work, void *context)
{
    pid_t child = copy_process();
    if (child != 0)
        return child;
    is_background_copy = true;
    release_descriptors();
    work(context, capture);
    _exit(0);
}

void clone_await_background(pid_t copy, struct capture *capture)
{
    _Atomic int never = 0;
    if (copy < 0 || !await(copy, capture->deadline + BACKGROUND_GRACE_MS, &never))
        record_cut_short(capture, NOTE_NOT_EXAMINED, "the objects could not be examined");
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

const char *text_until(const char *text, const char *ends)
{
    return clone_format("%.*s", (int)strcspn(text, ends), text);
}

void *clone_allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        watchdog_end(END_CRASHED);
    return memory;
}
