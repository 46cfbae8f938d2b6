/*
 * What `serialdiag attach` and the agent share. The agent exports one of these; the program finds it in the
 * target's memory, which also tells it that a process has the agent already.
 */
#ifndef SERIALDIAG_ATTACHMENT_H
#define SERIALDIAG_ATTACHMENT_H

#include <stdint.h>

#define ATTACHMENT_SYMBOL "serialdiag_attachment"

enum attachment_state {
    ATTACHMENT_PRELOADED,
    /* The native hooks are in place, and Python's wait for the GIL. */
    ATTACHMENT_WAITING,
    ATTACHMENT_DONE,
    /* The same, but for a Python that the agent does not know or that is not running. */
    ATTACHMENT_WITHOUT_PYTHON,
};

struct attachment {
    /* Called after dlopen() has returned, on the thread that was started for it. */
    void (*finish)(void);
    _Atomic uint32_t state;
    /* Calls that could not be redirected. */
    _Atomic uint32_t missed;
};

#endif
