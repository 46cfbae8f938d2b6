/*
 * Releases something of a thread's when that thread ends. Thread-safe; not signal-safe.
 */
#ifndef AGENT_CORE_THREAD_EXIT_H
#define AGENT_CORE_THREAD_EXIT_H

#include <pthread.h>

#include "agent/core/agent.h"

/* One static for each kind of thing, with only `release` set. */
struct thread_exit {
    void (*release)(void *thing);
    pthread_key_t key;
    int (*set_specific)(pthread_key_t key, const void *value);
};

void release_at_thread_exit(struct thread_exit *kind, void *thing);

#endif
