#include "agent/python/late.h"

#include <time.h>

#include "agent/core/objects.h"
#include "agent/python/hooks.h"

enum { START_PATIENCE_MS = 2000 };

static int install(void *unused)
{
    (void)unused;
    hooks_install();
    OWNED PyObject *names = PySequence_List(PyImport_GetModuleDict());
    for (ssize_t i = 0; i < item_count(names); i++)
        operations_imported(text_of(item_at(names, i)));
    PyErr_Clear();
    return 0;
}

/* An interpreter that is starting has got past the point at which the agent would have entered it. */
static bool await_start(void)
{
    for (int64_t until = now_ms() + START_PATIENCE_MS; !Py_IsInitialized() && now_ms() < until;)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    return Py_IsInitialized();
}

bool hook_running_python(void)
{
    if (!api_bind())
        return !find_symbol("PyImport_Inittab");
    if (!await_start())
        return false;
    /* 3.6 has no GIL until a thread is started. Its main thread makes this call before its next line. */
    int (*has_gil)(void) = python.minor == 6 ? find_symbol("PyEval_ThreadsInitialized") : NULL;
    if (has_gil && !has_gil())
        return Py_AddPendingCall(install, NULL) == 0;
    int state = PyGILState_Ensure();
    install(NULL);
    PyGILState_Release(state);
    return true;
}
