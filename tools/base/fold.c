#include "tools/base/fold.h"

enum { MAX_PERIOD = 32 };

struct cycle find_cycle(const uint64_t *keys, size_t count, size_t min_times)
{
    struct cycle best = {1, 1};
    for (size_t period = 1; period <= MAX_PERIOD && period * min_times <= count; period++) {
        size_t end = period;
        while (end < count && keys[end] == keys[end - period])
            end++;
        size_t times = end / period;
        if (times >= min_times && period * times > best.period * best.times)
            best = (struct cycle){period, times};
    }
    return best;
}

void mark_recursion(json_t *frame, struct cycle cycle)
{
    if (!frame || cycle.times == 1)
        return;
    json_t *recursion = object_at(frame, "recursion");
    put_int(recursion, "frames", (int64_t)cycle.period);
    put_int(recursion, "times", (int64_t)cycle.times);
}
