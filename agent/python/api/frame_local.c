/* Before 3.12 the only way to one variable is a snapshot of them all, so this reads the frame's own slots. */
#include "agent/python/api/stack.h"

/* 3.11's frame object points to the interpreter's frame, which ends in the slots. */
enum { FRAME_DATA = 1, DATA_SLOTS = 9 };

static PyObject *const *slots_of(const PyObject *frame)
{
    if (python.minor == 11)
        return (PyObject *const *)*object_word(frame, FRAME_DATA) + DATA_SLOTS;
    /* The struct declares the first slot. */
    size_t size = (size_t)*object_word(type_of(frame), TP_BASICSIZE);
    return (PyObject *const *)((const char *)frame + size) - 1;
}

static ssize_t index_of(PyObject *names, const char *name)
{
    for (ssize_t i = 0; i < item_count(names); i++)
        if (same_text(text_of(item_at(names, i)), name))
            return i;
    return -1;
}

/* Cells follow the plain variables. In 3.11, a parameter that is a cell keeps its own slot. */
static ssize_t slot_of(PyObject *code, const char *name)
{
    OWNED PyObject *variables = code_variables(code);
    ssize_t plain = index_of(variables, name);
    if (python.minor == 11 && plain >= 0)
        return plain;
    OWNED PyObject *cells = variables ? PyObject_GetAttrString(code, "co_cellvars") : NULL;
    PyErr_Clear();
    ssize_t slot = item_count(variables);
    for (ssize_t i = 0; i < item_count(cells); i++) {
        const char *cell = text_of(item_at(cells, i));
        if (python.minor == 11 && index_of(variables, cell) >= 0)
            continue;
        if (same_text(cell, name))
            return slot;
        slot++;
    }
    return plain;
}

PyObject *frame_local(const struct frame *frame, const char *name)
{
    if (PyFrame_GetVarString) {
        OWNED PyObject *value = PyFrame_GetVarString(frame->object, name);
        PyErr_Clear();
        return value;
    }
    ssize_t slot = slot_of(frame->code, name);
    PyObject *value = slot < 0 ? NULL : slots_of(frame->object)[slot];
    return value && type_of(value) == PyCell_Type ? *object_word(value, 0) : value;
}
