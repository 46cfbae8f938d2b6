/*
 * Writes to the host's standard error without being able to harm it. Signal-safe.
 */
#ifndef AGENT_CORE_PRINT_H
#define AGENT_CORE_PRINT_H

void print_to_stderr(const char *text);

/* Where standard error has gone while a test runner captures it, or else 2. python/pytest/ defines it. */
int uncaptured_stderr(void) __attribute__((weak, visibility("hidden")));

#endif
