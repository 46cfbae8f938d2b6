/* A class in the file cannot be rebuilt, because its __getattr__ needs an attribute that it lacks as yet. */
#include <inttypes.h>

#include "tools/causes/load/load.h"

bool explain_recursion(const struct load *load)
{
    const json_t *recursion = get(load->facts, "load.recursion");
    const char *class = get_text(recursion, "class");
    if (!*class)
        return false;
    set_load_cause(load, "recursive-getattr", "the __getattr__ of %s calls itself without end", class);
    for_each_item(global, get(load->file, "globals"))
        for_each_item(entry, text_is(global, "name", class) ? get(global, "entries") : NULL)
            add_culprit(load->report, as_text(entry), class, NULL);
    add_finding(load->report, "why",
                "an object is asked for __setstate__ before it has any attribute, and %s:%" PRId64
                " reads one",
                base_name(get_text(recursion, "file")), get_int(recursion, "line"));
    add_fix(load->report, "start that __getattr__ with `if not self.__dict__: raise AttributeError(name)`; "
                          "the file itself is good");
    return true;
}
