#include "agent/lua/values.h"

#include <string.h>

enum { MAX_ANCESTORS = 64, MAX_MODULES = 2000 };

const char *torch_class_of(struct lua_state *state, int value)
{
    KEEP_STACK(state);
    if (!lua.getmetatable(state, value))
        return NULL;
    lua.rawget(state, REGISTRY);
    return text_at(state, -1);
}

/* A class's metatable is that of its parent. */
static const void *inherited_method(struct lua_state *state, int class, const char *name)
{
    KEEP_STACK(state);
    lua.pushvalue(state, class);
    int ancestor = lua.gettop(state);
    for (int count = 0; count < MAX_ANCESTORS; count++) {
        int method = push_field(state, ancestor, name);
        if (lua.toboolean(state, method))
            return lua.type(state, method) == TYPE_FUNCTION ? lua.topointer(state, method) : NULL;
        pop(state, 1);
        if (!lua.getmetatable(state, ancestor))
            break;
        lua.replace(state, ancestor);
    }
    return NULL;
}

/* nn.Module's method hands over a table of all the fields. Nearly every model is written by it. */
static bool is_copying_method(struct lua_state *state, const void *method)
{
    KEEP_STACK(state);
    int write = push_field(state, push_field(state, REGISTRY, "nn.Module"), "write");
    if (lua.topointer(state, write) != method)
        return false;
    struct lua_debug info;
    read_definition(state, write, &info);
    return chunk_is(&info, "nn/Module.lua");
}

static enum class_kind examine_class(struct lua_state *state, int value, int class)
{
    if (!torch_class_of(state, value) || !lua.toboolean(state, push_field(state, class, "__factory")))
        return NOT_A_CLASS;
    const void *method = inherited_method(state, class, "__write");
    if (!method)
        method = inherited_method(state, class, "write");
    if (!method)
        return NO_METHOD;
    return is_copying_method(state, method) ? COPYING_METHOD : OWN_METHOD;
}

static enum class_kind class_kind_of(struct lua_state *state, struct classes *classes, int value)
{
    KEEP_STACK(state);
    if (!lua.getmetatable(state, value))
        return NOT_A_CLASS;
    const void *metatable = lua.topointer(state, -1);
    struct class_rule *rule = &classes->rules[(uintptr_t)metatable % COUNT_OF(classes->rules)];
    if (rule->metatable != metatable)
        *rule = (struct class_rule){metatable, examine_class(state, value, lua.gettop(state))};
    return rule->kind;
}

/*
 * Only running Lua can tell the C type of a cdata value, and with it the class that a package such as tds
 * may have given it. luaT keeps such classes in an upvalue of a function in the registry.
 */
static bool has_cdata_classes(struct lua_state *state)
{
    KEEP_STACK(state);
    int namer = push_field(state, REGISTRY, "__cdataname");
    if (!is_lua_function(state, namer))
        return false;
    int names = push_upvalue(state, namer, "id2name");
    lua.pushnil(state);
    return lua.type(state, names) == TYPE_TABLE && lua.next(state, names);
}

enum treatment treatment_of(struct lua_state *state, struct classes *classes, int value)
{
    static const enum treatment of_table[] = {
        [NOT_A_CLASS] = WRITTEN_TABLE,
        [NO_METHOD] = WRITTEN_INSTANCE,
        [OWN_METHOD] = WRITTEN_BY_CLASS,
        [COPYING_METHOD] = WRITTEN_TABLE,
    };
    static const enum treatment of_userdata[] = {
        [NOT_A_CLASS] = UNWRITABLE,
        [NO_METHOD] = NO_WRITE_METHOD,
        [OWN_METHOD] = WRITTEN_WHOLE,
        [COPYING_METHOD] = WRITTEN_WHOLE,
    };

    switch (lua.type(state, value)) {
    case TYPE_NIL:
    case TYPE_BOOLEAN:
    case TYPE_NUMBER:
    case TYPE_STRING:
        return WRITTEN_WHOLE;
    case TYPE_TABLE:
        return of_table[class_kind_of(state, classes, value)];
    case TYPE_USERDATA:
        return of_userdata[class_kind_of(state, classes, value)];
    case TYPE_FUNCTION:
        return lua.iscfunction(state, value) ? UNWRITABLE : WRITTEN_CLOSURE;
    case TYPE_CDATA:
        if (classes->cdata == CDATA_UNKNOWN)
            classes->cdata = has_cdata_classes(state) ? CDATA_HAS_CLASSES : CDATA_PLAIN;
        return classes->cdata == CDATA_PLAIN ? UNWRITABLE : WRITTEN_BY_CLASS;
    default:
        return UNWRITABLE;
    }
}

const char *kind_label(struct lua_state *state, int value)
{
    return lua.typename(state, lua.type(state, value));
}

/* A pool of the threads package is no Torch class, but users know it as one. */
static bool is_thread_pool(struct lua_state *state, int metatable)
{
    int addjob = push_field(state, metatable, "addjob");
    if (!is_lua_function(state, addjob))
        return false;
    struct lua_debug info;
    read_definition(state, addjob, &info);
    return chunk_is(&info, "threads/threads.lua");
}

const char *type_label(struct lua_state *state, int value)
{
    KEEP_STACK(state);
    const char *name = torch_class_of(state, value);
    if (name)
        return name;
    switch (lua.type(state, value)) {
    case TYPE_FUNCTION:
        return lua.iscfunction(state, value) ? "C function" : "function";
    case TYPE_COROUTINE:
        return "coroutine";
    case TYPE_LIGHT_USERDATA:
        return "light userdata";
    case TYPE_TABLE:
        return is_thread_pool(state, push_metatable(state, value)) ? "threads.Threads" : "table";
    case TYPE_USERDATA:
        /* luaL_newmetatable() files a metatable under its type's name. */
        name = text_at(state, push_key_of(state, REGISTRY, push_metatable(state, value)));
        return name ? name : "userdata";
    default:
        return kind_label(state, value);
    }
}

const char *required_as(struct lua_state *state, int value)
{
    KEEP_STACK(state);
    if (lua.type(state, value) != TYPE_TABLE && lua.type(state, value) != TYPE_USERDATA)
        return NULL;
    int modules = push_loaded_modules(state);
    /* Torch7's packages share their table with their native halves: `torch` is also `libtorch`. */
    const char *name = text_at(state, push_key_of(state, modules, value));
    if (name && strncmp(name, "lib", 3) == 0 &&
        lua.rawequal(state, push_field(state, modules, name + 3), value))
        return name + 3;
    return name;
}

bool find_in_modules(struct lua_state *state, int function, const char **module, const char **field)
{
    KEEP_STACK(state);
    int modules = push_loaded_modules(state);
    int left = lua.type(state, modules) == TYPE_TABLE ? MAX_MODULES : 0;
    for (lua.pushnil(state); left > 0 && lua.next(state, modules); left--) {
        *field = text_at(state, push_key_of(state, modules + 2, function));
        *module = *field ? required_as(state, modules + 2) : NULL;
        if (*module)
            return true;
        pop(state, 2);
    }
    return false;
}
