/*
 * Masks what should not travel with a report (docs/ci.md has the rules). With SERIALDIAG_REDACT=0,
 * these change nothing.
 */
#ifndef TOOLS_REDACT_REDACT_H
#define TOOLS_REDACT_REDACT_H

#include "tools/base/json.h"

/* A report or a part of one, in place. A member's name says what kind of text it holds. */
void redact(json_t *value);

/* The same for a process that does not share this one's variables. Its own are an object, or NULL. */
void redact_foreign(json_t *value, const json_t *variables);

/* A report that was written unredacted is not shown so, unless that is still the setting. */
void redact_saved(json_t *report);

/* For a line of our own words: home folders, user names and credentials. The caller frees the result. */
char *redact_string(const char *string);

#endif
