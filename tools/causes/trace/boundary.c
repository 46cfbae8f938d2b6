/* An input or an output is of a type that the tracer, export or a saved program has no place for. */
#include "tools/causes/trace/flaws.h"

#define CAUSE "unsupported-input-output"

static void advise_on_foreign(const struct side *side, const json_t *value, const char *name)
{
    json_t *report = side->attempt->report;
    const char *type = get_text(value, "type");
    bool exports = is_export(side->attempt);
    if (text_is(value, "kind", "array"))
        add_fix(report, "convert %s with torch.from_numpy()", name);
    else if (exports && get_bool(value, "dataclass"))
        add_fix(report,
                "call torch.export.register_dataclass(%s, serialized_type_name=\"%s\") before the export",
                type, type);
    else if (exports)
        add_fix(report,
                "register %s with torch.utils._pytree.register_pytree_node(..., serialized_type_name=\"%s\")",
                type, type);
    else if (text_is(value, "kind", "number"))
        add_fix(report, "make %s a tensor with torch.tensor(), or leave it out", name);
    else if (side->is_output && text_is(value, "kind", "none"))
        add_fix(report,
                *get_text(value, "path")
                    ? "leave %s out, or return torch.empty(0) in its place"
                    : "return a tensor: the %s is None, and a trace keeps no side effects",
                name);
    else if (side->is_output)
        add_fix(report, "return the tensors in %s as a tuple or a NamedTuple", name);
    else if (text_is(value, "kind", "none"))
        add_fix(report, "leave %s out, and let it be the parameter's default", name);
}

static void blame_value(const struct side *side, const json_t *value, enum flaw flaw, const char *root,
                        bool advise)
{
    static const char *const details[FLAW_COUNT] = {
        [FOREIGN] = "",
        [EMPTY] = " with no items to take a type from",
        [MIXED] = " among items of another type",
        [NESTED] = " inside a list or a dict",
        [ODD_KEY] = " whose keys are not strings",
        [MUTABLE] = ", which a trace returns only as a fixed structure",
    };
    json_t *report = side->attempt->report;
    const char *path = get_text(value, "path"), *type = get_text(value, "type");
    AUTO_FREE char *name = format_string("%s%s", root, path);
    put_format(add_culprit(report, path, type, NULL), "detail", "%s%s%s%s", type, details[flaw],
               has_text(value, "name") ? ", for the parameter " : "", get_text(value, "name"));
    if (!advise)
        return;
    if (flaw == FOREIGN)
        advise_on_foreign(side, value, name);
    else if (flaw == NESTED)
        add_fix(report, "return tuples, which may nest, in place of %s and what holds it", name);
    else if (flaw == MIXED)
        add_fix(report, "spread %s over items of the same type as the others, or put them all in a tuple",
                name);
    else if (flaw == MUTABLE && side->attempt->version >= VERSION(1, 6) &&
             !contains(side->attempt->api, "add_graph"))
        add_fix(report, "pass strict=False, if the keys are the same for every input");
    else if (flaw == MUTABLE && side->attempt->version >= VERSION(1, 10))
        add_fix(report, "pass use_strict_trace=False, if the keys are the same for every input");
    else
        add_fix(report,
                flaw == EMPTY ? "leave %s out, or make it an empty tuple" : "make %s a tuple or a NamedTuple",
                name);
}

static const char *root_for(const struct side *side, const json_t *value)
{
    if (side->is_output)
        return "output";
    const char *fact = get_bool(value, "keyword") ? "call.keywords" : "call.inputs";
    if (has_text(side->attempt->trace, fact))
        return get_text(side->attempt->trace, fact);
    return get_bool(value, "keyword") ? "kwargs" : "inputs";
}

static void conclude(const struct attempt *attempt, bool is_output)
{
    set_cause(attempt->report, CAUSE, "%s cannot record %s %s", attempt->api,
              is_output ? "the output of" : "the example inputs of", attempt->subject);
    if (is_export(attempt))
        add_finding(attempt->report, "why",
                    "export takes apart tuples, lists, dicts and registered classes, and must find "
                    "only tensors, numbers, strings and None in them");
    else
        add_finding(attempt->report, "why",
                    "a trace takes and returns only tensors, in tuples, or in lists and dicts "
                    "whose items have one type");
    add_fix(attempt->report, "%s a small nn.Module around the model that %s",
            is_export(attempt) ? "export" : "trace",
            is_output ? "returns only the tensors" : "takes only tensors and supplies the rest itself");
}

static bool explain_side(const struct side *side)
{
    if (!is_refused(side))
        return false;
    json_t *report = side->attempt->report;
    const char *root = NULL, *advised = "";
    for_each_item(value, side->values) {
        enum flaw flaw = flaw_of(side, value_index);
        if (flaw == SOUND)
            continue;
        root = root ? root : root_for(side, value);
        blame_value(side, value, flaw, root, !text_is(value, "type", advised));
        advised = get_text(value, "type");
    }
    put_text(report, "root", root);
    put_bool(report, "complete",
             side->typed && !side->spare_ints && !get_bool(side->attempt->trace, "values_cut"));
    conclude(side->attempt, side->is_output);
    return true;
}

static bool explain_missing_tuple(const struct attempt *attempt)
{
    if (!is_export(attempt) || !get_bool(attempt->trace, "bare_input") ||
        !contains(attempt->message, "be a tuple"))
        return false;
    const json_t *input = json_array_get(get(attempt->trace, "inputs"), 0);
    const char *name =
        has_text(attempt->trace, "call.inputs") ? get_text(attempt->trace, "call.inputs") : "inputs";
    set_cause(attempt->report, CAUSE, "%s takes the example inputs as a tuple, and was given a %s",
              attempt->api, get_text(input, "type"));
    put_text(attempt->report, "root", name);
    add_culprit(attempt->report, "", get_text(input, "type"), NULL);
    if (text_is(input, "kind", "list"))
        add_fix(attempt->report, "pass tuple(%s), if its items are the arguments", name);
    if (text_is(input, "kind", "dict"))
        add_fix(attempt->report, "pass (), kwargs=%s, if its keys are the parameters", name);
    add_fix(attempt->report, "pass (%s,), with the comma", name);
    return true;
}

static bool says_it_refused(const struct attempt *attempt)
{
    return SAYS(attempt->message, "cannot be traced", "can be inputs to traced", "Tracer cannot infer",
                "can be output from traced", "return any values", "Encountering a dict", "of traced region",
                "as JIT inputs/outputs", "in output, which is not", "nsupported input type",
                "pytree-flattenable", "unrecognized type", "treespec.unflatten");
}

/* Without a replay the output is gone, and the message alone says that it was refused. */
static bool explain_lost_output(const struct attempt *attempt)
{
    if (ran_eagerly(attempt) || !says_it_refused(attempt) ||
        SAYS(attempt->message, "observable data dependence", "treespec.unflatten"))
        return false;
    conclude(attempt, true);
    AUTO_FREE char *message = without_data(attempt->message);
    add_finding(attempt->report, "error", "%s: %.*s", attempt->error, (int)strcspn(message, "\n"), message);
    add_note(attempt->report, NOTE_NOT_EXAMINED, "the output was not examined: the model %s",
             has_text(attempt->trace, "eager.why") ? get_text(attempt->trace, "eager.why")
                                                   : "failed when run again");
    return true;
}

bool explain_boundary(const struct attempt *attempt)
{
    if (explain_missing_tuple(attempt))
        return true;
    if (get_bool(attempt->trace, "in_model") && !engine_is(attempt, "dynamo"))
        return false;
    bool typed = engine_is(attempt, "tracer") && text_is(attempt->facts, "operation", "trace");
    /* Outside the model's code, the tracer itself only reads the inputs and the output. */
    const char *raiser = get_text(json_array_get(get(attempt->facts, "script_frames"), 0), "function");
    bool in_tracer = typed && equal(attempt->error, "RuntimeError") && contains(raiser, "trace");
    if (!in_tracer && !says_it_refused(attempt))
        return false;
    const json_t *outputs = get(attempt->trace, "outputs");
    bool sizes = get_bool(attempt->trace, "may_return_sizes");
    return explain_side(&(struct side){attempt, get(attempt->trace, "inputs"), false, typed, false}) ||
           explain_side(&(struct side){attempt, outputs, true, typed, sizes}) ||
           explain_side(&(struct side){attempt, outputs, true, typed, false}) || explain_lost_output(attempt);
}
