/*
 * Saves that fail inside libtorch: adds the call, the object and the file as the user knows them.
 */
#include "agent/python/names.h"
#include "agent/python/operation.h"
#include "agent/python/output.h"
#include "agent/python/savers.h"
#include "agent/python/trace/python_calls.h"

static bool recognize(const struct incident *incident, struct recognition *found)
{
    const struct saver *saver =
        incident->seen == SEEN_NATIVE ? saver_find(&incident->stack, &found->entry) : NULL;
    if (!saver)
        return false;
    /* What an object's own code does in the middle of a save is another operation. */
    for (int i = 0; i <= found->entry; i++)
        if (!frame_is(&incident->stack.frames[i], "torch", NULL))
            return false;
    found->operation = "save";
    found->api = saver->api;
    found->data = saver;
    return true;
}

static void gather(const struct incident *incident, const struct recognition *found, struct capture *capture)
{
    const struct saver *saver = found->data;
    const struct frame *entry = &incident->stack.frames[found->entry];
    PyObject *object = frame_variable(entry, saver->object);
    PyObject *file = frame_variable(entry, saver->file);
    state_root(&incident->stack, found->entry, object, capture);
    state_output(file ? file : item_at(frame_variable(entry, "args"), 0), capture);
    /* A write to a Python file fails there first, and libtorch complains only as it closes the archive. */
    state_write_error(handled_exception(), capture);
    state_python_calls(object, capture);
}

static const struct operation native_saves = {.recognize = recognize, .gather = gather};
REGISTER_OPERATION(native_saves);
