/*
 * Masks what should not travel with a report (docs/ci.md has the rules). With SERIALDIAG_REDACT=0,
 * these change nothing.
 */
#ifndef TOOLS_REDACT_REDACT_H
#define TOOLS_REDACT_REDACT_H

#include "tools/base/json.h"

/* A report or a part of one, in place. A member's name says what kind of text it holds. */
void redact(json_t *value);

/* For a line of our own words: home folders, user names and credentials. The caller frees the result. */
char *redact_string(const char *string);

#endif
