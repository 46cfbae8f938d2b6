/* A stand-in for the way of the JVM and Go with a fault in native code. START is a name that marks one. */
#include <signal.h>
#include <stdlib.h>

static struct sigaction found;

static void chain_or_abort(int number, siginfo_t *info, void *context)
{
    if (found.sa_handler == SIG_DFL)
        abort();
    found.sa_sigaction(number, info, context);
}

int START(void)
{
    return sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = chain_or_abort, .sa_flags = SA_SIGINFO},
                     &found);
}
