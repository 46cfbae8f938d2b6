/*
 * Short texts in fixed buffers, where snprintf() would not be signal-safe. What does not fit is cut.
 */
#ifndef AGENT_CORE_WORDS_H
#define AGENT_CORE_WORDS_H

#include "agent/core/agent.h"

/* Room for any 64-bit number. */
enum { NUMBER_CAPACITY = 24 };

void words_add(char *buffer, size_t capacity, const char *text);
void words_add_number(char *buffer, size_t capacity, int64_t number);

#endif
