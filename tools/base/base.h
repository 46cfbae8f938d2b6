/*
 * The conventions of tools/.
 *
 * Errors: a function that can fail returns a `struct error *`, NULL on success, and its results come
 * last among its parameters. The caller passes the error on or destroys it.
 *
 * Memory: the program is short-lived and bounds what it allocates, so running out ends it with a
 * message and EXIT_NO_MEMORY. Allocation therefore never fails in the caller's eyes.
 *
 * Cleanup: AUTO_* releases a variable when its scope ends, and TAKE() hands its value out instead.
 */
#ifndef TOOLS_BASE_BASE_H
#define TOOLS_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at) __attribute__((format(printf, format_at, format_at + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

enum { EXIT_USAGE = 2, EXIT_NO_MEMORY = 71 };

struct error {
    int number; /* an errno, or 0 */
    char message[];
};

MUST_CHECK PRINTF(1) struct error *error_create(const char *format, ...);
/* The message, followed by what errno says. */
MUST_CHECK PRINTF(1) struct error *error_from_errno(const char *format, ...);
/* Puts "CONTEXT: " before the message. Passes NULL through. */
MUST_CHECK PRINTF(2) struct error *error_wrap(struct error *error, const char *format, ...);
void error_destroy(struct error *error);

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        struct error *try_error = (call);                                                                    \
        if (try_error)                                                                                       \
            return try_error;                                                                                \
    } while (0)

/* Returns an allocation, or ends the program if it is NULL. */
__attribute__((returns_nonnull)) void *must(void *allocation);
/* Zeroed. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
/* Returns `items` with room for one more than `count`, which must have grown one at a time from 0. */
__attribute__((returns_nonnull)) void *grow(void *items, size_t count, size_t size);

static inline void auto_free(void *variable)
{
    free(*(void **)variable);
}

static inline void auto_close(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

static inline void auto_error(struct error **error)
{
    error_destroy(*error);
}

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(auto_free)
#define AUTO_CLOSE AUTO(auto_close)
#define AUTO_ERROR AUTO(auto_error)
#define TAKE(pointer)                                                                                        \
    __extension__({                                                                                          \
        __typeof__(pointer) taken = (pointer);                                                               \
        (pointer) = NULL;                                                                                    \
        taken;                                                                                               \
    })

/*
 * A table that the linker gathers, so that a command, an examiner or a family of causes is added by
 * adding its file. `table` names both the table and the struct of its entries, which have no order.
 */
#define REGISTER(table, entry)                                                                               \
    static const struct table *const registered_##entry __attribute__((used, section(#table))) = &entry
#define DECLARE_TABLE(table)                                                                                 \
    extern const struct table *const __start_##table[] __attribute__((weak)), *const __stop_##table[]        \
        __attribute__((weak))
#define for_each_registered(table, at)                                                                       \
    for (const struct table *const *at = __start_##table; at < __stop_##table; at++)

#endif
