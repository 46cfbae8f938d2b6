#include "tools/causes/reached.h"

#include "tools/causes/causes.h"

char *reached_path(const json_t *values, size_t count)
{
    struct text path = {0};
    for (size_t i = 0; i < count; i++)
        text_append(&path, get_text(json_array_get(values, i), "step"));
    return text_take(&path);
}

char *reached_value(const json_t *facts)
{
    const json_t *values = get(facts, "value_stack");
    size_t count = json_array_size(values);
    if (!count)
        return NULL;
    AUTO_FREE char *path = reached_path(values, count);
    return format_string("%s%s (%s)", root_name(facts, "<root>"), path,
                         get_text(json_array_get(values, count - 1), "type"));
}
