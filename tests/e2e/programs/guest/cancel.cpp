// A plugin that cancels a thread through C++ frames, one of which catches everything and throws it on.
#include <cstdio>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

struct Noisy {
    ~Noisy()
    {
        std::puts("unwound");
    }
};

static void *wait_for_ever(void *)
{
    Noisy noisy;
    try {
        pause();
    } catch (...) {
        std::puts("seen");
        throw;
    }
    return nullptr;
}

extern "C" int run(const char *)
{
    pthread_t thread;
    void *result = nullptr;
    pthread_create(&thread, nullptr, wait_for_ever, nullptr);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    try {
        throw std::runtime_error(result == PTHREAD_CANCELED ? "cancelled" : "returned");
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    return 0;
}
