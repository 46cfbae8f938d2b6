/*
 * The host's own Lua, reached through the C API that Lua 5.1 and LuaJIT share.
 *
 * Interpreters contain their VM, so its functions cannot be interposed; but they export them for C
 * modules, and the agent calls those. One VM is served in a process, with any number of states.
 */
#ifndef AGENT_LUA_API_H
#define AGENT_LUA_API_H

#include "agent/core/agent.h"

struct lua_state;
typedef int lua_function(struct lua_state *state);

enum { REGISTRY = -10000, GLOBALS = -10002, FIRST_UPVALUE = -10003 };

enum lua_type {
    TYPE_NIL,
    TYPE_BOOLEAN,
    TYPE_LIGHT_USERDATA,
    TYPE_NUMBER,
    TYPE_STRING,
    TYPE_TABLE,
    TYPE_FUNCTION,
    TYPE_USERDATA,
    TYPE_COROUTINE,
    TYPE_CDATA = 10,
};

/* lua_Debug. A build chooses the size of what follows `last_line`, so that is left unread. */
struct lua_debug {
    int event;
    const char *name, *name_kind, *what, *source;
    int line, upvalue_count, first_line, last_line;
    char rest[1024];
};

#define LUA_API(X)                                                                                           \
    X(int, checkstack, int)                                                                                  \
    X(int, cpcall, lua_function *, void *)                                                                   \
    X(void, createtable, int, int)                                                                           \
    X(void, getfenv, int)                                                                                    \
    X(int, getinfo, const char *, struct lua_debug *)                                                        \
    X(const char *, getlocal, const struct lua_debug *, int)                                                 \
    X(int, getmetatable, int)                                                                                \
    X(int, getstack, int, struct lua_debug *)                                                                \
    X(void, gettable, int)                                                                                   \
    X(int, gettop)                                                                                           \
    X(const char *, getupvalue, int, int)                                                                    \
    X(int, iscfunction, int)                                                                                 \
    X(int, next, int)                                                                                        \
    X(void, pushcclosure, lua_function *, int)                                                               \
    X(void, pushnil)                                                                                         \
    X(void, pushstring, const char *)                                                                        \
    X(void, pushvalue, int)                                                                                  \
    X(int, rawequal, int, int)                                                                               \
    X(void, rawget, int)                                                                                     \
    X(void, rawgeti, int, int)                                                                               \
    X(void, rawset, int)                                                                                     \
    X(void, replace, int)                                                                                    \
    X(int, setfenv, int)                                                                                     \
    X(int, setmetatable, int)                                                                                \
    X(void, settop, int)                                                                                     \
    X(int, toboolean, int)                                                                                   \
    X(lua_function *, tocfunction, int)                                                                      \
    X(const char *, tolstring, int, size_t *)                                                                \
    X(double, tonumber, int)                                                                                 \
    X(const void *, topointer, int)                                                                          \
    X(void *, touserdata, int)                                                                               \
    X(int, type, int)                                                                                        \
    X(const char *, typename, int)

/* lua.rawget(state, -2) is lua_rawget(state, -2). */
extern struct lua_api {
#define DECLARE(result, name, ...) result (*name)(struct lua_state *, ##__VA_ARGS__);
    LUA_API(DECLARE)
#undef DECLARE
} lua;

/* Binds `lua` to the VM whose code is at `address`. False for Lua 5.2 or later, or a second VM. */
bool lua_api_bind(const void *address);

#endif
