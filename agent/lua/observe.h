/*
 * Failures of Lua Torch7's File:writeObject, which torch.save, torch.serialize and threads all use.
 *
 * hook.c gets control when Torch7 starts to word a complaint; call.c reads the frames, live.c the way to
 * the failing value, and walk.c finds the others. Besides those of include/capture.h, the facts are:
 *
 *   lua_payload     for the threads package: "job", "arguments" or "results"
 *   lua_culprits[]  {problem, steps[]}, the one that the write met first at the front
 *     problem       "unwritable", "no-write-method" or "dropped"
 *     steps[]       as in `value_stack`. An upvalue adds its `name` and its closure's `last_line`; a value
 *                   that is a loaded module adds `module`, and a C function in one `module` and `member`
 */
#ifndef AGENT_LUA_OBSERVE_H
#define AGENT_LUA_OBSERVE_H

#include "agent/lua/api.h"

/* From a C function that formatStack has called. Raises nothing, and leaves the state as it was. */
void observe_complaint(struct lua_state *state);

#endif
