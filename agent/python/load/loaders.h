/*
 * The library functions that load a file, known by their frames. Safe in the host, with the GIL.
 */
#ifndef AGENT_PYTHON_LOAD_LOADERS_H
#define AGENT_PYTHON_LOAD_LOADERS_H

#include "agent/python/stack.h"

enum loader_trait {
    TAKES_BYTES = 1,
    /* Another loader hands the whole file over to it, and not a part. */
    TAKES_OVER = 2,
};

struct loader {
    const char *package, *function, *parameter, *api;
    enum loader_trait traits;
};

/* The loader that was given the file, which is static, and the index of its frame; or NULL. */
const struct loader *find_loader(const struct stack *stack, int *entry);

#endif
