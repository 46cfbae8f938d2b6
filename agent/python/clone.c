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
#include "agent/python/watchdog.h"
#include "agent/signals/watch.h"

enum { RECURSION_MARGIN = 200, PROFILE_CALL = 0, DEPUTY_GRACE_MS = 500, STRAY_RETRIES = 5 };

static bool is_deputy;
/* The process, while one of its threads is stopping the world. A forked child's is not its own. */
static _Atomic int stopper;

static void nap(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static bool in_subinterpreter(void)
{
    return PyInterpreterState_Get && PyInterpreterState_Get() != PyInterpreterState_Main();
}

/*
 * Without a GIL, other threads must be brought to rest. Only 3.13 cannot do that without running the
 * program's at-fork hooks.
 */
static void stop_the_world(void)
{
    /* A second thread must not queue for the interpreter's lock, which the clone would then hand to it. */
    while (atomic_exchange(&stopper, getpid()) == getpid()) {
        PyThreadState *state = PyEval_SaveThread();
        nap(1);
        PyEval_RestoreThread(state);
    }
    if (_PyEval_StopTheWorld)
        _PyEval_StopTheWorld(PyInterpreterState_Get());
    else
        PyOS_BeforeFork();
}

static void start_the_world(void)
{
    if (_PyEval_StopTheWorld)
        _PyEval_StartTheWorld(PyInterpreterState_Get());
    else
        PyOS_AfterFork_Parent();
    stopper = 0;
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

static int refuse_call(PyObject *self, PyObject *frame, int event, PyObject *value)
{
    (void)self, (void)frame, (void)value;
    if (event != PROFILE_CALL)
        return 0;
    PyErr_SetString(*PyExc_RuntimeError, "not run in a clone");
    return -1;
}

/* The other threads are gone, and the interpreter must not wait for them. */
static void revive_interpreter(void)
{
    /* Without a GIL it is enough that they count as detached. */
    if (python.free_threaded && _PyEval_StopTheWorld) {
        start_the_world();
        return;
    }
    PyObject *importer = loaded_module("_imp");
    /* From 3.13 on, the interpreter expects a child to be born holding the import lock. */
    if (python.minor >= 13 && PyObject_CallMethod(importer, "lock_held", NULL) == Py_False)
        PyObject_CallMethod(importer, "acquire_lock", NULL);
    /* At-fork hooks would rewrite the objects under study; threading's empties every Thread. */
    if (!python.free_threaded)
        PyEval_SetProfile(refuse_call, NULL);
    if (PyOS_AfterFork_Child)
        PyOS_AfterFork_Child();
    else
        PyOS_AfterFork();
}

static void prepare_interpreter(void)
{
    if (PyGC_Disable)
        PyGC_Disable();
    if (!in_subinterpreter())
        revive_interpreter();
    /* Without a GIL these stop the world, whose lock may have been handed to a thread that is gone. */
    if (!python.free_threaded) {
        PyEval_SetProfile(NULL, NULL);
        PyEval_SetTrace(NULL, NULL);
    }
    PyErr_Clear();
    if (!PyGC_Disable)
        PyObject_CallMethod(PyImport_ImportModule("gc"), "disable", NULL);
    PyErr_Clear();
    PyObject_SetAttrString(loaded_module("sys"), "dont_write_bytecode", Py_True);
    Py_SetRecursionLimit(Py_GetRecursionLimit() + RECURSION_MARGIN);
    PyErr_Clear();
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
        syscall(SYS_futex, ending, FUTEX_WAIT, 0, &(struct timespec){.tv_nsec = 5000000}, NULL, 0);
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
    /* The reporter's examiners come next, under the same deadline. */
    watch->deadline = capture->deadline - (capture->deadline - now_ms()) / 8;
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
