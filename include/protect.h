/* The syntax of SERIALDIAG_PROTECT: the agent obeys it, and the reporter says when it is wrong. */
#ifndef SERIALDIAG_PROTECT_H
#define SERIALDIAG_PROTECT_H

#include <stdbool.h>
#include <strings.h>

/* A job's YAML often says `true`, and a complaint about that would come only with the loss of a checkpoint.
 */
static inline bool protect_is_on(const char *text)
{
    return !strcasecmp(text, "1") || !strcasecmp(text, "true") || !strcasecmp(text, "yes") ||
           !strcasecmp(text, "on");
}

#endif
