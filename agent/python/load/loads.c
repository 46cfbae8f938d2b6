/*
 * Recognizes a failed load, and finds what it was reading (loads.h).
 */
#include "agent/python/load/loads.h"

#include "agent/core/words.h"
#include "agent/python/clone.h"
#include "agent/python/load/input.h"
#include "agent/python/names.h"
#include "agent/python/operation.h"

enum {
    CHAIN_LIMIT = 8,
    /* Reading a larger pickle takes too long for an error that may yet be handled quietly. */
    MAX_EAGER_BYTES = 16 << 20,
};

enum loader_trait {
    TAKES_BYTES = 1,
    /* Another loader hands the whole file over to it, and not a part. */
    TAKES_OVER = 2,
};

static const struct loader {
    const char *package, *function, *parameter, *api;
    enum loader_trait traits;
} loaders[] = {
    {"torch.serialization", "load", "f", "torch.load", 0},
    {"torch.jit", "load", "f", "torch.jit.load", TAKES_OVER},
    {"torch.jit", "_load_for_lite_interpreter", "f", "torch.jit.mobile._load_for_lite_interpreter", 0},
    {"torch.export", "load", "f", "torch.export.load", 0},
    {"torch._export", "load", "f", "torch.export.load", 0},
    {"torch.package.package_importer", "__init__", "self", "torch.package.PackageImporter", 0},
    {"safetensors.torch", "load_file", "filename", "safetensors.torch.load_file", TAKES_OVER},
    {"safetensors.torch", "load", "data", "safetensors.torch.load", TAKES_BYTES},
    {"safetensors.numpy", "load_file", "filename", "safetensors.numpy.load_file", 0},
    {"joblib", "load", "filename", "joblib.load", 0},
    {"dill", "load", "file", "dill.load", 0},
    {"dill", "loads", "str", "dill.loads", TAKES_BYTES},
    {"pickle", "_load", "file", "pickle.load", 0},
    {"pickle", "_loads", "s", "pickle.loads", TAKES_BYTES},
};

static const struct loader *loader_of(const struct frame *frame)
{
    for (const struct loader *loader = loaders; loader < loaders + COUNT_OF(loaders); loader++)
        if (frame_is(frame, loader->package, loader->function) &&
            same_text(frame_first_parameter(frame), loader->parameter))
            return loader;
    return NULL;
}

/* Loaders read their parts with other loaders. The one that matters is the one that was given the file. */
static const struct loader *find_loader(const struct stack *stack, int *entry)
{
    const struct loader *chosen = NULL;
    for (int i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (chosen && (chosen->traits & TAKES_OVER || frame_is_user(frame)))
            break;
        if (frame_is(frame, "torch.storage", "_load_from_bytes")) {
            chosen = NULL;
            *entry = -1;
        }
        const struct loader *loader = loader_of(frame);
        if (loader) {
            chosen = loader;
            *entry = i;
        }
    }
    return chosen;
}

static bool is_missing_name(PyObject *exception)
{
    return is_instance(exception, *PyExc_ImportError) || is_instance(exception, *PyExc_AttributeError);
}

/* Mistakes in the call itself, for which the error says all that there is to say. */
static bool needs_no_report(const struct incident *incident, int entry)
{
    PyObject *exception = incident->exception;
    const struct stack *stack = &incident->stack;
    if (is_a(exception, "builtins", "FileNotFoundError") || is_a(exception, "builtins", "PermissionError") ||
        is_a(exception, "builtins", "IsADirectoryError") || is_a(exception, "builtins", "NotADirectoryError"))
        return true;
    if (entry < 0)
        return false;
    bool from_entry = entry == 0 && stack->unwound > 0;
    return (from_entry && has_prefix(exception_text(exception), "The provided filename")) ||
           stack_innermost(stack, "torch.serialization", "_check_seekable") >= 0;
}

static bool fails_in_loader(PyObject *exception)
{
    OWNED PyObject *traceback = PyException_GetTraceback(exception);
    struct stack stack;
    stack_init(&stack, traceback);
    int entry = -1;
    bool found = find_loader(&stack, &entry) != NULL;
    stack_deinit(&stack);
    return found;
}

static bool is_followed_by_load(PyObject *exception, PyObject *latest)
{
    bool followed = false;
    for (int i = 0; i < CHAIN_LIMIT && is_kind(latest, TYPE_EXCEPTION); i++) {
        if (latest == exception)
            return followed;
        followed = followed || (exception_origin(latest) && fails_in_loader(latest));
        latest = exception_origin(latest);
    }
    return false;
}

/* A program that tried one loader and then another shows both errors. Only the last is its failure. */
static bool was_first_attempt(PyObject *exception)
{
    OWNED PyObject *type = NULL;
    OWNED PyObject *handled = NULL;
    OWNED PyObject *traceback = NULL;
    PyErr_GetExcInfo(&type, &handled, &traceback);
    return is_followed_by_load(exception, handled) ||
           is_followed_by_load(exception, module_global("sys", "last_value"));
}

static struct input input_of_call(const struct pickle_call *call)
{
    return call->function == PICKLE_LOADS     ? input_of_bytes(call->object)
           : call->function == UNPICKLER_LOAD ? input_of_unpickler(call->self)
                                              : input_of_stream(call->file);
}

/* Decides on an error that is leaving the C unpickler, while its file is still open. */
static bool accept_unpickling(const struct incident *incident, struct recognition *found)
{
    const struct stack *stack = &incident->stack;
    const struct frame *caller = stack->unwound < stack->count ? &stack->frames[stack->unwound] : NULL;
    /* These read a pickle inside a format of their own. */
    if (caller && (frame_is(caller, "torch.serialization", NULL) || frame_is(caller, "numpy", NULL)))
        return false;
    /* A pipe that ends early is the echo of a failure in the process at its other end. */
    if (caller && frame_is(caller, "multiprocessing", NULL) && !is_missing_name(incident->exception))
        return false;
    struct input input = input_of_call(&incident->call);
    if (is_a(incident->exception, "builtins", "TypeError") && !input.path && !input.address)
        return false;
    bool may_end_a_loop = is_a(incident->exception, "builtins", "EOFError") && input.position > 0;
    found->distinction = input_remember(&input);
    found->timing = may_end_a_loop || input.size > MAX_EAGER_BYTES ? EXAMINE_WHEN_SHOWN : EXAMINE_NOW;
    return true;
}

/* The argument is often a temporary. A Path keeps its text once it has been asked for it. */
static uint64_t remember_path(PyObject *path)
{
    const char *text = text_of(is_kind(path, TYPE_STR) ? path : builtin_member(path, "_str"));
    return input_remember(&(struct input){*text ? text : NULL, .descriptor = -1, .size = -1, .position = -1});
}

static const char *api_without_frames(const struct incident *incident)
{
    switch (incident->call.function) {
    case PICKLE_LOAD:
        return "pickle.load";
    case PICKLE_LOADS:
        return "pickle.loads";
    case UNPICKLER_LOAD:
        return "pickle.Unpickler.load";
    case PICKLE_NONE:
        return (incident->call.file || incident->call.late) &&
                       same_text(type_name(incident->exception), "SafetensorError")
                   ? "safetensors.safe_open"
                   : NULL;
    default:
        return NULL;
    }
}

/* torch.export.load logs why the current format failed, tries the old one, and raises that error instead. */
static struct {
    const PyObject *frame;
    char message[512];
} logged;

static void remember_logged_error(const struct incident *incident, int entry)
{
    if (entry < 0 || entry != incident->stack.unwound - 1)
        return;
    logged.frame = incident->stack.frames[entry].object;
    *logged.message = '\0';
    words_add(logged.message, sizeof logged.message, exception_text(incident->exception));
}

static bool recognize(const struct incident *incident, struct recognition *found)
{
    const struct loader *loader = find_loader(&incident->stack, &found->entry);
    found->operation = "load";
    found->api = loader ? loader->api : api_without_frames(incident);
    found->data = loader;
    found->timing = EXAMINE_NOW;
    if (!found->api || incident->seen == SEEN_NATIVE)
        return found->api != NULL;
    if (needs_no_report(incident, found->entry))
        return false;
    if (incident->seen == SEEN_RAISED && !loader && incident->call.function == PICKLE_NONE)
        found->distinction = remember_path(incident->call.file);
    if (incident->seen == SEEN_RAISED)
        return loader || incident->call.function == PICKLE_NONE || accept_unpickling(incident, found);
    if (same_text(found->api, "torch.export.load"))
        remember_logged_error(incident, found->entry);
    if (was_first_attempt(incident->exception))
        found->entry = incident->stack.count - 1;
    return true;
}

static struct input find_input(const struct incident *incident, const struct recognition *found)
{
    const struct loader *loader = found->data;
    const struct pickle_call *call = &incident->call;
    struct input input;
    if (loader) {
        const char *parameter = same_text(loader->parameter, "self") ? "file_or_buffer" : loader->parameter;
        PyObject *given = frame_variable(&incident->stack.frames[found->entry], parameter);
        return loader->traits & TAKES_BYTES ? input_of_bytes(given) : input_of(given);
    }
    if (call->late && input_recall(call->distinction, &input))
        return input;
    return call->file ? input_of(call->file) : input_of_call(call);
}

/* The unpickler asks a new object for __setstate__ before it has any attribute. */
static void state_recursion(const struct incident *incident, struct capture *capture)
{
    const struct stack *stack = &incident->stack;
    int at = 0;
    while (at < stack->count &&
           !(same_text(stack->frames[at].function, "__getattr__") && at + 2 < stack->count &&
             stack->frames[at + 2].code == stack->frames[at].code))
        at++;
    if (at == stack->count || !is_instance(incident->exception, *PyExc_RecursionError))
        return;
    const struct frame *frame = &stack->frames[at];
    PyObject *object = frame_variable(frame, frame_first_parameter(frame));
    fact_object(capture, "recursion");
    fact_text(capture, "class",
              object ? clone_format("%s.%s", class_module(type_of(object)), type_name(object)) : NULL);
    fact_text(capture, "file", frame->file);
    fact_int(capture, "line", frame->line);
    fact_end(capture);
}

static void gather(const struct incident *incident, const struct recognition *found, struct capture *capture)
{
    const struct stack *stack = &incident->stack;
    const struct frame *entry = found->data ? &stack->frames[found->entry] : NULL;
    struct input input = find_input(incident, found);
    input_state(&input, capture);
    state_placement(entry, stack, capture);
    if (same_text(found->api, "torch.load"))
        state_torch_load(entry, stack, incident->exception, capture);
    if (incident->seen == SEEN_NATIVE)
        return;
    fact_object(capture, "load");
    fact_bool(capture, "pipe", !entry && stack_innermost(stack, "multiprocessing", NULL) >= 0 && !input.path);
    state_recursion(incident, capture);
    fact_text(capture, "logged_error",
              entry && entry->object == logged.frame && same_text(found->api, "torch.export.load")
                  ? logged.message
                  : NULL);
    fact_end(capture);
    state_imports(incident->exception, capture);
}

static const struct operation loads = {.recognize = recognize, .gather = gather};
REGISTER_OPERATION(loads);
