/*
 * Looks at one thread of a running process. A sleeping thread is not disturbed, and a running one is held
 * only while it is read. Heeds the deadline (base/deadline.h).
 */
#ifndef TOOLS_ATTACH_LOOK_H
#define TOOLS_ATTACH_LOOK_H

#include "tools/attach/target.h"
#include "tools/base/json.h"
#include "tools/cpython/objects.h"

/*
 * Returns a new object, which is empty if the thread has ended. `python` is NULL if the target has none.
 *
 *   name, state      as in /proc
 *   call             the system call that it waits in, with `file` and `has_peer` if that has a file
 *   native_frames[], notes[], and what activity/activity.h states
 */
json_t *look_at_thread(struct target *target, struct cpython *python, pid_t id);

#endif
