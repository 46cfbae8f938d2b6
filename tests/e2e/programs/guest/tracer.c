/* Stands in for __cxa_throw and passes the call on, as sanitizers and exception tracers do. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void __cxa_throw(void *exception, void *type, void *destructor)
{
    static int calls;
    if (++calls > 10)
        abort();
    puts("traced");
    void (*next)(void *, void *, void *) = dlsym(RTLD_NEXT, "__cxa_throw");
    next(exception, type, destructor);
}
