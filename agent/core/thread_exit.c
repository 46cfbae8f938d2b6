#include "agent/core/thread_exit.h"

#include "agent/core/objects.h"

static struct lock lock;

/* Before glibc 2.34 these are libpthread's, which the agent must not load into every process. */
void release_at_thread_exit(struct thread_exit *kind, void *thing)
{
    if (!lock_acquire(&lock))
        return;
    int (*create_key)(pthread_key_t *, void (*)(void *)) =
        kind->set_specific ? NULL : find_symbol("pthread_key_create");
    if (create_key && create_key(&kind->key, kind->release) == 0)
        kind->set_specific = find_symbol("pthread_setspecific");
    lock_release(&lock);
    if (kind->set_specific)
        kind->set_specific(kind->key, thing);
}
