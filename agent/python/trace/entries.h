/*
 * The functions by which a model enters PyTorch's tracers and compilers. Safe in the host.
 */
#ifndef AGENT_PYTHON_TRACE_ENTRIES_H
#define AGENT_PYTHON_TRACE_ENTRIES_H

#include "agent/python/stack.h"

enum engine { ENGINE_TRACER, ENGINE_COMPILER, ENGINE_EXPORT, ENGINE_CONVERTER, ENGINE_SERIALIZER };

struct entry {
    const char *package, *function;
    const char *operation, *api;
    enum engine engine;
    /* Its parameters. `subject` is the first, unless that is `self`. */
    const char *subject, *arguments, *keywords;
};

/* NULL if the frame runs none of them. */
const struct entry *entry_of(const struct frame *frame);

/* The indexes of the innermost and of the outermost such frame, or -1. */
int innermost_entry(const struct stack *stack);
int outermost_entry(const struct stack *stack);

#endif
