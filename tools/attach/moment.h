/*
 * Catches one of the target's threads at a moment when it can start a thread: when it holds none of the
 * locks of libc, of the loader or of the allocator.
 */
#ifndef TOOLS_ATTACH_MOMENT_H
#define TOOLS_ATTACH_MOMENT_H

#include "tools/attach/target.h"
#include "tools/attach/tracee.h"

/* Tries until the deadline (base/deadline.h). On success the caller releases the tracee. */
MUST_CHECK struct error *stop_at_safe_moment(struct target *target, struct tracee *tracee);

#endif
