#include "agent/python/watchdog.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/python/clone.h"

enum { TICK_MS = 20, LONGEST_CALL_MS = 1000, SIGNAL_STACK_BYTES = 64 << 10, CASUALTIES_TO_SKIP_TYPE = 2 };
/* Of the clone's time, one part in so many is kept for stating what was found, and allowed to one call. */
enum { STATING_SHARE = 5, CALL_SHARE = 4 };

static struct watch *watch;
static int64_t stopping_time, patience_ms;
/* When the guarded call was first seen by a tick, on both clocks; 0 until then. */
static volatile int64_t call_seen, call_seen_processor;
static volatile sig_atomic_t out_of_time;
static const char *volatile refusal;

bool watch_learn(struct watch *shared)
{
    struct casualty casualty = {shared->current.subject, shared->current.type, shared->ending};
    shared->current.subject = NULL;
    shared->ending = END_UNKNOWN;
    if (!casualty.subject || shared->casualty_count == CASUALTY_LIMIT)
        return false;
    shared->casualties[shared->casualty_count++] = casualty;
    return true;
}

_Noreturn void watchdog_end(enum ending ending)
{
    watch->ending = ending;
    syscall(SYS_futex, &watch->ending, FUTEX_WAKE, 1, NULL, NULL, 0);
    _exit(0);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    watchdog_end(END_CRASHED);
}

static int64_t processor_ms(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    KEEP_ERRNO;
    if (now_ms() >= stopping_time)
        out_of_time = true;
    if (!watch->current.subject)
        return;
    if (!call_seen) {
        call_seen = now_ms();
        call_seen_processor = processor_ms();
    }
    /* Processor time is the fairer limit on a busy machine, but a read can wait without using any. */
    if (processor_ms() - call_seen_processor > LONGEST_CALL_MS || now_ms() - call_seen > patience_ms)
        watchdog_end(END_LOOPED);
}

static void on_refused_call(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RAX] = -EPERM;
    switch (info->si_syscall) {
    case SYS_futex:
        /* No other thread is left to wake it. */
    case SYS_pause:
    case SYS_rt_sigsuspend:
        watchdog_end(END_BLOCKED);
    case SYS_tgkill:
        watchdog_end(END_CRASHED);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_select:
    case SYS_pselect6:
    case SYS_poll:
    case SYS_ppoll:
        registers[REG_RAX] = 0;
        refusal = "waits";
        break;
    case SYS_write:
    case SYS_pwrite64:
        /* As if it had been written, so that the code goes on to return its result. */
        registers[REG_RAX] = registers[REG_RDX];
        refusal = "writes to a file";
        break;
    case SYS_open:
    case SYS_openat:
        refusal = "opens a file or a device for writing";
        break;
    case SYS_ioctl:
        refusal = "calls a device driver";
        break;
    default:
        refusal = "acts outside the process";
    }
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, NULL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}

void watchdog_start(struct watch *shared)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    watch = shared;
    int64_t left = watch->deadline - now_ms();
    stopping_time = watch->deadline - left / STATING_SHARE;
    patience_ms = left / CALL_SHARE;

    sigaltstack(&(stack_t){.ss_sp = pages_create(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES}, NULL);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        handle(faults[i], on_fault);
    handle(SIGSYS, on_refused_call);

    const struct timeval tick = {.tv_usec = TICK_MS * 1000};
    handle(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
}

bool clone_out_of_time(void)
{
    return out_of_time;
}

static const char *describe_ending(enum ending ending)
{
    if (ending == END_BLOCKED)
        return "blocks";
    return ending == END_LOOPED ? "does not return in time" : "crashes";
}

const char *guard_enter(const PyObject *subject)
{
    size_t alike = 0;
    for (size_t i = 0; i < watch->casualty_count; i++) {
        const struct casualty *casualty = &watch->casualties[i];
        alike += casualty->type == type_of(subject);
        if (casualty->subject == subject || alike == CASUALTIES_TO_SKIP_TYPE)
            return describe_ending(casualty->ending);
    }
    refusal = NULL;
    call_seen = 0;
    watch->current.type = type_of(subject);
    watch->current.subject = subject;
    return NULL;
}

const char *guard_leave(PyObject *error)
{
    watch->current.subject = NULL;
    return !watch->filtered && is_instance(error, *PyExc_OSError) ? "acts outside the process" : refusal;
}
