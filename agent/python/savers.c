#include "agent/python/savers.h"

static const struct saver savers[] = {
    {"torch.serialization", "save", "torch.save", "obj", "f"},
    {"torch.jit", "save", "torch.jit.save", "m", "f"},
    {"torch.jit", "save_jit_module_to_flatbuffer", "torch.jit.save_jit_module_to_flatbuffer", "m", "f"},
    {"torch.jit", "save", "ScriptModule.save", "self", "f"},
    {"torch.jit", "save_to_buffer", "ScriptModule.save_to_buffer", "self", "f"},
    {"torch.jit", "_save_for_lite_interpreter", "ScriptModule._save_for_lite_interpreter", "self", "f"},
    {"torch.jit", "_save_to_buffer_for_lite_interpreter", "ScriptModule._save_to_buffer_for_lite_interpreter",
     "self", "f"},
    {"torch.export", "save", "torch.export.save", "ep", "f"},
    {"safetensors.torch", "save_file", "safetensors.torch.save_file", "tensors", "filename"},
    {"safetensors.numpy", "save_file", "safetensors.numpy.save_file", "tensor_dict", "filename"},
    {"joblib", "dump", "joblib.dump", "value", "filename"},
    /* Lightning saves to memory, and then writes the bytes itself to its variable `f`. */
    {"lightning_fabric", "_atomic_save", "Trainer.save_checkpoint", "checkpoint", "f"},
    {"lightning.fabric", "_atomic_save", "Trainer.save_checkpoint", "checkpoint", "f"},
};

static const struct saver *saver_of(const struct frame *frame)
{
    for (const struct saver *saver = savers; saver < savers + COUNT_OF(savers); saver++)
        if (frame_is(frame, saver->package, saver->function) &&
            same_text(frame_first_parameter(frame), saver->object))
            return saver;
    return NULL;
}

const struct saver *saver_find(const struct stack *stack, int *entry)
{
    const struct saver *chosen = NULL;
    for (int i = 0; i < stack->count && !(chosen && frame_is_user(&stack->frames[i])); i++) {
        const struct saver *saver = saver_of(&stack->frames[i]);
        if (saver) {
            chosen = saver;
            *entry = i;
        }
    }
    return chosen;
}
