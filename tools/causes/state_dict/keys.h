/*
 * Finds the few renamings that turn a checkpoint's keys into a model's.
 *
 * A set of keys is a JSON object from each key to its shape, or to null where there is none.
 */
#ifndef TOOLS_CAUSES_STATE_DICT_KEYS_H
#define TOOLS_CAUSES_STATE_DICT_KEYS_H

#include "tools/base/json.h"

/*
 * Renames keys of `given` in place, so that more of them are in `wanted`. Returns the renamings in order:
 * {from, to, count, anywhere?: it is not a prefix but one name, which may stand at any depth}.
 */
json_t *rename_keys(json_t *given, const json_t *wanted);

/* How many keys of `given` are in `wanted`. */
size_t count_common_keys(const json_t *given, const json_t *wanted);

/* True also if either is not known. */
bool same_shape(const json_t *a, const json_t *b);

/* BatchNorm does without its count of batches, for the sake of old checkpoints. */
bool is_optional(const char *key);

#endif
