/*
 * Gets control inside an interpreter, however it is linked and whatever its options: the table of built-in
 * modules is plain data, and importlib initializes `posix` before it runs anything else.
 */
#include "agent/attach/attach.h"
#include "agent/core/objects.h"
#include "agent/python/hooks.h"
#include "agent/python/incident.h"
#include "agent/python/patch.h"
#include "agent/python/summaries.h"

static PyObject *(*posix_init)(void);
static struct original exec_builtin, exec_dynamic, exit_now, sleep_now;

/* Neither runs a pending call first, and the first runs no destructor either. */
static PyObject *exit_hook(PyObject *self, void *a, void *b, void *c, void *d)
{
    summaries_finish();
    return exit_now.function(self, a, b, c, d);
}

static PyObject *sleep_hook(PyObject *self, void *a, void *b, void *c, void *d)
{
    summaries_print();
    return sleep_now.function(self, a, b, c, d);
}

static void patch_module(const char *name)
{
    if (same_text(name, "_pickle"))
        hooks_patch_pickle();
    else if (same_text(name, "posix"))
        patch_method(module_global(name, "_exit"), exit_hook, &exit_now);
    else if (same_text(name, "time"))
        patch_method(module_global(name, "sleep"), sleep_hook, &sleep_now);
}

static PyObject *after_import(PyObject *result, PyObject *module)
{
    KEEP_ERRNO;
    if (result && is_instance(module, PyModule_Type)) {
        const char *name = text_of(dict_item(PyModule_GetDict(module), "__name__"));
        patch_module(name);
        operations_imported(name);
    }
    return result;
}

static PyObject *exec_builtin_hook(PyObject *self, void *module, void *b, void *c, void *d)
{
    return after_import(exec_builtin.function(self, module, b, c, d), module);
}

static PyObject *exec_dynamic_hook(PyObject *self, void *module, void *b, void *c, void *d)
{
    return after_import(exec_dynamic.function(self, module, b, c, d), module);
}

void hooks_install(void)
{
    KEEP_ERRNO;
    incidents_start();
    patch_method(module_global("_imp", "exec_builtin"), exec_builtin_hook, &exec_builtin);
    patch_method(module_global("_imp", "exec_dynamic"), exec_dynamic_hook, &exec_dynamic);
    hooks_patch_rendering();
    patch_module("_pickle");
    patch_module("posix");
    patch_module("time");
    operations_install();
}

static PyObject *boot(void)
{
    hooks_install();
    return posix_init();
}

/* Replaces an entry in place, because sys.builtin_module_names would show a new one. */
__attribute__((constructor)) static void enter(void)
{
    KEEP_ERRNO;
    if (posix_init || !api_bind() || Py_IsInitialized())
        return;
    for (struct py_inittab *entry = *PyImport_Inittab; entry->name; entry++) {
        if (same_text(entry->name, "posix")) {
            posix_init = entry->init;
            entry->init = boot;
        }
    }
}

/*
 * Every shared object's _init() calls this, which announces a libpython that is opened later. Wrapping
 * dlopen() instead would break its callers' $ORIGIN.
 */
EXPORTED void __gmon_start__(void)
{
    attach_notice_library();
    struct object caller;
    if (!posix_init && object_containing(__builtin_return_address(0), &caller) &&
        object_symbol(&caller, "PyImport_Inittab"))
        enter();
}
