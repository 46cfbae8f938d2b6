/*
 * Puts a `value_stack` into words. The caller frees the results.
 */
#ifndef TOOLS_CAUSES_REACHED_H
#define TOOLS_CAUSES_REACHED_H

#include "tools/base/json.h"

/* The path through the first `count` values. */
char *reached_path(const json_t *values, size_t count);

/* "model.head.weight (Parameter)", or NULL if the facts have no value stack. */
char *reached_value(const json_t *facts);

#endif
