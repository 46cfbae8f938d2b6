#include "agent/lua/api.h"

#include "agent/core/objects.h"

struct lua_api lua;

static bool bind_functions(const struct object *vm)
{
    bool whole = true;
#define BIND(result, name, ...)                                                                              \
    lua.name = object_symbol(vm, "lua_" #name);                                                              \
    whole &= lua.name != NULL;
    LUA_API(BIND)
#undef BIND
    return whole;
}

bool lua_api_bind(const void *address)
{
    static struct lock lock;
    static _Atomic uintptr_t bound;

    struct object vm;
    if (!object_containing(address, &vm))
        return false;
    if (!bound && lock_acquire(&lock)) {
        if (!bound && bind_functions(&vm))
            bound = vm.start;
        lock_release(&lock);
    }
    return bound == vm.start;
}
