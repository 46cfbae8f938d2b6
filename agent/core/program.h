/*
 * Finds a reporter and becomes it. For the child in core/launch.c, which shares the host's memory.
 */
#ifndef AGENT_CORE_PROGRAM_H
#define AGENT_CORE_PROGRAM_H

/* Returns only on failure, with an errno. */
int program_exec(char *const argv[]);

#endif
