/*
 * Brackets a hook's work in the host, so that the program finds its exception and its errno as it left them.
 * Needs the GIL.
 */
#ifndef AGENT_PYTHON_VISIT_H
#define AGENT_PYTHON_VISIT_H

#include "agent/python/api.h"

/* What a hook puts aside while it works, and puts back. */
struct visit {
    PyObject *type, *value, *traceback;
    int error_number;
};

/* False if the hook must only forward: it was re-entered, the agent is disabled, or Python is ending. */
bool visit_begin(struct visit *visit);
void visit_end(struct visit *visit);

#endif
