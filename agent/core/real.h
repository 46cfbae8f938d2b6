/*
 * Finds the function that a hook stands in for. Thread-safe, and keeps errno.
 */
#ifndef AGENT_CORE_REAL_H
#define AGENT_CORE_REAL_H

#include "agent/core/agent.h"

/* One thread's memory of the last answer, which holds for callers in [start, end). */
struct real_cache {
    void *function;
    uintptr_t start, end;
    uint64_t generation;
};

/*
 * The definition of `name` that the code at `caller` would have reached without the agent. `cache` may
 * be NULL. If there is none, ends the process as the loader would have.
 */
void *real_function(const char *name, const void *caller, struct real_cache *cache);

#endif
