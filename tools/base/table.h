/*
 * A hash table from nonzero words, such as addresses, to words. It starts out as {0}.
 */
#ifndef TOOLS_BASE_TABLE_H
#define TOOLS_BASE_TABLE_H

#include "tools/base/base.h"

struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

void table_deinit(struct table *table);

/* The key's value, which is 0 at first. The pointer is valid until the next call. */
uint64_t *table_at(struct table *table, uint64_t key);

#endif
