/*
 * The life of a failure under Python: which sightings are examined, which are reported, and each only once.
 * The hooks call this in the host, with the GIL.
 */
#ifndef AGENT_PYTHON_INCIDENT_H
#define AGENT_PYTHON_INCIDENT_H

#include "agent/python/operation.h"

/* What a hook puts aside while it works, and puts back. */
struct visit {
    PyObject *type, *value, *traceback;
    int error_number;
};

/* False if the hook must only forward: it was re-entered, the agent is disabled, or Python is ending. */
bool visit_begin(struct visit *visit);
void visit_end(struct visit *visit);

/* Registers with core/interpreter.h. */
void incidents_start(void);

/* Both are called during a visit. The first is for the error that the visit put aside. */
void incident_raised(struct visit *visit, const struct pickle_call *call);
void incident_shown(PyObject *exception);

#endif
