/*
 * A call that torch.jit no longer has. States `removed_call`: {name, caller: the module that asked for it,
 * version?: that of the caller's package}.
 */
#include "agent/python/clone.h"
#include "agent/python/operation.h"

static const struct removed_call {
    const char *api, *operation;
} removed_calls[] = {
    {"torch.jit.fork", "script"},
    {"torch.jit.freeze", "script"},
    {"torch.jit.interface", "script"},
    {"torch.jit.load", "load"},
    {"torch.jit.optimize_for_inference", "script"},
    {"torch.jit.save", "save"},
    {"torch.jit.script", "script"},
    {"torch.jit.script_method", "script"},
    {"torch.jit.set_fusion_strategy", "script"},
    {"torch.jit.trace", "trace"},
    {"torch.jit.trace_module", "trace"},
    {"torch.jit.wait", "script"},
};

static const char *name_of(const struct removed_call *call)
{
    return call->api + strlen("torch.jit.");
}

/* The name that torch.jit was asked for, with the rest of the message. The wording is the interpreter's. */
static const char *wanted_name(PyObject *exception)
{
    static const char no_attribute[] = "module 'torch.jit' has no attribute '";
    static const char no_import[] = "cannot import name '";
    const char *message = exception_text(exception);
    if (has_prefix(message, no_attribute))
        return message + strlen(no_attribute);
    return has_prefix(message, no_import) && strstr(message, "' from 'torch.jit'")
               ? message + strlen(no_import)
               : NULL;
}

static bool recognize(const struct incident *incident, struct recognition *found)
{
    PyObject *exception = incident->exception;
    if (!is_instance(exception, *PyExc_AttributeError) && !is_instance(exception, *PyExc_ImportError))
        return false;
    const char *name = incident->seen == SEEN_SHOWN ? wanted_name(exception) : NULL;
    /* A torch.jit that is still being imported lacks the same names, but lacks this one too. */
    if (!name || !module_global("torch.jit", "annotate"))
        return false;
    for (const struct removed_call *call = removed_calls; call < removed_calls + COUNT_OF(removed_calls);
         call++)
        if (has_prefix(name, name_of(call)) && name[strlen(name_of(call))] == '\'')
            *found = (struct recognition){call->operation, call->api, -1, .data = call};
    return found->data != NULL;
}

static void gather(const struct incident *incident, const struct recognition *found, struct capture *capture)
{
    const char *caller = incident->stack.count ? incident->stack.frames[0].module : "";
    const char *package = clone_format("%.*s", (int)strcspn(caller, "."), caller);
    fact_object(capture, "removed_call");
    fact_text(capture, "name", name_of(found->data));
    fact_text(capture, "caller", caller);
    fact_text(capture, "version", text_of(module_global(package, "__version__")));
    fact_end(capture);
}

static const struct operation removed = {.recognize = recognize, .gather = gather};
REGISTER_OPERATION(removed);
