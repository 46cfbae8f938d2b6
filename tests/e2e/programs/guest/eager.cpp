// A plugin whose initializer, which runs under the loader's lock, waits for a thread that throws.
#include <cstdio>
#include <pthread.h>

static void *throw_and_catch(void *)
{
    try {
        throw 1;
    } catch (int) {
        std::puts("caught");
    }
    return nullptr;
}

__attribute__((constructor)) static void start()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, throw_and_catch, nullptr);
    pthread_join(thread, nullptr);
}

extern "C" int run(const char *)
{
    return 0;
}
