/*
 * Linked into the unit tests with --wrap, this fails each of the reporter's allocations in turn. At every
 * one the test forks, and the child is given NULL. It must end with EXIT_NO_MEMORY, or else cope as far
 * as its next allocation, as the demangler does.
 */
#include <stdio.h>
#include <sys/wait.h>

#include "tools/base/base.h"

/* A test that allocates more than this is a loop over one kind of input; the rest is sampled. */
enum { EXHAUSTIVE_ALLOCATIONS = 20000, SAMPLE_EVERY = 97 };

static bool is_child;

static bool should_fail(void)
{
    static size_t count;
    if (is_child)
        _exit(EXIT_NO_MEMORY);
    if (++count > EXHAUSTIVE_ALLOCATIONS && count % SAMPLE_EVERY)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        is_child = true;
        return true;
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != EXIT_NO_MEMORY) {
        fprintf(stderr, "failing allocation %zu ended with wait status %#x\n", count, status);
        abort();
    }
    return false;
}

#define WRAP(name, parameters, arguments)                                                                    \
    void *__real_##name parameters;                                                                          \
    void *__wrap_##name parameters                                                                           \
    {                                                                                                        \
        return should_fail() ? NULL : __real_##name arguments;                                               \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
