#include "agent/python/pickle/inference.h"

#include "agent/python/names.h"

bool is_change_error(PyObject *error)
{
    const char *message = exception_text(error);
    return is_instance(error, *PyExc_RuntimeError) && strstr(message, "during iteration") &&
           (strstr(message, " changed ") || strstr(message, " mutated "));
}

/* The error begins with the kind of container. An instance's attributes are a dict too. */
static PyObject *container_named(PyObject *error, PyObject *object)
{
    const char *message = exception_text(error);
    if (has_prefix(message, "deque"))
        return is_a(object, "collections", "deque") ? object : NULL;
    if (has_prefix(message, "OrderedDict"))
        return is_a(object, "collections", "OrderedDict") ? object : NULL;
    if (!has_prefix(message, "dict"))
        return is_instance(object, PySet_Type) ? object : NULL;
    return is_kind(object, TYPE_DICT) ? object : own_attributes(object);
}

static PyObject *memo_entry(PyObject *memo, const PyObject *object)
{
    OWNED PyObject *address = PyLong_FromLong((long)object);
    return PyDict_GetItem(memo, address);
}

/* Numbers are not memoized, so a container of nothing else cannot be shown to have been finished. */
static bool was_finished(PyObject *memo, PyObject *container)
{
    PyObject *members = guarded_list(container);
    for (ssize_t i = 0; i < item_count(members); i++) {
        PyObject *member = item_at(members, i);
        if (memo_entry(memo, member))
            continue;
        PyObject *value = is_kind(container, TYPE_DICT) && is_kind(member, TYPE_INT)
                              ? PyDict_GetItem(container, member)
                              : NULL;
        if (!value || !memo_entry(memo, value))
            return false;
    }
    return true;
}

struct progress {
    struct walk *walk;
    PyObject *memo;
    int32_t latest, suspect;
};

static void inspect_ancestors(void *context, const struct hop *hops, size_t depth, bool fresh)
{
    struct progress *progress = context;
    if (!fresh || hops[depth].node != progress->latest)
        return;
    for (size_t i = depth + 1; i-- > 0 && progress->suspect == NO_NODE;) {
        PyObject *container =
            container_named(progress->walk->error, progress->walk->graph.nodes[hops[i].node].object);
        if (container && !was_finished(progress->memo, container))
            progress->suspect = hops[i].node;
    }
}

/* The object that was memoized last lies in the container, which is its nearest unfinished ancestor. */
void blame_changed_by_memo(struct walk *walk)
{
    struct progress progress = {
        walk, guarded_method(guarded_attribute(walk->pickler, "memo"), "copy", NULL).value, NO_NODE, NO_NODE};
    long newest = -1;
    PyObject *address, *entry;
    for (ssize_t at = 0;
         is_kind(progress.memo, TYPE_DICT) && PyDict_Next(progress.memo, &at, &address, &entry);) {
        long position = int_of(item_at(entry, 0), -1);
        int32_t node = position > newest ? graph_find(&walk->graph, item_at(entry, 1)) : NO_NODE;
        if (node != NO_NODE) {
            newest = position;
            progress.latest = node;
        }
    }
    graph_depth_first(&walk->graph, inspect_ancestors, &progress);
    if (progress.suspect != NO_NODE)
        graph_blame(&walk->graph, progress.suspect, (struct fault){FAULT_CHANGED, .error = walk->error});
}

static PyObject *subject_of(const struct frame *frame)
{
    static const char *const protocol[] = {"__getstate__", "__reduce__", "__reduce_ex__", "__deepcopy__",
                                           "__getnewargs__"};
    if (frame_is(frame, "copy", NULL))
        return frame_variable(frame, "x");
    if (frame_is(frame, "pickle", "save"))
        return frame_variable(frame, "obj");
    for (size_t i = 0; i < COUNT_OF(protocol); i++)
        if (same_text(frame->function, protocol[i]))
            return frame_variable(frame, frame_first_parameter(frame));
    return NULL;
}

void blame_from_frames(struct walk *walk, const struct stack *stack, int outermost, enum fault_kind kind)
{
    for (int i = 0; i <= outermost && i < stack->count; i++) {
        int32_t node = graph_find(&walk->graph, subject_of(&stack->frames[i]));
        if (node != NO_NODE) {
            graph_blame(&walk->graph, node, (struct fault){kind, walk->error, .certain = true});
            return;
        }
    }
}
