/*
 * Writes to the host's standard error without being able to harm it. Signal-safe.
 */
#ifndef AGENT_CORE_PRINT_H
#define AGENT_CORE_PRINT_H

void print_to_stderr(const char *text);

#endif
