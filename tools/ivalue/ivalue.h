/*
 * Finds the values that stop a TorchScript save, in two ways that complete each other.
 *
 * The pushIValue calls under way (1.7 and later) lead exactly to the value that failed, whatever it is
 * and even through __getstate__. A walk from the root finds every other value of a kind that is known
 * to fail, and is all there is where the pickler is hidden.
 *
 * Adds `value_stack`, notes, and under `script`:
 *
 *   culprits[]   {path, type, trouble, confirmed}; `confirmed` if the pickler stopped at it.
 *                trouble: device, generator, future, await, stream, rref, custom-class, cycle,
 *                opaque-tensor, sparse-tensor, nested-tensor, undefined-tensor, tensor, getstate, other
 *   hidden[]     {path, type, custom, unreadable}: objects that were not looked into, most often
 *                because they are saved through __getstate__
 *   complete     whether nothing was left out
 */
#ifndef TOOLS_IVALUE_IVALUE_H
#define TOOLS_IVALUE_IVALUE_H

#include "tools/base/json.h"
#include "tools/host/host.h"

void find_script_culprits(struct host *host, const json_t *facts, json_t *found);

#endif
