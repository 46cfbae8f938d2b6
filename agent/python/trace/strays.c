/* Finds layers and weights that the model holds without having registered them. */
#include "agent/python/trace/attempt.h"

enum { STRAY_LIMIT = 1024, DEPTH_LIMIT = 5, ITEM_LIMIT = 1024, VISIT_LIMIT = 200000 };

struct stray {
    PyObject *value, *attribute, *holder;
    const struct member *owner;
    const char *steps;
    /* A module's hooks add to this dict whenever it, or a part of it, is called. */
    PyObject *calls;
};

struct strays {
    const struct attempt *attempt;
    PyObject *registered;
    size_t count, visits;
    struct stray found[STRAY_LIMIT];
};

static bool is_stray_tensor(const struct strays *strays, PyObject *tensor)
{
    return !PyDict_GetItem(strays->registered, identity(tensor)) &&
           guarded_attribute(tensor, "requires_grad") == Py_True;
}

static PyObject *weights_of(PyObject *module)
{
    return guarded_list(guarded_method(module, "parameters", NULL).value);
}

static bool is_stray_module(const struct strays *strays, PyObject *module)
{
    if (tree_find(&strays->attempt->tree, module))
        return false;
    PyObject *weights = weights_of(module);
    for (ssize_t i = 0; i < item_count(weights); i++)
        if (is_stray_tensor(strays, item_at(weights, i)))
            return true;
    /* The tracer can call a scripted module only through the model, weights or none. */
    return is_a(module, "torch.jit", "ScriptModule");
}

static void watch_calls(struct stray *stray)
{
    stray->calls = PyDict_New();
    PyObject *parts = guarded_list(guarded_method(stray->value, "modules", NULL).value);
    PyObject *hook = guarded_attribute(stray->calls, "__setitem__");
    for (ssize_t i = 0; i < item_count(parts) && i < ITEM_LIMIT; i++)
        if (!guarded_method(item_at(parts, i), "register_forward_pre_hook", hook).value)
            PyDict_SetItem(stray->calls, Py_None, Py_None);
}

/* An optimizer, a trainer or a logger has weights in it too, and the model does not compute with those. */
static bool may_hold_layers(PyObject *object)
{
    return !is_atom(object) && !is_instance(object, PyModule_Type) && !is_instance(object, PyType_Type) &&
           !is_a(object, "torch.optim", "Optimizer");
}

static void search(struct strays *strays, struct stray at, int depth);

static void search_member(struct strays *strays, struct stray at, PyObject *value, const char *step,
                          int depth)
{
    at.value = value;
    at.steps = clone_format("%s%s", at.steps, step);
    search(strays, at, depth + 1);
}

static void search(struct strays *strays, struct stray at, int depth)
{
    PyObject *object = at.value, *key, *value;
    if (is_instance(object, PyMethod_Type))
        object = at.value = builtin_member(object, "__self__");
    if (!object || depth == DEPTH_LIMIT || strays->count == STRAY_LIMIT || ++strays->visits > VISIT_LIMIT)
        return;
    if (is_tensor(object) || is_module(object)) {
        if (!(is_tensor(object) ? is_stray_tensor(strays, object) : is_stray_module(strays, object)))
            return;
        /* The replay may assign the attribute anew. */
        Py_IncRef(at.value);
        Py_IncRef(at.holder);
        strays->found[strays->count++] = at;
        return;
    }
    for (ssize_t i = 0; i < item_count(object) && i < ITEM_LIMIT; i++)
        if (may_hold_layers(item_at(object, i)))
            search_member(strays, at, item_at(object, i), clone_format("[%zd]", i), depth);
    bool is_dict = is_kind(object, TYPE_DICT);
    PyObject *table = is_dict ? object : own_attributes(object);
    for (ssize_t next = 0; table && next < ITEM_LIMIT && PyDict_Next(table, &next, &key, &value);)
        if (may_hold_layers(value))
            search_member(strays, at, value, is_dict ? step_key(key) : step_attribute(key), depth);
}

static void search_attributes(struct strays *strays, const struct member *owner, PyObject *attributes)
{
    PyObject *name, *value;
    for (ssize_t at = 0; attributes && PyDict_Next(attributes, &at, &name, &value);) {
        const char *text = text_of(name);
        if (may_hold_layers(value) && !same_text(text, "_modules") && !strstr(text, "_hooks"))
            search(strays, (struct stray){value, name, value, owner, "", NULL}, 0);
    }
}

static void add_registered(struct strays *strays, PyObject *table)
{
    PyObject *name, *tensor;
    for (ssize_t at = 0; is_kind(table, TYPE_DICT) && PyDict_Next(table, &at, &name, &tensor);)
        PyDict_SetItem(strays->registered, identity(tensor), Py_True);
}

struct strays *strays_find(const struct attempt *attempt)
{
    struct strays *strays = clone_allocate(sizeof *strays);
    strays->attempt = attempt;
    strays->registered = PyDict_New();
    const struct member *members = attempt->tree.members, *end = members + attempt->tree.count;
    for (const struct member *member = members; member < end; member++) {
        add_registered(strays, own_attribute(member->module, "_parameters"));
        add_registered(strays, own_attribute(member->module, "_buffers"));
    }
    for (const struct member *member = members; member < end && !clone_out_of_time(); member++) {
        if (is_a(member->module, "torch.jit", "ScriptModule"))
            continue;
        search_attributes(strays, member, own_attributes(member->module));
        if (!in_package(class_module(type_of(member->module)), "torch"))
            search_attributes(strays, member, own_attributes(type_of(member->module)));
    }
    for (struct stray *stray = strays->found; stray < strays->found + strays->count; stray++)
        if (is_module(stray->value))
            watch_calls(stray);
    return strays;
}

/* Whether any method but the constructor, of the owner or of a module above it, uses the attribute. */
static bool is_named(const struct stray *stray)
{
    for (const struct member *member = stray->owner; member; member = member->parent) {
        PyObject *methods = methods_of(member->module);
        for (ssize_t i = 0; i < item_count(methods); i++) {
            PyObject *code = builtin_member(item_at(methods, i), "__code__");
            if (!same_text(text_of(builtin_member(code, "co_name")), "__init__") &&
                code_uses(code, text_of(stray->attribute)))
                return true;
        }
    }
    return false;
}

/* Whether the failing frames have the stray in hand, or their statement names the attribute. */
static bool is_failing(const struct attempt *attempt, const struct stray *stray)
{
    for (int i = 0; i < attempt->frame; i++) {
        const struct frame *frame = &attempt->stack->frames[i];
        if (frame_receiver(frame) == stray->value)
            return true;
        if (stray->owner == attempt->site && same_place(frame_place(frame), attempt->code) &&
            frame_mentions(frame, text_of(stray->attribute)))
            return true;
    }
    return false;
}

static const char *stray_kind(PyObject *value)
{
    if (is_module(value))
        return "module";
    return guarded_attribute(value, "is_leaf") == Py_True ? "weight" : "result";
}

/* The outermost module that was running inside the site without being part of the model. */
static void state_outsider(const struct attempt *attempt)
{
    PyObject *outsider = NULL;
    int index = 0;
    for (int i = 0; i < attempt->frame; i++) {
        const struct frame *frame = &attempt->stack->frames[i];
        PyObject *receiver = frame_receiver(frame);
        if (tree_find(&attempt->tree, receiver))
            break;
        if (is_module(receiver) && !is_a(receiver, "torch.jit", "ONNXTracedModule")) {
            outsider = receiver;
            index = i;
        }
    }
    if (!outsider)
        return;
    trace_part(attempt->capture, "outsider");
    fact_text(attempt->capture, "type", type_name(outsider));
    fact_text(attempt->capture, "name", variable_name(attempt->stack, index + 1, outsider));
    trace_part_end(attempt->capture);
}

static bool is_in_history(PyObject *value, PyObject *history)
{
    PyObject *tensors = is_module(value) ? weights_of(value) : Py_BuildValue("[O]", value);
    for (ssize_t i = 0; i < item_count(tensors); i++)
        if (PyDict_GetItem(history, identity(item_at(tensors, i))) ||
            PyDict_GetItem(history, identity(guarded_attribute(item_at(tensors, i), "grad_fn"))))
            return true;
    return false;
}

void state_strays(const struct attempt *attempt, const struct strays *strays, PyObject *result)
{
    PyObject *history = history_of(strays->count ? result : NULL);
    struct capture *capture = attempt->capture;
    for (const struct stray *stray = strays->found; stray < strays->found + strays->count; stray++) {
        const char *holder =
            clone_format("%s%s", member_path(stray->owner), step_attribute(stray->attribute));
        trace_item(capture, "strays");
        fact_text(capture, "path", clone_format("%s%s", holder, stray->steps));
        fact_text(capture, "type", type_name(stray->value));
        fact_text(capture, "holder", holder);
        fact_text(capture, "holder_type", type_name(stray->holder));
        fact_text(capture, "holds", stray_kind(stray->value));
        fact_bool(capture, "named", is_named(stray));
        fact_bool(capture, "failing", is_failing(attempt, stray));
        if (result && (stray->calls || PyDict_Size(history)))
            fact_bool(capture, "used",
                      (stray->calls && PyDict_Size(stray->calls)) || is_in_history(stray->value, history));
        trace_item_end(capture);
    }
    trace_bool(capture, "strays_cut",
               strays->count == STRAY_LIMIT || strays->visits > VISIT_LIMIT || clone_out_of_time());
    state_outsider(attempt);
}
