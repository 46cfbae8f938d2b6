/*
 * The native half of the stand-in: classes, by way of libluaT, and threads with Lua states of their own.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>

int luaT_lua_newmetatable(lua_State *lua);

static void *run_program(void *worker)
{
    lua_pcall(worker, 1, 1, 0);
    return NULL;
}

/* (program, input) -> the string that the program returns or raises, on a new thread in a new state. */
static int run_in_thread(lua_State *lua)
{
    size_t size;
    const char *program = luaL_checkstring(lua, 1);
    const char *text = luaL_checklstring(lua, 2, &size);
    lua_State *worker = luaL_newstate();
    luaL_openlibs(worker);
    luaL_loadstring(worker, program);
    lua_pushlstring(worker, text, size);

    pthread_t thread;
    if (pthread_create(&thread, NULL, run_program, worker))
        return luaL_error(lua, "cannot start a thread");
    pthread_join(thread, NULL);
    text = lua_tolstring(worker, -1, &size);
    lua_pushlstring(lua, text, size);
    lua_close(worker);
    return 1;
}

int luaopen_libtorch(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"newmetatable", luaT_lua_newmetatable},
        {"run_in_thread", run_in_thread},
        {NULL, NULL},
    };
    luaL_register(lua, "torch", functions);
    return 1;
}
