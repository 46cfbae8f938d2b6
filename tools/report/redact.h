/*
 * Masks what should not travel with a report: home folders, user names and credentials.
 */
#ifndef TOOLS_REPORT_REDACT_H
#define TOOLS_REPORT_REDACT_H

#include "tools/base/json.h"

/* Every string in the value, in place. */
void redact(json_t *value);

/* The caller frees the result. */
char *redact_string(const char *string);

#endif
