/*
 * What Torch7's File:writeObject makes of a value, and what a user would call it.
 *
 * The rules of agent/lua/raw.h apply. Nothing is left on the stack.
 */
#ifndef AGENT_LUA_VALUES_H
#define AGENT_LUA_VALUES_H

#include "agent/lua/raw.h"

enum treatment {
    WRITTEN_WHOLE,    /* holds no further values: a number, a string, a tensor */
    WRITTEN_TABLE,    /* each key, then its value */
    WRITTEN_CLOSURE,  /* its bytecode, then its upvalues */
    WRITTEN_INSTANCE, /* as a table, less its unwritable fields */
    WRITTEN_BY_CLASS, /* by a method of its own, which cannot be foreseen */
    UNWRITABLE,
    NO_WRITE_METHOD, /* userdata of a class that has a factory */
};

/* What one examination has learnt of the state's classes. Starts zeroed. */
struct classes {
    struct class_rule {
        const void *metatable;
        enum class_kind { NOT_A_CLASS, NO_METHOD, OWN_METHOD, COPYING_METHOD } kind;
    } rules[251];
    enum { CDATA_UNKNOWN, CDATA_PLAIN, CDATA_HAS_CLASSES } cdata;
};

enum treatment treatment_of(struct lua_state *state, struct classes *classes, int value);

/* The Torch class, or NULL. */
const char *torch_class_of(struct lua_state *state, int value);

/* Lua's own word for the type. */
const char *kind_label(struct lua_state *state, int value);

/* The most telling name: "nn.Linear", "FILE*", "C function". */
const char *type_label(struct lua_state *state, int value);

/* What require() would be given to return this table or userdata; or NULL. */
const char *required_as(struct lua_state *state, int value);

/* The module and field that hold a function. `module` is "_G" for a global. */
bool find_in_modules(struct lua_state *state, int function, const char **module, const char **field);

#endif
