/* Looks for signs that the failing code holds a size which tracing has made a tensor. */
#include "agent/python/trace/attempt.h"

enum { RANK_LIMIT = 16 };

/* Under tracing a size is a tensor with no dimensions, and a shape is a tuple of them. */
static bool looks_like_size(PyObject *value)
{
    for (ssize_t i = 0; i < item_count(value) && i < RANK_LIMIT; i++)
        if (is_tensor(item_at(value, i)) && looks_like_size(item_at(value, i)))
            return true;
    return is_tensor(value) && int_of(guarded_method(value, "dim", NULL).value, -1) == 0 &&
           guarded_attribute(value, "requires_grad") == Py_False;
}

void state_sizes(const struct attempt *attempt)
{
    if (attempt->model_frame < 0)
        return;
    struct capture *capture = attempt->capture;
    bool read = false, passed = false, asks = false, reached = false;
    trace_part(capture, "sizes");
    fact_array(capture, "names");
    for (int i = 0; i < attempt->frame && !reached; i++) {
        const struct frame *frame = &attempt->stack->frames[i];
        reached =
            attempt->code.file ? same_place(frame_place(frame), attempt->code) : i == attempt->model_frame;
        PyObject *variables = frame_variables(frame), *name, *value;
        for (ssize_t at = 0; variables && PyDict_Next(variables, &at, &name, &value);) {
            if (!looks_like_size(value))
                continue;
            passed = true;
            if (reached && is_tensor(value) && frame_mentions(frame, text_of(name)))
                fact_text(capture, NULL, text_of(name));
        }
        if (!reached)
            continue;
        read = frame_mentions(frame, "size") || frame_mentions(frame, "shape") ||
               frame_mentions(frame, "numel") || frame_mentions(frame, "nelement");
        asks = code_uses(frame->code, "is_tracing") || code_uses(frame->code, "_get_tracing_state") ||
               code_uses(frame->code, "is_in_onnx_export");
    }
    fact_end(capture);
    fact_bool(capture, "read", read);
    fact_bool(capture, "passed", passed);
    fact_bool(capture, "asks_if_tracing", asks);
    trace_part_end(capture);
}
