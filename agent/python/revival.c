#include "agent/python/revival.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "agent/python/values.h"

enum { RECURSION_MARGIN = 200, PROFILE_CALL = 0, MAIN_INTERPRETER = 0, POLL_NS = 1000000 };

/* The process, while one of its threads is stopping the world. A forked child's is not its own. */
static _Atomic int stopper;

static bool in_subinterpreter(void)
{
    return PyInterpreterState_Get && PyInterpreterState_Get() != PyInterpreterState_Main();
}

/* Only 3.13 cannot do this without running the program's at-fork hooks. */
void stop_the_world(void)
{
    /* A second thread must not queue for the interpreter's lock, which the clone would then hand to it. */
    while (atomic_exchange(&stopper, getpid()) == getpid()) {
        PyThreadState *state = PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        PyEval_RestoreThread(state);
    }
    if (!_PyEval_StopTheWorld) {
        PyOS_BeforeFork();
        return;
    }
    _PyEval_StopTheWorld(PyInterpreterState_Get());
    /*
     * The last thread to stop says so while it holds the lock on the list of interpreters, which a clone made
     * now would wait for in vain. Looking one up waits until that lock is free.
     */
    if (_PyInterpreterState_LookUpID)
        _PyInterpreterState_LookUpID(MAIN_INTERPRETER);
}

void start_the_world(void)
{
    if (_PyEval_StopTheWorld)
        _PyEval_StartTheWorld(PyInterpreterState_Get());
    else
        PyOS_AfterFork_Parent();
    stopper = 0;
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

void prepare_interpreter(void)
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
