/* Reads the error's text, and quotes it without the program's data. */
#include "tools/causes/trace/trace.h"

bool contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (contains(text, *parts))
            return true;
    return false;
}

bool raised(const struct attempt *attempt, const char *type)
{
    for_each_item(error, get(attempt->trace, "errors"))
        if (equal(as_text(error), type))
            return true;
    return false;
}

static const char *find_last(const char *text, const char *part)
{
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, part)); at++)
        last = at;
    return last;
}

char *without_data(const char *message)
{
    static const struct {
        const char *sign, *start, *end;
    } printed[] = {
        {"requires grad as a constant", "\nTensor:\n", NULL},
        {"Tracer cannot infer type of ", "infer type of ", "\n:"},
        {"of traced region", " (", ") of traced region"},
        {"Tracing failed sanity checks", "\n\t", NULL},
        {"Error inferring type for ", ": ", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(printed); i++) {
        const char *start = contains(message, printed[i].sign) ? strstr(message, printed[i].start) : NULL;
        if (!start)
            continue;
        start += strlen(printed[i].start);
        const char *end = printed[i].end ? find_last(start, printed[i].end) : NULL;
        return format_string("%.*s<data left out>%s", (int)(start - message), message, end ? end : "");
    }
    return format_string("%s", message);
}
