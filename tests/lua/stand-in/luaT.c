/*
 * Stands in for Torch7's libluaT.so.0, of which the agent hooks one function.
 */
#include <lauxlib.h>

/* (name) -> the metatable of a new class. The registry leads from each to the other. */
int luaT_lua_newmetatable(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 1);
    if (!luaL_newmetatable(lua, name))
        return luaL_error(lua, "%s is already a class", name);
    lua_pushvalue(lua, -1);
    lua_pushvalue(lua, 1);
    lua_rawset(lua, LUA_REGISTRYINDEX);
    return 1;
}
