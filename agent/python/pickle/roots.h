/*
 * Finds the object to walk, which is not always the one that the pickler was given. For the clone only.
 */
#ifndef AGENT_PYTHON_PICKLE_ROOTS_H
#define AGENT_PYTHON_PICKLE_ROOTS_H

#include "agent/python/pickle/routes.h"
#include "agent/python/pickle/suspects.h"

/* Sets the walk up from the failed call and runs it. False if the object is no longer there. */
bool walk_failed_call(struct walk *walk, const struct incident *incident, const struct journey *journey,
                      struct capture *capture);

#endif
