#include "agent/python/load/loaders.h"

static const struct loader loaders[] = {
    {"torch.serialization", "load", "f", "torch.load", 0},
    {"torch.jit", "load", "f", "torch.jit.load", TAKES_OVER},
    {"torch.jit", "_load_for_lite_interpreter", "f", "torch.jit.mobile._load_for_lite_interpreter", 0},
    {"torch.export", "load", "f", "torch.export.load", 0},
    {"torch._export", "load", "f", "torch.export.load", 0},
    {"torch.package.package_importer", "__init__", "self", "torch.package.PackageImporter", 0},
    {"safetensors.torch", "load_file", "filename", "safetensors.torch.load_file", TAKES_OVER},
    {"safetensors.torch", "load", "data", "safetensors.torch.load", TAKES_BYTES},
    {"safetensors.numpy", "load_file", "filename", "safetensors.numpy.load_file", 0},
    {"numpy.lib", "load", "file", "numpy.load", 0},
    {"joblib", "load", "filename", "joblib.load", 0},
    {"dill", "load", "file", "dill.load", 0},
    {"dill", "loads", "str", "dill.loads", TAKES_BYTES},
    {"pickle", "_load", "file", "pickle.load", 0},
    {"pickle", "_loads", "s", "pickle.loads", TAKES_BYTES},
};

static const struct loader *loader_of(const struct frame *frame)
{
    for (const struct loader *loader = loaders; loader < loaders + COUNT_OF(loaders); loader++)
        if (frame_is(frame, loader->package, loader->function) &&
            same_text(frame_first_parameter(frame), loader->parameter))
            return loader;
    return NULL;
}

/* Loaders read their parts with other loaders. The one that matters is the one that was given the file. */
const struct loader *find_loader(const struct stack *stack, int *entry)
{
    const struct loader *chosen = NULL;
    for (int i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (chosen && (chosen->traits & TAKES_OVER || frame_is_user(frame)))
            break;
        if (frame_is(frame, "torch.storage", "_load_from_bytes")) {
            chosen = NULL;
            *entry = -1;
        }
        const struct loader *loader = loader_of(frame);
        if (loader) {
            chosen = loader;
            *entry = i;
        }
    }
    return chosen;
}
