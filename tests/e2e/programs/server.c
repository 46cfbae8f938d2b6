/*
 * A model server in the manner of Triton: it opens its backend privately, loads each model on a thread of
 * its own, says which are unavailable and goes on.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *backend = argc > 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void *(*load)(void *) = backend ? dlsym(backend, argv[2]) : NULL;
    if (!load) {
        fprintf(stderr, "usage: server BACKEND FUNCTION MODEL... (%s)\n", dlerror());
        return 2;
    }
    for (int i = 3; i < argc; i++) {
        pthread_t loader;
        void *model = NULL;
        pthread_create(&loader, NULL, load, argv[i]);
        pthread_join(loader, &model);
        printf("%s %s\n", argv[i], model ? "READY" : "UNAVAILABLE");
    }
    return 0;
}
