/*
 * The settings that the agent itself reads; the reporter reads the others, and is the one that
 * complains about bad values. They are read when needed, so a program may set them while it runs.
 */
#ifndef AGENT_CORE_SETTINGS_H
#define AGENT_CORE_SETTINGS_H

#include "agent/core/agent.h"
#include "include/check.h"

/*
 * Has this thread read them from a copy of the environment, until it passes NULL. A thread of the agent's own
 * must, since getenv() can crash while another thread adds a variable.
 */
void settings_read_from(char *const *environment);

/* SERIALDIAG_DISABLE=1, or a C library other than glibc: hooks only forward. */
bool settings_disabled(void);

/* SERIALDIAG_PROTECT is on, unless the agent is disabled. */
bool settings_protect(void);

/* SERIALDIAG_TIMEOUT, in milliseconds. */
int64_t settings_timeout_ms(void);

/* SERIALDIAG_CHECK; never CHECK_UNKNOWN. */
enum check_level settings_check(void);

/* Whether pytest says that it is running a test. */
bool settings_in_test(void);

/* SERIALDIAG_DIR, or NULL. */
const char *settings_folder(void);

/* SERIALDIAG_REPORTER, or NULL. */
const char *settings_reporter(void);

#endif
