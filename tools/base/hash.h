/* FNV-1a. Fingerprints are made with it, so it must not change. */
#ifndef TOOLS_BASE_HASH_H
#define TOOLS_BASE_HASH_H

#include <stdint.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t hash_byte(uint64_t hash, uint8_t byte)
{
    return (hash ^ byte) * UINT64_C(0x100000001b3);
}

static inline uint64_t hash_string(uint64_t hash, const char *string)
{
    do
        hash = hash_byte(hash, *string);
    while (*string++);
    return hash;
}

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        hash = hash_byte(hash, number >> shift);
    return hash;
}

#endif
