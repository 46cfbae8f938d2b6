#include "agent/python/trace/entries.h"

static const struct entry entries[] = {
    {"torch.jit", "trace", "trace", "torch.jit.trace", ENGINE_TRACER, "func", "example_inputs",
     "example_kwarg_inputs"},
    {"torch.jit", "trace_module", "trace", "torch.jit.trace_module", ENGINE_TRACER, "mod", "inputs", NULL},
    {"torch.jit", "_get_trace_graph", "trace", "torch.jit._get_trace_graph", ENGINE_TRACER, "f", "args",
     "kwargs"},
    {"torch.utils.tensorboard", "add_graph", "trace", "SummaryWriter.add_graph", ENGINE_TRACER, "model",
     "input_to_model", NULL},
    {"tensorboardX", "add_graph", "trace", "SummaryWriter.add_graph", ENGINE_TRACER, "model",
     "input_to_model", NULL},
    {"torch.jit", "script", "script", "torch.jit.script", ENGINE_COMPILER, "obj", NULL, NULL},
    {"torch.jit", "create_script_module", "script", "torch.jit.script", ENGINE_COMPILER, "nn_module", NULL,
     NULL},
    {"torch.export", "export", "export", "torch.export.export", ENGINE_EXPORT, "mod", "args", "kwargs"},
    /* Its first parameter has this name in early releases. */
    {"torch.export", "export", "export", "torch.export.export", ENGINE_EXPORT, "f", "args", "kwargs"},
    {"torch.export", "export_for_training", "export", "torch.export.export_for_training", ENGINE_EXPORT,
     "mod", "args", "kwargs"},
    {"torch.export", "draft_export", "export", "torch.export.draft_export", ENGINE_EXPORT, "mod", "args",
     "kwargs"},
    {"torch.export", "save", "export", "torch.export.save", ENGINE_SERIALIZER, "ep", NULL, NULL},
    {"torch.onnx", "export", "export", "torch.onnx.export", ENGINE_CONVERTER, "model", "args", "kwargs"},
    {"torch.onnx", "dynamo_export", "export", "torch.onnx.dynamo_export", ENGINE_CONVERTER, "model",
     "model_args", "model_kwargs"},
};

const struct entry *entry_of(const struct frame *frame)
{
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        if (!frame_is(frame, entry->package, entry->function))
            continue;
        const char *first = frame_first_parameter(frame);
        if (same_text(first, same_text(entry->function, "add_graph") ? "self" : entry->subject))
            return entry;
    }
    return NULL;
}

int innermost_entry(const struct stack *stack)
{
    for (int i = 0; i < stack->count; i++)
        if (entry_of(&stack->frames[i]))
            return i;
    return -1;
}

int outermost_entry(const struct stack *stack)
{
    int i = stack->count - 1;
    while (i >= 0 && !entry_of(&stack->frames[i]))
        i--;
    return i;
}
