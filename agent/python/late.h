/*
 * Hooks an interpreter that was started before the agent came.
 */
#ifndef AGENT_PYTHON_LATE_H
#define AGENT_PYTHON_LATE_H

#include "agent/core/agent.h"

/*
 * For a thread of the agent's own, which holds no lock: it waits for the GIL for as long as that takes.
 * False if the process has a Python that could not be hooked.
 */
bool hook_running_python(void);

#endif
