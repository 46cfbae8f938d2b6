/*
 * Files to which many processes append, perhaps over NFS, where O_APPEND alone is not enough.
 */
#ifndef TOOLS_STORE_LOCKED_H
#define TOOLS_STORE_LOCKED_H

#include "tools/base/base.h"

/*
 * Opens or makes the file, for reading and appending. It is locked until it is closed, unless the lock is
 * not to be had within a moment: the host is waiting.
 */
MUST_CHECK struct error *open_locked(const char *path, int *descriptor);

#endif
