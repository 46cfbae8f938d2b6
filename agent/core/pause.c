#include "agent/core/pause.h"

#include <stdatomic.h>
#include <sys/wait.h>

#include "agent/core/syscall.h"

static THREAD_LOCAL int depth;
static _Atomic pid_t unreaped;

void pause_reap(pid_t child, bool is_deferred)
{
    if ((is_deferred && depth) || signals_stop_time() != INT64_MAX)
        child = atomic_exchange(&unreaped, child);
    while (child && KERNEL(SYS_wait4, child, NULL, __WALL) == -EINTR)
        continue;
}

struct pause pause_begin(enum budget_class budget_class)
{
    struct pause pause = {budget_class, now_ms(), 0};
    /* A native handler may jump out of whatever it interrupts. */
    uint64_t handled_natively = signals_hold();
    KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, &handled_natively, &pause.mask, sizeof pause.mask);
    depth++;
    return pause;
}

void pause_end(const struct pause *pause)
{
    KEEP_ERRNO;
    if (--depth == 0) {
        pause_reap(atomic_exchange(&unreaped, 0), false);
        budget_charge(pause->budget_class, now_ms() - pause->began);
    }
    signals_restore(pause->mask);
    signals_release();
}
