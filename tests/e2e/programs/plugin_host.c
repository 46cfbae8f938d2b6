/* Opens a plugin privately, so that neither libtorch nor libstdc++ is in the global scope, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(const char *) = plugin ? dlsym(plugin, "run") : NULL;
    if (!run) {
        fprintf(stderr, "usage: plugin_host PLUGIN ARGUMENT (%s)\n", dlerror());
        return 2;
    }
    return run(argv[2]);
}
