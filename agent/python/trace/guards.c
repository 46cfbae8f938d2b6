/* Finds the line that fixed or limited a size which export was to keep dynamic. */
#include "agent/python/trace/attempt.h"

enum { GUARD_LIMIT = 4096 };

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
