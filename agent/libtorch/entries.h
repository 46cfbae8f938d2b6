/*
 * The functions through which a program enters libtorch's serialization. They are known by the start
 * of their mangled names, so a spelling with other parameters is still recognized on the stack.
 */
#ifndef AGENT_LIBTORCH_ENTRIES_H
#define AGENT_LIBTORCH_ENTRIES_H

#include "agent/core/agent.h"

enum entry_kind { ENTRY_EXPORT, ENTRY_PICKLE, ENTRY_WRITE, ENTRY_LOAD };

struct entry {
    const char *prefix;
    enum entry_kind kind;
    const char *api;
};

/* Looks at libraries that were loaded since the last call. False while there is no libtorch. Thread-safe. */
bool entries_find(void);

/* The entry whose code holds the address, or NULL. Signal-safe. */
const struct entry *entry_at(uintptr_t address);

#endif
