/*
 * Saves that fail inside libtorch: adds the call, the object and the file as the user knows them.
 */
#include "agent/python/names.h"
#include "agent/python/operation.h"
#include "agent/python/output.h"
#include "agent/python/trace/python_calls.h"

static const struct saver {
    const char *package, *function, *api;
    const char *object, *file; /* its parameters */
} savers[] = {
    {"torch.serialization", "save", "torch.save", "obj", "f"},
    {"torch.jit", "save", "torch.jit.save", "m", "f"},
    {"torch.jit", "save_jit_module_to_flatbuffer", "torch.jit.save_jit_module_to_flatbuffer", "m", "f"},
    {"torch.jit", "save", "ScriptModule.save", "self", "f"},
    {"torch.jit", "save_to_buffer", "ScriptModule.save_to_buffer", "self", "f"},
    {"torch.jit", "_save_for_lite_interpreter", "ScriptModule._save_for_lite_interpreter", "self", "f"},
    {"torch.jit", "_save_to_buffer_for_lite_interpreter", "ScriptModule._save_to_buffer_for_lite_interpreter",
     "self", "f"},
    {"torch.export", "save", "torch.export.save", "ep", "f"},
};

static bool runs_saver(const struct frame *frame, const struct saver *saver)
{
    return frame_is(frame, saver->package, saver->function) &&
           same_text(frame_first_parameter(frame), saver->object);
}

static bool recognize(const struct incident *incident, struct recognition *found)
{
    const struct stack *stack = &incident->stack;
    for (int i = 0;
         incident->seen == SEEN_NATIVE && i < stack->count && frame_is(&stack->frames[i], "torch", NULL); i++)
        for (const struct saver *saver = savers; saver < savers + COUNT_OF(savers); saver++)
            if (runs_saver(&stack->frames[i], saver))
                *found = (struct recognition){"save", saver->api, i, .data = saver};
    return found->data != NULL;
}

static void gather(const struct incident *incident, const struct recognition *found, struct capture *capture)
{
    const struct saver *saver = found->data;
    const struct frame *entry = &incident->stack.frames[found->entry];
    PyObject *file = frame_variable(entry, saver->file);
    state_root(&incident->stack, found->entry, frame_variable(entry, saver->object), capture);
    state_output(file ? file : item_at(frame_variable(entry, "args"), 0), capture);
    /* A write to a Python file fails there first, and libtorch complains only as it closes the archive. */
    PyObject *type, *handled, *traceback;
    PyErr_GetExcInfo(&type, &handled, &traceback);
    state_write_error(handled, capture);
    state_python_calls(frame_variable(entry, saver->object), capture);
}

static const struct operation native_saves = {.recognize = recognize, .gather = gather};
REGISTER_OPERATION(native_saves);
