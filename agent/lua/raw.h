/*
 * Reads a Lua state without running any of its code.
 *
 * No metamethod is consulted and no Lua value is made: even a new string could start the collector, and
 * with it the program's finalizers. Names are therefore looked up by comparing the keys of a table.
 *
 * Indices are absolute or pseudo-indices unless stated. Texts belong to the state, and last as long as
 * the value that they came from. A push_* function pushes exactly one value, nil if there is none.
 */
#ifndef AGENT_LUA_RAW_H
#define AGENT_LUA_RAW_H

#include "agent/lua/api.h"

/* The most entries of one table that a search looks at. */
enum { SEARCH_MAX_ENTRIES = 100000 };

struct stack_mark {
    struct lua_state *state;
    int top;
};

static inline void restore_stack(const struct stack_mark *mark)
{
    lua.settop(mark->state, mark->top);
}

/* Pops whatever the scope has pushed. A Lua error skips this, and unwinds the stack itself. */
#define KEEP_STACK(state)                                                                                    \
    const struct stack_mark kept_stack                                                                       \
        __attribute__((cleanup(restore_stack), unused)) = {state, lua.gettop(state)}

static inline void pop(struct lua_state *state, int count)
{
    lua.settop(state, -count - 1);
}

/* NULL unless the value is a string. The index may be relative. */
const char *text_at(struct lua_state *state, int index);

bool is_lua_function(struct lua_state *state, int index);

/* These return the index of what they pushed. `table` may be any value. */
int push_field(struct lua_state *state, int table, const char *name);
int push_key_of(struct lua_state *state, int table, int value);
int push_metatable(struct lua_state *state, int value);
int push_loaded_modules(struct lua_state *state);
int push_module_field(struct lua_state *state, const char *module, const char *name);
int push_upvalue(struct lua_state *state, int function, const char *name);
int push_local(struct lua_state *state, const struct lua_debug *frame, const char *name);

/* Whether table[key] is that very value. */
bool table_holds(struct lua_state *state, int table, int key, int value);

bool has_local(struct lua_state *state, const struct lua_debug *frame, const char *name);

/* Fills in where the function was defined. */
void read_definition(struct lua_state *state, int function, struct lua_debug *info);

/* The chunk's file or label. The text of a chunk that was loaded from a string is not given away. */
const char *chunk_file(const struct lua_debug *info);

/* Whether the chunk is a package's file, such as "threads/queue.lua". */
bool chunk_is(const struct lua_debug *info, const char *file);

#endif
