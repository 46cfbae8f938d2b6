#include "agent/lua/raw.h"

#include <string.h>

const char *text_at(struct lua_state *state, int index)
{
    /* lua_tolstring() would turn a number into a string, in place. */
    return lua.type(state, index) == TYPE_STRING ? lua.tolstring(state, index, NULL) : NULL;
}

bool is_lua_function(struct lua_state *state, int index)
{
    return lua.type(state, index) == TYPE_FUNCTION && !lua.iscfunction(state, index);
}

static int push_nothing(struct lua_state *state, int at)
{
    lua.settop(state, at - 1);
    lua.pushnil(state);
    return at;
}

int push_field(struct lua_state *state, int table, const char *name)
{
    int key = push_nothing(state, lua.gettop(state) + 1);
    int left = lua.type(state, table) == TYPE_TABLE ? SEARCH_MAX_ENTRIES : 0;
    for (; left > 0 && lua.next(state, table); left--) {
        const char *text = text_at(state, key);
        if (text && strcmp(text, name) == 0) {
            lua.replace(state, key);
            return key;
        }
        pop(state, 1);
    }
    return push_nothing(state, key);
}

int push_key_of(struct lua_state *state, int table, int value)
{
    int key = push_nothing(state, lua.gettop(state) + 1);
    int left = lua.type(state, table) == TYPE_TABLE ? SEARCH_MAX_ENTRIES : 0;
    for (; left > 0 && lua.next(state, table); left--) {
        bool found = lua.rawequal(state, -1, value);
        pop(state, 1);
        if (found)
            return key;
    }
    return push_nothing(state, key);
}

int push_metatable(struct lua_state *state, int value)
{
    if (!lua.getmetatable(state, value))
        lua.pushnil(state);
    return lua.gettop(state);
}

int push_loaded_modules(struct lua_state *state)
{
    return push_field(state, REGISTRY, "_LOADED");
}

int push_module_field(struct lua_state *state, const char *module, const char *name)
{
    int result = push_loaded_modules(state);
    push_field(state, push_field(state, result, module), name);
    lua.replace(state, result);
    lua.settop(state, result);
    return result;
}

int push_upvalue(struct lua_state *state, int function, const char *name)
{
    const char *found;
    for (int number = 1; (found = lua.getupvalue(state, function, number)); number++) {
        if (strcmp(found, name) == 0)
            return lua.gettop(state);
        pop(state, 1);
    }
    return push_nothing(state, lua.gettop(state) + 1);
}

/* Of several locals with one name, the last is the one in scope. */
static int local_number(struct lua_state *state, const struct lua_debug *frame, const char *name)
{
    int last = 0;
    const char *found;
    for (int number = 1; (found = lua.getlocal(state, frame, number)); number++) {
        pop(state, 1);
        if (strcmp(found, name) == 0)
            last = number;
    }
    return last;
}

int push_local(struct lua_state *state, const struct lua_debug *frame, const char *name)
{
    int number = local_number(state, frame, name);
    if (number)
        lua.getlocal(state, frame, number);
    else
        lua.pushnil(state);
    return lua.gettop(state);
}

bool has_local(struct lua_state *state, const struct lua_debug *frame, const char *name)
{
    return local_number(state, frame, name) != 0;
}

bool table_holds(struct lua_state *state, int table, int key, int value)
{
    KEEP_STACK(state);
    if (lua.type(state, table) != TYPE_TABLE)
        return false;
    lua.pushvalue(state, key);
    lua.rawget(state, table);
    return lua.rawequal(state, -1, value);
}

void read_definition(struct lua_state *state, int function, struct lua_debug *info)
{
    lua.pushvalue(state, function);
    lua.getinfo(state, ">S", info);
}

const char *chunk_file(const struct lua_debug *info)
{
    return info->source[0] == '@' || info->source[0] == '=' ? info->source + 1 : "[string]";
}

bool chunk_is(const struct lua_debug *info, const char *file)
{
    const char *path = chunk_file(info);
    size_t length = strlen(path), tail = strlen(file);
    return length >= tail && strcmp(path + length - tail, file) == 0 &&
           (length == tail || path[length - tail - 1] == '/');
}
