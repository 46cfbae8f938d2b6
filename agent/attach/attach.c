#include "agent/attach/attach.h"

#include "agent/attach/redirect.h"
#include "agent/core/kernel.h"
#include "agent/core/objects.h"
#include "agent/libtorch/thread.h"
#include "agent/python/late.h"
#include "agent/signals/watch.h"
#include "include/attachment.h"

static void finish(void);

EXPORTED struct attachment serialdiag_attachment = {.finish = finish};

void attach_notice_library(void)
{
    if (serialdiag_attachment.state != ATTACHMENT_PRELOADED)
        serialdiag_attachment.missed += redirect_new_objects();
}

/* A constructor runs under the loader's lock, and a preloaded one runs on the main thread. */
__attribute__((constructor)) static void start(void)
{
    if (current_thread() == KERNEL(SYS_getpid))
        return;
    serialdiag_attachment.state = ATTACHMENT_WAITING;
    attach_notice_library();
}

static void finish(void)
{
    if (serialdiag_attachment.state != ATTACHMENT_WAITING)
        return;
    /* The job may have mapped a checkpoint already. */
    if (find_symbol(LIBTORCH_LANDMARK))
        crash_watch();
    serialdiag_attachment.state = hook_running_python() ? ATTACHMENT_DONE : ATTACHMENT_WITHOUT_PYTHON;
}
