#include "agent/python/pickle/roots.h"

#include "agent/python/names.h"

static bool on_route(const struct journey *journey, const char *name)
{
    return same_text(journey->route->name, name);
}

/* What the user handed over, where the library pickles it piece by piece or among things of its own. */
static PyObject *whole_of(struct walk *walk, const struct stack *stack, const struct journey *journey)
{
    static const char *const sent_to_workers[] = {"dataset", "collate_fn", "worker_init_fn", NULL};
    if (journey->entry < 0)
        return NULL;
    const struct frame *entry = &stack->frames[journey->entry];
    if (on_route(journey, "loader")) {
        PyObject *loader = frame_variable(entry, "loader");
        walk->root_fields = loader ? sent_to_workers : NULL;
        return loader;
    }
    if (!on_route(journey, "collective"))
        return NULL;
    PyObject *list = frame_variable(entry, "object_list");
    return same_text(entry->function, "all_gather_object") ? NULL
           : list                                          ? list
                  : frame_variable(entry, "scatter_object_input_list");
}

static PyObject *take_from_frame(struct walk *walk, const struct frame *frame)
{
    if (walk->method != BY_PYTHON_PICKLER) {
        walk->memo = frame_variable(frame, "memo");
        return frame_variable(frame, "x");
    }
    walk->pickler = frame_variable(frame, "self");
    walk->protocol = (int)int_of(own_attribute(walk->pickler, "proto"), 2);
    return own_attributes(walk->pickler) ? frame_variable(frame, "obj") : NULL;
}

/* A temporary such as `{"model": model}` is gone, but the variables that it was made from are not. */
static bool walk_mentioned_variables(struct walk *walk, const struct frame *frame)
{
    PyObject *scopes[] = {frame_variables(frame), frame->globals}, *name, *value;
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        for (ssize_t at = 0; scopes[i] && PyDict_Next(scopes[i], &at, &name, &value);) {
            if (is_atom(value) || is_instance(value, PyModule_Type) || !frame_mentions(frame, text_of(name)))
                continue;
            walk_run(walk, value);
            if (best_match(walk) >= MATCH_EXACT)
                return true;
        }
    }
    return false;
}

static bool walk_late(struct walk *walk, const struct incident *incident, const struct journey *journey,
                      struct capture *capture)
{
    const struct pickle_call *call = &incident->call;
    if (call->object) {
        walk_run(walk, call->object);
        if (best_match(walk) >= MATCH_EXACT && call->distinction == shape_hash(call->object))
            return true;
    }
    bool same_error_there = call->object && best_match(walk) >= MATCH_EXACT &&
                            variable_name(&incident->stack, journey->start, call->object);
    if (!same_error_there && (journey->start >= incident->stack.count ||
                              !walk_mentioned_variables(walk, &incident->stack.frames[journey->start])))
        return false;
    fact_note(capture, NOTE_INFERRED,
              "the objects were examined only when the error was shown; the root is a variable that gives "
              "the same error");
    walk->finished = false;
    return true;
}

bool walk_failed_call(struct walk *walk, const struct incident *incident, const struct journey *journey,
                      struct capture *capture)
{
    const struct pickle_call *call = &incident->call;
    walk->method = journey->method;
    walk->error = incident->exception;
    walk->pickler = call->self;
    walk->protocol = call->protocol;
    walk->spawning = call->late && (on_route(journey, "start") || on_route(journey, "loader"));
    PyObject *root = walk->method == BY_C_PICKLER
                         ? call->object
                         : take_from_frame(walk, &incident->stack.frames[journey->start]);
    /* A pickler that has been freed is made again, since it is multiprocessing's that knows about tensors. */
    if (!walk->pickler && call->late && journey->entry >= 0 &&
        frame_is(&incident->stack.frames[journey->start], "multiprocessing.reduction", NULL))
        walk->pickler =
            guarded_call(
                Py_None, module_global("multiprocessing.reduction", "ForkingPickler"),
                Py_BuildValue("(O)", guarded_call(Py_None, module_global("_io", "BytesIO"), NULL).value))
                .value;
    PyObject *whole = whole_of(walk, &incident->stack, journey);
    if (!whole && walk->method == BY_C_PICKLER && call->late)
        return walk_late(walk, incident, journey, capture);
    if (whole || root)
        walk_run(walk, whole ? whole : root);
    return whole || root;
}

/* Executor.map() sends the function inside a partial of its own, which runs a chunk of calls. */
static bool runs_chunks(PyObject *object)
{
    return is_a(object, "functools", "partial") &&
           guarded_attribute(object, "func") == module_global("concurrent.futures.process", "_process_chunk");
}

static bool is_librarys_wrapper(PyObject *object)
{
    const char *module = class_module(type_of(object));
    return in_package(module, "multiprocessing") || in_package(module, "concurrent") ||
           in_package(module, "joblib") || in_package(module, "loky") ||
           in_package(module, "torch.distributed.rpc") || type_of(object) == PyMethod_Type ||
           runs_chunks(object);
}

/* Whether the object at that step is a call's `*args` or `**kwargs`, or a batch of calls. */
static bool holds_arguments(const struct trail *trail, size_t at)
{
    const struct step *step = &trail->steps[at];
    const PyObject *type = type_of(step->object);
    if (type == PyTuple_Type || at == 0)
        return type == PyTuple_Type || type == PyList_Type;
    if (type == PyList_Type)
        return same_text(step->text, ".items");
    /* In a tuple, the keywords come last, and after the positional arguments. */
    PyObject *call = step[-1].object;
    ssize_t count = item_count(call);
    return type == PyDict_Type &&
           (strstr(step->text, "kwargs") || (count >= 3 && item_at(call, count - 1) == step->object &&
                                             type_of(item_at(call, count - 2)) == PyTuple_Type));
}

/* Pool's worker sends (job, index, (True, result)). With map(), and under joblib, the result is a batch. */
static bool holds_result(const struct trail *trail, size_t at, const struct incident *incident,
                         const struct journey *journey)
{
    const struct frame *worker = &incident->stack.frames[journey->entry];
    size_t depth = same_text(worker->function, "worker") ? 2 : 1;
    if (at != depth)
        return at < depth;
    const char *task = text_of(builtin_member(frame_variable(worker, "func"), "__name__"));
    PyObject *call =
        journey->entry + 1 < incident->stack.count ? frame_variable(worker + 1, "call_item") : NULL;
    return type_of(trail->steps[at].object) == PyList_Type &&
           (strstr(task, "mapstar") || strstr(worker->module, "loky") ||
            runs_chunks(own_attribute(call, "fn")));
}

static bool all_go_on_alike(const struct suspects *suspects, size_t at)
{
    for (size_t i = 0; i < suspects->count; i++) {
        const struct trail *trail = &suspects->items[i].trail;
        if (at + 1 >= trail->spelled ||
            trail->steps[at + 1].node != suspects->items[0].trail.steps[at + 1].node)
            return false;
    }
    return true;
}

size_t users_root(const struct walk *walk, const struct suspects *suspects, const struct incident *incident,
                  const struct journey *journey)
{
    if (!suspects->count)
        return 0;
    const struct trail *trail = &suspects->items[0].trail;
    if (walk->root_fields)
        return all_go_on_alike(suspects, 0) && same_text(trail->steps[1].text, ".dataset");
    bool is_list = on_route(journey, "collective") && strstr(journey->route->function, "_list");
    size_t at = 0;
    for (; (journey->route->wraps || (is_list && at == 0)) && all_go_on_alike(suspects, at); at++) {
        PyObject *object = trail->steps[at].object;
        if (is_librarys_wrapper(object))
            continue;
        bool wrapper = on_route(journey, "result") ? holds_result(trail, at, incident, journey)
                                                   : holds_arguments(trail, at);
        if (!wrapper || (at > 0 && on_route(journey, "batch")))
            break;
        const char *name = variable_name(&incident->stack, journey->start, object);
        if (name && !strpbrk(name, ".["))
            break;
    }
    return at;
}
