/*
 * Saves whose write the operating system refused outside a pickler. States `output` with its `errno`, or
 * with `unopened` if libtorch could not open the file and kept the reason to itself.
 */
#include "agent/python/names.h"
#include "agent/python/operation.h"
#include "agent/python/output.h"

enum { CHAIN_LIMIT = 4 };

static const struct writer {
    const char *package, *function, *object, *file, *api;
} writers[] = {
    {"torch.serialization", "save", "obj", "f", "torch.save"},
    {"torch.jit", "save", "m", "f", "torch.jit.save"},
    {"torch.export", "save", "ep", "f", "torch.export.save"},
    {"safetensors.torch", "save_file", "tensors", "filename", "safetensors.torch.save_file"},
    {"safetensors.numpy", "save_file", "tensor_dict", "filename", "safetensors.numpy.save_file"},
    {"joblib", "dump", "value", "filename", "joblib.dump"},

};

/* Native code passes on only what strerror() said. */
static const struct {
    int number;
    const char *text;
} refusals[] = {{ENOSPC, "No space left on device"}, {EDQUOT, "uota exceeded"}, {EFBIG, "File too large"}};

static int refusal_in(PyObject *exception)
{
    for (int depth = 0; exception && depth < CHAIN_LIMIT; depth++, exception = exception_origin(exception)) {
        long number =
            is_instance(exception, *PyExc_OSError) ? int_of(builtin_member(exception, "errno"), 0) : 0;
        for (size_t i = 0; i < COUNT_OF(refusals); i++)
            if (number == refusals[i].number || strstr(exception_text(exception), refusals[i].text))
                return refusals[i].number;
        /* Only what the writer raises as it closes stands for an earlier error. */
        if (!is_instance(exception, *PyExc_OSError) && !strstr(exception_text(exception), "unexpected pos"))
            break;
    }
    return 0;
}

static bool could_not_open(PyObject *exception)
{
    const char *message = exception_text(exception);
    return strstr(message, "cannot be opened") || strstr(message, "open file failed");
}

static const struct writer *find_writer(const struct stack *stack, int *entry)
{
    const struct writer *chosen = NULL;
    for (int i = 0; i < stack->count && !(chosen && frame_is_user(&stack->frames[i])); i++) {
        for (const struct writer *writer = writers; writer < writers + COUNT_OF(writers); writer++) {
            if (frame_is(&stack->frames[i], writer->package, writer->function) &&
                same_text(frame_first_parameter(&stack->frames[i]), writer->object)) {
                chosen = writer;
                *entry = i;
            }
        }
    }
    return chosen;
}

static bool recognize(const struct incident *incident, struct recognition *found)
{
    /* libtorch's hooks may have seen the failure to open, which is known only once the error is shown. */
    if (could_not_open(incident->exception) ? incident->seen != SEEN_SHOWN : !refusal_in(incident->exception))
        return false;
    const struct writer *writer = find_writer(&incident->stack, &found->entry);
    if (writer)
        *found = (struct recognition){"save", writer->api, found->entry, REPORT_NOW, .data = writer};
    return writer != NULL;
}

static void gather(const struct incident *incident, const struct recognition *found, struct capture *capture)
{
    const struct writer *writer = found->data;
    state_output(frame_variable(&incident->stack.frames[found->entry], writer->file), capture);
    fact_object(capture, "output");
    if (refusal_in(incident->exception))
        fact_int(capture, "errno", refusal_in(incident->exception));
    else
        fact_bool(capture, "unopened", true);
    fact_end(capture);
}

static const struct operation writes = {.recognize = recognize, .gather = gather};
REGISTER_OPERATION(writes);
