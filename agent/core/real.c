#include "agent/core/real.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/core/kernel.h"
#include "agent/core/objects.h"
#include "agent/core/words.h"

struct census {
    const char *name;
    void *first;
    int count;
};

/* Another copy of the agent would send the call straight back. */
static bool is_any_agent(const struct object *object)
{
    return object_is_agent(object) || strstr(object->path, "libserialdiag");
}

static bool count_definition(const struct object *object, void *context)
{
    struct census *census = context;
    void *found = is_any_agent(object) ? NULL : object_symbol(object, census->name);
    if (found && census->count++ == 0)
        census->first = found;
    return census->count > 1;
}

static void *unless_agent(void *function)
{
    struct object definer;
    return function && object_containing(function, &definer) && !is_any_agent(&definer) ? function : NULL;
}

/* Only the loader knows which objects are global. It looks there first, and then in the caller's own. */
static void *ask_loader(const char *name, const struct object *caller)
{
    void *(*lookup)(void *, const char *) = find_symbol("dlsym");
    void *(*open_object)(const char *, int) = find_symbol("dlopen");
    int (*close_object)(void *) = find_symbol("dlclose");
    char *(*clear_error)(void) = find_symbol("dlerror");
    if (!lookup || !open_object || !close_object || !clear_error)
        return NULL;
    /* An agent that was attached comes after the other definitions, and one that was preloaded before. */
    void *found = unless_agent(lookup(RTLD_DEFAULT, name));
    if (!found)
        found = unless_agent(lookup(RTLD_NEXT, name));
    void *handle = found || !*caller->path ? NULL : open_object(caller->path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        found = unless_agent(lookup(handle, name));
        close_object(handle);
    }
    clear_error();
    return found;
}

static _Noreturn void die_undefined(const char *name)
{
    char message[512] = "symbol lookup error: undefined symbol: ";
    words_add(message, sizeof message - 1, name);
    words_add(message, sizeof message, "\n");
    KERNEL(SYS_write, 2, message, strlen(message));
    for (;;)
        KERNEL(SYS_exit_group, 127);
}

static COLD struct real_cache resolve(const char *name, const void *caller)
{
    KEEP_ERRNO;
    struct real_cache answer = {.end = UINTPTR_MAX, .generation = objects_generation()};
    struct census census = {.name = name};
    objects_each(count_definition, &census);
    if (!census.first)
        die_undefined(name);
    struct object object;
    if (census.count > 1 && object_containing(caller, &object)) {
        answer.function = ask_loader(name, &object);
        answer.start = object.start;
        answer.end = object.end;
    } else if (census.count > 1) {
        answer.end = 0;
    }
    if (!answer.function)
        answer.function = census.first;
    return answer;
}

void *real_function(const char *name, const void *caller, struct real_cache *cache)
{
    if (!cache)
        return resolve(name, caller).function;
    uintptr_t from = (uintptr_t)caller;
    if (from < cache->start || from >= cache->end || cache->generation != objects_generation())
        *cache = resolve(name, caller);
    return cache->function;
}
