/* The failures that are not the library's doing, or that have no known cause. */
#include "tools/causes/trace/trace.h"

static void advise_on_arguments(const struct attempt *attempt)
{
    const json_t *inputs = get(attempt->trace, "inputs");
    size_t count = 0;
    for_each_item(input, inputs)
        count += get_int(input, "parent") < 0 && !get_bool(input, "keyword");
    add_fix(attempt->report,
            "the example inputs are unpacked into %zu argument%s: pass a tuple with one item for each "
            "parameter, so (items,) for a single list",
            count, plural(count));
    if (contains(attempt->api, "onnx"))
        add_fix(
            attempt->report,
            "a dict at the end of args is taken for keyword arguments; put {} after one that is an input");
}

static bool has_wrong_arguments(const struct attempt *attempt)
{
    return equal(attempt->error, "TypeError") && !get_bool(attempt->trace, "in_model") &&
           contains(attempt->message, "argument");
}

bool explain_ordinary_bug(const struct attempt *attempt)
{
    if (!get_bool(attempt->trace, "eager.same"))
        return false;
    bool eval = get_bool(attempt->trace, "call.eval");
    set_cause(attempt->report, "unknown", "%s failed in %s, which fails the same way without %s",
              attempt->api, attempt->subject, attempt->activity);
    blame_site(attempt);
    if (!engine_is(attempt, "tracer"))
        add_finding(attempt->report, "eager", "%s", get_text(attempt->trace, "eager.error"));
    if (has_wrong_arguments(attempt))
        advise_on_arguments(attempt);
    else
        add_fix(attempt->report,
                "this is a bug in the model or in the example inputs%s: call %s%s on them and mend what it "
                "raises",
                get_bool(attempt->trace, "checking") ? " of the check, or in a second call" : "",
                has_text(attempt->facts, "root") ? attempt->root : "the model", eval ? ".eval()" : "");
    return true;
}

static void add_eager_outcome(const struct attempt *attempt)
{
    const json_t *eager = get(attempt->trace, "eager");
    AUTO_FREE char *place = format_place(eager);
    if (ran_eagerly(attempt))
        add_finding(attempt->report, "eager", "the same call works without %s", attempt->activity);
    else if (text_is(eager, "outcome", "failed"))
        add_finding(attempt->report, "eager", "without %s the call fails in another way%s%s: %s",
                    attempt->activity, has_text(eager, "file") ? ", at " : "",
                    has_text(eager, "file") ? place : "", get_text(eager, "error"));
    else if (eager)
        add_note(attempt->report, NOTE_NOT_EXAMINED, "the model was not tried without %s: it %s",
                 attempt->activity, get_text(eager, "why"));
}

static bool passes_through(const struct attempt *attempt, const char *module)
{
    for_each_item(frame, get(attempt->facts, "script_frames"))
        if (text_is(frame, "module", module))
            return true;
    return false;
}

static void advise_on_remainder(const struct attempt *attempt)
{
    json_t *report = attempt->report;
    const char *message = attempt->message;
    if (has_text(attempt->trace, "operator")) {
        add_fix(report, "try a newer opset_version, or write this line without %s",
                get_text(attempt->trace, "operator"));
    } else if (has_wrong_arguments(attempt)) {
        advise_on_arguments(attempt);
    } else if (contains(message, "backward hooks")) {
        add_fix(report, "remove the backward hooks of %s before tracing", attempt->subject);
    } else if (ran_eagerly(attempt) && passes_through(attempt, "torch.utils.checkpoint")) {
        add_fix(report, "turn gradient checkpointing off before %s", attempt->activity);
    } else if (is_export(attempt) && !get_bool(attempt->trace, "subject.module")) {
        add_fix(report, "export an nn.Module whose forward() makes this call");
    } else if (engine_is(attempt, "serializer") && get_bool(attempt->trace, "subject.module")) {
        add_fix(report, "save what torch.export.export(model, inputs) returns, and not the model");
    } else if (raised(attempt, "ConstraintViolationError")) {
        add_fix(
            report,
            "the model's operators do not allow all of dynamic_shapes: apply the error's suggested fixes");
    } else if (get_bool(attempt->trace, "sizes.asks_if_tracing")) {
        add_fix(report, "this function takes another path under tracing: look for the bug there");
    } else if (engine_is(attempt, "dynamo") && ran_eagerly(attempt) && attempt->version >= VERSION(2, 3)) {
        add_fix(report, "pass strict=False, which runs the model's Python in place of interpreting it");
    } else if (get_bool(attempt->trace, "in_model") && !ran_eagerly(attempt)) {
        add_fix(report,
                "call the model directly on the same inputs: if that fails too, the bug has nothing to do "
                "with %s",
                attempt->activity);
    }
}

bool explain_remainder(const struct attempt *attempt)
{
    if (has_text(attempt->trace, "operator"))
        set_cause(attempt->report, "unknown", "%s cannot convert %s in %s", attempt->api,
                  get_text(attempt->trace, "operator"), attempt->subject);
    else
        set_cause(attempt->report, "unknown", "%s failed %s %s", attempt->api,
                  get_bool(attempt->trace, "in_model") ? "in" : "on", attempt->subject);
    blame_site(attempt);
    if (has_text(attempt->trace, "message")) {
        AUTO_FREE char *message = without_data(attempt->message);
        add_finding(attempt->report, "from", "%s: %.*s", attempt->error, (int)strcspn(message, "\n"),
                    message);
    }
    add_eager_outcome(attempt);
    advise_on_remainder(attempt);
    if (!get_count(attempt->report, "cause.fixes"))
        add_fix(attempt->report,
                "start from the error and the frames in the report; its Markdown is ready for an issue");
    return true;
}
