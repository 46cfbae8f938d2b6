/*
 * Finds the watched calls (include/calls.def) among Python's frames, and their parameters.
 *
 * Everything here needs the GIL and is safe in the host.
 */
#ifndef AGENT_PYTHON_API_CATALOGUE_H
#define AGENT_PYTHON_API_CATALOGUE_H

#include "agent/python/api/stack.h"
#include "include/calls.h"

/* A quick test of a function's name, which rules out most of those that are not in the catalogue. */
bool may_be_call(const char *function);

/* The call that the frame runs, if that is watched for this kind of failure; or NULL. */
const struct watched_call *call_of(const struct frame *frame, enum watch watch);

/* The indexes of the innermost and of the outermost such frame, or -1. */
int innermost_call(const struct stack *stack, enum watch watch);
int outermost_call(const struct stack *stack, enum watch watch);

/* Whether a call takes the failure over from the one that it led to, which may be NULL. */
static inline bool call_outranks(const struct watched_call *outer, const struct watched_call *inner)
{
    return outer && (!inner || outer->priority >= inner->priority);
}

/*
 * Libraries call one another. This finds the innermost call from `start` outwards, and of those that enclose
 * it with no code of the user's in between, returns the one that names the failure. `entry` gets the index
 * of its frame. Without any, they are NULL and -1.
 */
const struct watched_call *call_find(const struct stack *stack, int start, enum watch watch, int *entry);

static inline bool call_takes(const struct watched_call *call, enum role role)
{
    return *call->parameters[role].name;
}

/* The name that the parameter has in this frame of the call, or "". */
const char *call_parameter(const struct watched_call *call, enum role role, const struct frame *frame);

/* The first rank's error, if the exception is one that UNWRAP_RANKS describes; or NULL. */
PyObject *call_unwrap_ranks(PyObject *exception);

/* Whether the frame is in such a call's package, which raises later what it catches now. It may be NULL. */
bool call_holds_for_ranks(PyObject *frame);

#endif
