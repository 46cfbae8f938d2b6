/*
 * Points the loaded objects' calls of hooked functions (core/hook.h) at the hooks.
 */
#ifndef AGENT_ATTACH_REDIRECT_H
#define AGENT_ATTACH_REDIRECT_H

#include "agent/core/agent.h"

/*
 * Covers the objects loaded since the last call, and returns how many calls it could not redirect. Needs
 * the loader's lock: without it, the list may hold an object that is still being relocated.
 */
unsigned redirect_new_objects(void);

#endif
