#include "tools/base/deadline.h"

#include <time.h>

static int64_t deadline = INT64_MAX;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void deadline_set(int64_t milliseconds_from_now)
{
    deadline = now_ms() + milliseconds_from_now;
}

bool deadline_passed(void)
{
    return now_ms() >= deadline;
}
