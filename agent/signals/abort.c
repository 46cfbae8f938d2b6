#include "agent/signals/abort.h"

#include <signal.h>
#include <stdatomic.h>

#include "agent/core/agent.h"

static void (*_Atomic callback)(void);
static struct sigaction previous;

static void on_abort(int number)
{
    KEEP_ERRNO;
    callback();
    sigaction(number, &previous, NULL);
    raise(number);
}

void abort_watch(void (*last_words)(void))
{
    if (!atomic_exchange(&callback, last_words))
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, &previous);
}
