/* embedder LIBPYTHON SOURCE...: runs each source in a new life of an interpreter that it opens itself. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) {
        fprintf(stderr, "embedder: %s\n", dlerror());
        return 2;
    }
    void (*initialize)(void) = dlsym(library, "Py_Initialize");
    void (*finalize)(void) = dlsym(library, "Py_Finalize");
    int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
    for (int i = 2; i < count; i++) {
        initialize();
        run(arguments[i]);
        finalize();
    }
    return 0;
}
