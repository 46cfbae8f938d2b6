/* Finds the model's line behind a failure that comes after the model has run: in a graph, or in a guard. */
#include "agent/python/trace/attempt.h"
#include "agent/python/trace/python_calls.h"

enum { DIFF_LIMIT = 20000, GUARD_LIMIT = 4096 };

static void settle_on(struct attempt *attempt, struct places places)
{
    attempt->code = places.code;
    attempt->location = places.user;
}

/* A node's line without the names of its values, which one extra node changes all the way down. */
static PyObject *node_essence(const char *line)
{
    char *essence = clone_allocate(strlen(line) + 1), *end = essence;
    while (*line) {
        if (*line == '%')
            line += strcspn(line, " ,)");
        else
            *end++ = *line++;
    }
    PyObject *key = PyUnicode_FromString(essence);
    PyErr_Clear();
    return key ? key : Py_None;
}

/* A node's line ends in ", scope: A/B # FILE:LINE:COLUMN". */
static bool settle_on_node(struct attempt *attempt, const char *line)
{
    const char *scope = text_between(clone_format("%s ", line), "scope: ", " ");
    const char *comment = strstr(line, " # ");
    const char *column = comment ? strrchr(comment, ':') : NULL;
    const char *number = column ? memrchr(comment, ':', column - comment) : NULL;
    if (!number)
        return false;
    comment += strlen(" # ");
    settle_on(attempt, places_in_text(clone_format("%.*s(%.*s): ", (int)(number - comment), comment,
                                                   (int)(column - number - 1), number + 1),
                                      true));
    attempt->site = scope ? member_of_scope(&attempt->tree, scope) : NULL;
    if (!scope && attempt->code.file && attempt->tree.count)
        attempt->site = attempt->tree.members;
    return attempt->site || attempt->code.file;
}

/* Settles on the first node that only one of the two graphs has. */
static bool examine_diff(struct attempt *attempt, const char *diff)
{
    const char **lines = clone_allocate(DIFF_LIMIT * sizeof *lines);
    PyObject *balance = PyDict_New();
    size_t count = 0;
    for (; diff && *diff && count < DIFF_LIMIT; diff += strcspn(diff, "\n")) {
        diff += strspn(diff, "\n\t");
        if (!has_prefix(diff, "- ") && !has_prefix(diff, "+ "))
            continue;
        lines[count] = clone_format("%.*s", (int)strcspn(diff + 1, "\n"), diff + 1);
        PyObject *key = node_essence(lines[count++]);
        long change = *diff == '+' ? 1 : -1;
        PyDict_SetItem(balance, key, PyLong_FromLong(int_of(PyDict_GetItem(balance, key), 0) + change));
    }
    for (size_t i = 0; i < count; i++)
        if (int_of(PyDict_GetItem(balance, node_essence(lines[i])), 0) && settle_on_node(attempt, lines[i]))
            return true;
    return false;
}

void examine_failed_check(struct attempt *attempt)
{
    const char *message = clone_format("%s\nERROR", attempt->message);
    const char *diff = text_between(message, "Graph diff:", "First diverging operator");
    if (examine_diff(attempt, diff ? diff : text_between(message, "Graph diff:", "\nERROR")))
        return;
    const char *constants = strstr(message, "Constant nodes differed");
    const char *node = constants ? text_between(constants, "Node:\n", "\n") : NULL;
    if (!(node && settle_on_node(attempt, node) && attempt->code.file))
        settle_on(attempt, places_in_text(constants ? constants : strstr(message, "source location:"), true));
}

static void examine_fx_node(struct attempt *attempt, PyObject *node)
{
    PyObject *meta = guarded_attribute(node, "meta");
    PyObject *modules =
        guarded_list(guarded_method(dict_item(meta, "nn_module_stack"), "values", NULL).value);
    for (ssize_t i = item_count(modules) - 1; i >= 0 && !attempt->site; i--)
        attempt->site = tree_find_name(&attempt->tree, text_of(item_at(item_at(modules, i), 0)));
    settle_on(attempt, places_in_text(text_of(dict_item(meta, "stack_trace")), false));
    trace_text(attempt->capture, "operator", guarded_text(guarded_attribute(node, "target")));
}

static void examine_script_node(struct attempt *attempt, PyObject *node)
{
    attempt->site = member_of_scope(&attempt->tree, text_of(guarded_method(node, "scopeName", NULL).value));
    settle_on(attempt, places_in_text(text_of(guarded_method(node, "sourceRange", NULL).value), true));
    trace_text(attempt->capture, "operator", text_of(guarded_method(node, "kind", NULL).value));
}

void examine_converter(struct attempt *attempt)
{
    PyObject *node = library_variable(attempt, "_run_symbolic_function", "n");
    if (!node)
        node = library_variable(attempt, NULL, "node");
    if (is_a(node, "torch.fx", "Node"))
        examine_fx_node(attempt, node);
    else if (is_a(node, "torch", "Node"))
        examine_script_node(attempt, node);
    PyObject *graph = library_variable(attempt, "_optimize_graph", "graph");
    state_python_calls_in(graph ? graph : library_variable(attempt, "_export", "graph"), &attempt->tree,
                          attempt->capture);
}

/* An operator may fix a size as well, and then the model's Python has no part in it. */
static bool settle_on_python(struct attempt *attempt, PyObject *summary)
{
    static const char *const uses[] = {"len(", "int(", "float(", "range(",
                                       "if ",  "for ", "while ", "assert "};
    struct places places = places_in_summary(summary);
    const char *source = place_source(places.code);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        if (strstr(source, uses[i])) {
            settle_on(attempt, places);
            trace_bool(attempt->capture, "guarded", true);
            return true;
        }
    }
    return false;
}

/* Before 2.6 a guard keeps a whole stack; later ones keep a frame, and under Dynamo a description. */
static PyObject *guard_summary(PyObject *guard)
{
    PyObject *frame = guarded_attribute(guarded_attribute(guard, "sloc"), "framework_loc");
    return frame ? Py_BuildValue("[O]", frame)
                 : guarded_method(guarded_attribute(guard, "stack"), "summary", NULL).value;
}

void examine_guards(struct attempt *attempt)
{
    PyObject *origin = exception_origin(attempt->error);
    PyObject *violation = same_text(type_name(origin), "ConstraintViolationError") ? origin : attempt->error;
    int line;
    PyObject *raiser =
        same_text(type_name(violation), "ConstraintViolationError") ? raising_frame(violation, &line) : NULL;
    if (!raiser)
        return;
    struct frame frame;
    frame_read(raiser, &frame);
    PyObject *shapes = frame_receiver(&frame);
    PyObject *stacks =
        guarded_list(guarded_method(own_attribute(shapes, "specialization_stacks"), "values", NULL).value);
    for (ssize_t i = 0; i < item_count(stacks) && i < GUARD_LIMIT; i++)
        if (settle_on_python(attempt, item_at(stacks, i)))
            return;
    PyObject *guards = own_attribute(shapes, "guards");
    for (ssize_t i = 0; i < item_count(guards) && i < GUARD_LIMIT && !clone_out_of_time(); i++)
        if (settle_on_python(attempt, guard_summary(item_at(guards, i))))
            return;
}
