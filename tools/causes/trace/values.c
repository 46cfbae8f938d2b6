/* The model uses as a Python number or condition what tracing or export has made a tensor or a symbol. */
#include <ctype.h>

#include "tools/base/files.h"
#include "tools/causes/trace/trace.h"

#define CAUSE "traced-value-as-python"

static const char *after_brackets(const char *open)
{
    int depth = 0;
    do
        depth += (*open == '(' || *open == '[') - (*open == ')' || *open == ']');
    while (*++open && depth > 0);
    return open;
}

/* Adds each expression of the line that reads a size, such as `frames.size(1)`. */
static void find_sizes(const char *source, json_t *sizes)
{
    for (const char *dot = source; (dot = strchr(dot, '.')); dot++) {
        if (!starts_with(dot, ".size(") && !starts_with(dot, ".shape[") && !starts_with(dot, ".numel("))
            continue;
        const char *start = dot, *end = after_brackets(dot + strcspn(dot, "(["));
        while (start > source && (isalnum((unsigned char)start[-1]) || start[-1] == '_' || start[-1] == '.'))
            start--;
        if (*end == '[')
            end = after_brackets(end);
        bool whole_shape = memchr(dot, ':', end - dot) || (starts_with(dot, ".size()") && end[-1] == ')');
        bool frozen = start - source >= 4 && starts_with(start - 4, "int(") && *end == ')';
        if (start < dot && *start != '.' && !whole_shape && !frozen)
            push(sizes, new_bytes(start, end - start));
    }
}

/* "a, b and c", with each between `before` and `after`; or NULL if there is none. */
static char *join_sizes(const json_t *sizes, const char *before, const char *after)
{
    AUTO_TEXT struct text joined = {0};
    for_each_item(size, sizes)
        text_printf(&joined, "%s%s%s%s",
                    !size_index                               ? ""
                    : size_index + 1 < json_array_size(sizes) ? ", "
                                                              : " and ",
                    before, as_text(size), after);
    return joined.length ? text_take(&joined) : NULL;
}

static bool warned_at_failure(const struct attempt *attempt, const char *about)
{
    for_each_item(warning, get(attempt->trace, "warnings"))
        if (get_bool(warning, "at_failure") && contains(get_text(warning, "text"), about))
            return true;
    return false;
}

/* Errors that only a tensor in the place of a number gives. */
static bool refuses_a_tensor(const struct attempt *attempt)
{
    const char *message = attempt->message;
    if (equal(attempt->error, "AttributeError"))
        return contains(message, "'Tensor' object") &&
               SAYS(message, "'bit_length'", "'astype'", "'is_integer'", "'to_bytes'", "'denominator'");
    if (equal(attempt->error, "KeyError"))
        return starts_with(message, "tensor(") || contains(message, "(tensor(");
    if (equal(attempt->error, "TypeError"))
        return SAYS(message, "not Tensor", "type Tensor doesn't", "'Tensor'", "tuple of (Tensor",
                    "0-d tensor", "Tensor is not JSON");
    return contains(message, "Integer division of tensors");
}

static bool has_size_at_hand(const struct attempt *attempt)
{
    return get_bool(attempt->trace, "sizes.read") || get_bool(attempt->trace, "sizes.passed");
}

static bool size_is_to_blame(const struct attempt *attempt)
{
    if (!engine_is(attempt, "tracer") || !get_bool(attempt->trace, "in_model") ||
        get_bool(attempt->trace, "eager.same") ||
        SAYS(attempt->message, "JIT tracer", "::at", "INTERNAL ASSERT", "out of memory"))
        return false;
    if (!ran_eagerly(attempt) || get_bool(attempt->trace, "sizes.asks_if_tracing"))
        return refuses_a_tensor(attempt) && has_size_at_hand(attempt);
    return refuses_a_tensor(attempt) || has_size_at_hand(attempt) ||
           warned_at_failure(attempt, "Converting") ||
           (equal(attempt->error, "TypeError") && contains(attempt->message, "Tensor"));
}

static void advise_on_sizes(const struct attempt *attempt, const json_t *sizes)
{
    json_t *report = attempt->report;
    AUTO_FREE char *frozen = join_sizes(sizes, "int(", ")");
    if (frozen && contains(attempt->source, ".arange(") && !contains(attempt->source, "torch.arange("))
        add_fix(report, "use range(%s) in place of NumPy's arange", as_text(json_array_get(sizes, 0)));
    if (frozen)
        add_fix(report, "write %s; the trace then holds only for the size of the example", frozen);
    else
        add_fix(report,
                "wrap each size that reaches this line in int(...), or write [int(n) for n in x.shape]; "
                "the trace then holds only for the size of the example");
    add_fix(report, "if the size must stay free, compute with torch operations only%s",
            can_script(attempt) ? ", or move the computation into a @torch.jit.script function" : "");
}

bool explain_traced_size(const struct attempt *attempt)
{
    if (!size_is_to_blame(attempt))
        return false;
    AUTO_JSON json_t *sizes = new_array();
    find_sizes(attempt->source, sizes);
    for_each_item(name, get(attempt->trace, "sizes.names"))
        push(sizes, json_incref(name));
    const char *size = json_array_size(sizes) == 1 ? as_text(json_array_get(sizes, 0)) : NULL;
    set_cause(attempt->report, CAUSE, "%s made a size a tensor, and %s uses it as a Python number",
              attempt->api, attempt->subject);
    blame_site(attempt);
    add_finding(attempt->report, "why",
                "%s is an int when the model runs eagerly, and a tensor under tracing%s",
                size ? size : "a size such as x.size(0) or x.shape[0]",
                warned_at_failure(attempt, "NumPy") ? "; NumPy then computes with that tensor" : "");
    if (!ran_eagerly(attempt))
        add_note(attempt->report, NOTE_INFERRED,
                 "the cause rests on the error and the line; no eager run confirmed it");
    advise_on_sizes(attempt, sizes);
    return true;
}

static void advise_on_branch(const struct attempt *attempt)
{
    if (engine_is(attempt, "tracer"))
        add_fix(attempt->report, "compute both branches and choose with torch.where(condition, a, b)%s",
                can_script(attempt) ? ", or move the branch or loop into a @torch.jit.script function" : "");
    else
        add_fix(
            attempt->report,
            "write the branch as %s(condition, then_fn, else_fn, operands), or compute both sides and choose "
            "with torch.where",
            attempt->version && attempt->version < VERSION(2, 2) ? "functorch.experimental.control_flow.cond"
                                                                 : "torch.cond");
}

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

/* The trace ran, but froze a value that left PyTorch, and that shows afterwards. */
bool explain_frozen_value(const struct attempt *attempt)
{
    const json_t *warning = conversion_warning(attempt);
    bool cut_off = contains(attempt->message, "did not have observable data dependence");
    bool differs = equal(attempt->error, "TracingCheckError") && get_bool(attempt->trace, "check_inputs") &&
                   !get_count(attempt->trace, "changed");
    if (!warning || !(cut_off || differs))
        return false;
    AUTO_FREE char *place = format_place(warning);
    set_cause(attempt->report, CAUSE, "%s froze a value that %s takes out of a tensor", attempt->api,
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
        advise_on_branch(attempt);
    add_fix(attempt->report, "keep the value a tensor: leave out .item(), int(), float() and .tolist()");
    return true;
}

static bool depends_on_data(const struct attempt *attempt)
{
    const char *message = attempt->message;
    if (raised(attempt, "GuardOnDataDependentSymNode") || raised(attempt, "DataDependentOutputException"))
        return true;
    if (!engine_is(attempt, "dynamo") || get_bool(attempt->trace, "eager.same"))
        return false;
    AUTO_FREE char *headline = format_string("%.*s", (int)strcspn(message, "\n"), message);
    return SAYS(headline, "ata-dependent", "ata dependent", "Dynamic control flow", "tolist",
                "Tensor.item") ||
           (contains(attempt->source, "range(") && SAYS(message, "TensorVariable", "python_type()"));
}

static void advise_on_data(const struct attempt *attempt)
{
    const char *source = attempt->source;
    bool branches = SAYS(source, "if ", " and ", " or ", "not ", "bool(");
    if (starts_with(source, "assert"))
        add_fix(attempt->report,
                "write torch._check(condition.item()), which export keeps as a run-time check");
    if (starts_with(source, "while ") || SAYS(source, "range(", "for "))
        add_fix(attempt->report, "loop a fixed number of times and mask the surplus with torch.where%s",
                attempt->version >= VERSION(2, 5) ? ", or use torch.while_loop" : "");
    if (branches)
        advise_on_branch(attempt);
    if (contains(source, "len("))
        add_fix(attempt->report, "use x.shape[0], since len(x) must be a plain int");
    if (!branches || SAYS(source, ".item()", "int(", "float(", ".tolist()"))
        add_fix(attempt->report,
                "keep the value a tensor: use torch operations in place of .item(), int(), float(), "
                ".tolist(), min(), max() and math");
    advise_on_branch(attempt);
    if (!starts_with(source, "assert"))
        add_fix(attempt->report, "if the condition always holds, say so first with torch._check(condition)");
}

bool explain_symbolic_value(const struct attempt *attempt)
{
    if (!is_export(attempt))
        return false;
    json_t *report = attempt->report;
    bool in_model = get_bool(attempt->trace, "in_model") && !get_bool(attempt->trace, "eager.same");
    if (depends_on_data(attempt)) {
        set_cause(report, CAUSE, "%s cannot follow %s, whose Python code depends on a tensor's values",
                  attempt->api, attempt->subject);
        add_finding(report, "why",
                    "export runs the model on tensors that have shapes and no data, and this line "
                    "needs a value to go on");
        advise_on_data(attempt);
    } else if (in_model &&
               SAYS(attempt->message, ".numpy() is not supported", "Cannot access data pointer")) {
        set_cause(report, CAUSE, "%s cannot follow %s, which takes a tensor's data out of PyTorch",
                  attempt->api, attempt->subject);
        add_finding(report, "why", "export runs the model on tensors that have shapes and no data");
        add_fix(report, "compute with torch operations in place of NumPy's");
        add_fix(report,
                "or register the computation with torch.library.custom_op and give it a register_fake");
    } else if (get_bool(attempt->trace, "guarded") ||
               (in_model && SAYS(attempt->message, "SymInt", "SymFloat") &&
                !equal(attempt->error, "RuntimeError"))) {
        set_cause(report, CAUSE, "%s cannot keep a size dynamic that %s uses as a Python number",
                  attempt->api, attempt->subject);
        add_finding(report, "why",
                    "a size in dynamic_shapes is a symbol under export, and this line needs or "
                    "limits its value");
        if (SAYS(attempt->source, "if "))
            advise_on_branch(attempt);
        add_fix(report,
                "pass x.shape[0] straight to torch operations, without len(), int(), range() or a dict");
        add_fix(report, "or leave that dimension out of dynamic_shapes, or narrow its Dim(min=, max=)");
    } else {
        return false;
    }
    blame_site(attempt);
    return true;
}
