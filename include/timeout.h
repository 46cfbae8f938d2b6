/* The syntax of SERIALDIAG_TIMEOUT: the agent obeys it, and the reporter says when it is wrong. */
#ifndef SERIALDIAG_TIMEOUT_H
#define SERIALDIAG_TIMEOUT_H

#include <stdint.h>

enum { TIMEOUT_DEFAULT_MS = 5000, TIMEOUT_MIN_MS = 100, TIMEOUT_MAX_MS = 3600 * 1000 };

/* Seconds such as "5" or "0.5", as milliseconds; 0 if malformed or out of range. */
static inline int64_t timeout_parse(const char *text)
{
    int64_t ms = 0;
    for (; *text >= '0' && *text <= '9' && ms <= TIMEOUT_MAX_MS; text++)
        ms = ms * 10 + (*text - '0') * 1000;
    if (*text == '.') {
        text++;
        for (int unit = 100; *text >= '0' && *text <= '9'; text++, unit /= 10)
            ms += (*text - '0') * unit;
    }
    return *text || ms < TIMEOUT_MIN_MS || ms > TIMEOUT_MAX_MS ? 0 : ms;
}

#endif
