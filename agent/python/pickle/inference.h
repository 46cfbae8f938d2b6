/*
 * Failures that no single object's rules explain. Each of these adds its faults to a finished walk's graph.
 * For the clone only.
 */
#ifndef AGENT_PYTHON_PICKLE_INFERENCE_H
#define AGENT_PYTHON_PICKLE_INFERENCE_H

#include "agent/python/pickle/rules.h"
#include "agent/python/stack.h"

/* For a RecursionError: blames the head of each chain that is too long. */
void blame_chains(struct walk *walk);

/* Whether the error is a container's complaint that it changed while it was being read. */
bool is_change_error(PyObject *error);
/* For that error, under the C pickler: blames the container that its memo shows it was in. */
void blame_changed_by_memo(struct walk *walk);

/* Blames the object that the innermost of the frames up to `outermost` was working on. */
void blame_from_frames(struct walk *walk, const struct stack *stack, int outermost, enum fault_kind kind);

#endif
