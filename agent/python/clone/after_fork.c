#include "agent/python/clone/after_fork.h"

#include <stdatomic.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

#include "agent/core/objects.h"
#include "agent/python/api/values.h"

enum { RECURSION_MARGIN = 200, PROFILE_CALL = 0, MAIN_INTERPRETER = 0, POLL_NS = 1000000 };
enum { RUNTIME_WORDS_SEARCHED = 160, INTERPRETER_WORDS_SEARCHED = 4096, LOWEST_ADDRESS = 1 << 16 };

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

/*
 * After a fork the interpreter destroys all the others, which crashes or hangs. Its runtime has the head of
 * their list just before the main one, which is the list's last, so this takes them off it.
 */
static void hide_subinterpreters(void)
{
    void **runtime = find_symbol("_PyRuntime");
    void *(*first)(void) = find_symbol("PyInterpreterState_Head");
    if (!runtime || !first || !PyInterpreterState_Main || first() == PyInterpreterState_Main())
        return;
    for (size_t i = 0; i < RUNTIME_WORDS_SEARCHED; i++)
        if (runtime[i] == first() && runtime[i + 1] == PyInterpreterState_Main())
            runtime[i] = runtime[i + 1];
}

static bool is_list_that_ends_with(uintptr_t address, PyObject *last)
{
    PyObject *type = NULL;
    if (address % sizeof type || address < LOWEST_ADDRESS ||
        !peek(address + python.header - sizeof type, &type, sizeof type))
        return false;
    /* The list may have been freed, so its size and its items are read with the same care. */
    struct {
        ssize_t size;
        uintptr_t items;
    } list = {0};
    PyObject *item = NULL;
    return type == PyList_Type && peek(address + python.header, &list, sizeof list) && list.size > 0 &&
           peek(list.items + (list.size - 1) * sizeof item, &item, sizeof item) && item == last;
}

/*
 * A hook that is written in C, such as memray's, expects fork() to have prepared for it. The interpreter does
 * not expose its list of hooks, so this adds a marker to the list and looks for that.
 */
static void forget_at_fork_hooks(void)
{
    PyObject *add = module_global("posix", "register_at_fork"), *marker = PyDict_Type;
    if (!add || !PyInterpreterState_Main ||
        !PyObject_Call(add, Py_BuildValue("()"), Py_BuildValue("{sO}", "after_in_child", marker)))
        return;
    uintptr_t *word = PyInterpreterState_Main(), page_size = getauxval(AT_PAGESZ);
    for (size_t i = 0; i < INTERPRETER_WORDS_SEARCHED; i++) {
        bool starts_page = (uintptr_t)&word[i] % page_size == 0;
        if (starts_page && !peek((uintptr_t)&word[i], &(char){0}, 1))
            return;
        if (is_list_that_ends_with(word[i], marker)) {
            word[i] = 0;
            return;
        }
    }
}

/* The other threads are gone, and the interpreter must not wait for them. */
static void reinitialize_interpreter(void)
{
    /* Without a GIL, it is enough that the other threads count as detached. */
    if (python.free_threaded && _PyEval_StopTheWorld) {
        start_the_world();
        return;
    }
    hide_subinterpreters();
    forget_at_fork_hooks();
    PyErr_Clear();
    PyObject *importer = loaded_module("_imp");
    /* From 3.13 on, the interpreter expects a child to be born holding the import lock. */
    if (python.minor >= 13 && PyObject_CallMethod(importer, "lock_held", NULL) == Py_False)
        PyObject_CallMethod(importer, "acquire_lock", NULL);
    /* Old releases call threading's hook by name, and it would empty every Thread under study. */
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
        reinitialize_interpreter();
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
