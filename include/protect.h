/* The syntax of SERIALDIAG_PROTECT: the agent obeys it, and the reporter says when it is wrong. */
#ifndef SERIALDIAG_PROTECT_H
#define SERIALDIAG_PROTECT_H

#include <stdbool.h>
#include <string.h>

/* A job's YAML often says `true`, and a complaint about that would come only with the loss of a checkpoint.
 */
static inline bool protect_is_on(const char *text)
{
    /* A signal handler asks too, and may not call strcasecmp(). */
    char lower[8] = "";
    for (size_t i = 0; i < sizeof lower - 1 && text[i]; i++)
        lower[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    return !strcmp(lower, "1") || !strcmp(lower, "true") || !strcmp(lower, "yes") || !strcmp(lower, "on");
}

#endif
