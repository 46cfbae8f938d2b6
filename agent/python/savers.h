/*
 * The library functions that write an object to a file. Safe in the host, with the GIL.
 */
#ifndef AGENT_PYTHON_SAVERS_H
#define AGENT_PYTHON_SAVERS_H

#include "agent/python/stack.h"

struct saver {
    const char *package, *function, *api;
    const char *object, *file; /* its parameters */
};

/* Savers call one another. Returns the one that the user called, with its frame's index; or NULL. */
const struct saver *saver_find(const struct stack *stack, int *entry);

#endif
