/*
 * A pause is the time for which the agent holds up one of the host's threads. It is charged to the budget, it
 * holds back signals (held_signals.h), and a request to stop ends it early: whatever waits during a pause
 * asks pause_deadline() as it does. Pauses nest. Only the last two functions are signal-safe.
 */
#ifndef AGENT_CORE_PAUSE_H
#define AGENT_CORE_PAUSE_H

#include <sys/types.h>

#include "agent/core/budget.h"
#include "agent/core/held_signals.h"

/* How often a wait must ask for its deadline. */
enum { PAUSE_POLL_MS = 5 };

struct pause {
    enum budget_class budget_class;
    int64_t began;
    uint64_t mask;
};

struct pause pause_begin(enum budget_class budget_class);
void pause_end(const struct pause *pause);

/* Pauses until the scope ends. The outermost pause's class is the one that is charged. */
#define PAUSE(budget_class)                                                                                  \
    const struct pause this_pause __attribute__((cleanup(pause_end), unused)) = pause_begin(budget_class)

/*
 * Reaps a child that has been killed. Tearing down a large process takes time, so with `is_deferred` that
 * goes on beside the rest of the pause. A host that has been told to stop does not wait for it at all.
 */
void pause_reap(pid_t child, bool is_deferred);

/* `deadline`, or an earlier time if the process has been told to stop. */
static inline int64_t pause_deadline(int64_t deadline)
{
    return signals_stop_time() < deadline ? signals_stop_time() : deadline;
}

static inline bool pause_is_interrupted(void)
{
    return now_ms() >= signals_stop_time();
}

#endif
