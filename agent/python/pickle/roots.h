/*
 * Finds the object to walk, and the one within it that the user thinks of as what they handed over. For the
 * clone only.
 */
#ifndef AGENT_PYTHON_PICKLE_ROOTS_H
#define AGENT_PYTHON_PICKLE_ROOTS_H

#include "agent/python/pickle/routes.h"
#include "agent/python/pickle/suspects.h"

/* Sets the walk up from the failed call and runs it. False if the object is no longer there. */
bool walk_failed_call(struct walk *walk, const struct incident *incident, const struct journey *journey,
                      struct capture *capture);

/* The step at which paths start: past the wrappers that a library put around the user's object. */
size_t users_root(const struct walk *walk, const struct suspects *suspects, const struct incident *incident,
                  const struct journey *journey);

#endif
