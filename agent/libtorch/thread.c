#include "agent/libtorch/thread.h"

#include <pthread.h>

#include "agent/core/objects.h"

THREAD_LOCAL struct torch_thread *torch_thread;

static struct lock lock;
static pthread_key_t exit_key;
static int (*set_specific)(pthread_key_t key, const void *value);

static void torch_thread_destroy(void *state)
{
    struct torch_thread *thread = state;
    torch_thread = NULL;
    capture_destroy(thread->suspect.capture);
    pages_destroy(thread, sizeof *thread);
}

/* Before glibc 2.34 these are libpthread's, which the agent must not load into every process. */
static void destroy_at_thread_exit(struct torch_thread *thread)
{
    if (!lock_acquire(&lock))
        return;
    int (*create_key)(pthread_key_t *, void (*)(void *)) =
        set_specific ? NULL : find_symbol("pthread_key_create");
    if (create_key && create_key(&exit_key, torch_thread_destroy) == 0)
        set_specific = find_symbol("pthread_setspecific");
    lock_release(&lock);
    if (set_specific)
        set_specific(exit_key, thread);
}

struct torch_thread *torch_thread_get(void)
{
    if (!torch_thread) {
        KEEP_ERRNO;
        torch_thread = pages_create(sizeof *torch_thread);
        if (torch_thread)
            destroy_at_thread_exit(torch_thread);
    }
    return torch_thread;
}
