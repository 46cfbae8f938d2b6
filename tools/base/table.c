#include "tools/base/table.h"

struct table_slot {
    uint64_t key, value;
};

void table_deinit(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

static struct table_slot *slot_for(const struct table *table, uint64_t key)
{
    size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; at++) {
        struct table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (slot->key == key || !slot->key)
            return slot;
    }
}

static void enlarge(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 64;
    table->slots = allocate(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *slot_for(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint64_t *table_at(struct table *table, uint64_t key)
{
    if (table->count * 2 >= table->capacity)
        enlarge(table);
    struct table_slot *slot = slot_for(table, key);
    table->count += !slot->key;
    slot->key = key;
    return &slot->value;
}
