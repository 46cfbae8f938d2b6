/* Opens each plugin privately and runs it; then closes them all, and does the same backwards. */
#include <dlfcn.h>
#include <stdio.h>

static void *open_and_run(const char *path)
{
    void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    int (*run)(const char *) = plugin ? dlsym(plugin, "run") : NULL;
    if (!run || run("") != 0)
        printf("%s: %s\n", path, dlerror());
    return plugin;
}

int main(int argc, char **argv)
{
    void *plugins[8] = {0};
    for (int i = 1; i < argc && i < 8; i++)
        plugins[i] = open_and_run(argv[i]);
    for (int i = 1; i < 8 && plugins[i]; i++)
        dlclose(plugins[i]);
    for (int i = argc - 1; i > 0; i--)
        open_and_run(argv[i]);
    return 0;
}
