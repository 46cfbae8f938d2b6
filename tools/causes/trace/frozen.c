/* A trace has run, but froze a value that left PyTorch, and that shows afterwards. */
#include "tools/base/files.h"
#include "tools/causes/trace/trace.h"

/* The conversion on the line that is known to matter, or else the latest. */
static const json_t *conversion_warning(const struct attempt *attempt)
{
    const json_t *found = NULL;
    for_each_item(warning, get(attempt->trace, "warnings")) {
        if (!SAYS(get_text(warning, "text"), "Converting a tensor", "Iterating over a tensor", "Using len"))
            continue;
        found = warning;
        if (get_int(warning, "line") == get_int(attempt->trace, "code.line"))
            break;
    }
    return found;
}

bool explain_frozen_value(const struct attempt *attempt)
{
    const json_t *warning = conversion_warning(attempt);
    bool cut_off = contains(attempt->message, "did not have observable data dependence");
    bool differs = equal(attempt->error, "TracingCheckError") && get_bool(attempt->trace, "check_inputs") &&
                   !get_count(attempt->trace, "changed");
    if (!warning || !(cut_off || differs))
        return false;
    AUTO_FREE char *place = format_place(warning);
    set_cause(attempt->report, TRACED_VALUE, "%s froze a value that %s takes out of a tensor", attempt->api,
              attempt->subject);
    blame_site(attempt);
    if (get_bool(warning, "user")) {
        json_t *location = put(attempt->report, "location", new_object());
        put_text(location, "file", from_working_folder(get_text(warning, "file")));
        put_copy(location, "line", get(warning, "line"));
        put_copy(location, "source", get(warning, "source"));
    }
    add_finding(attempt->report, "why",
                "the tracer records only tensor operations, so what %s converts is a constant; %s", place,
                cut_off ? "the output no longer depends on the inputs" : "check_inputs give another one");
    if (contains(get_text(warning, "text"), "NumPy"))
        add_fix(attempt->report, "compute with torch operations in place of NumPy's");
    else
        add_fix(attempt->report, "compute both branches and choose with torch.where(condition, a, b)%s",
                can_script(attempt) ? ", or move the branch or loop into a @torch.jit.script function" : "");
    add_fix(attempt->report, "keep the value a tensor: leave out .item(), int(), float() and .tolist()");
    return true;
}
