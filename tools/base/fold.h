/*
 * Finds recursion in a list of frames.
 */
#ifndef TOOLS_BASE_FOLD_H
#define TOOLS_BASE_FOLD_H

#include "tools/base/json.h"

/* `period` items, `times` times running. */
struct cycle {
    size_t period, times;
};

/* The cycle that covers most of the items from the first on; {1, 1} if nothing recurs `min_times`. */
struct cycle find_cycle(const uint64_t *keys, size_t count, size_t min_times);

/* Says on the first frame of a cycle that it recurs, if it does. */
void mark_recursion(json_t *frame, struct cycle cycle);

#endif
