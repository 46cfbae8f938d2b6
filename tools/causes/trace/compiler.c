/* TorchScript's compiler refuses some of the model's Python. */
#include "tools/causes/trace/trace.h"

static const struct {
    const char *sign, *fix;
} hints[] = {
    {"Can't redefine method",
     "an earlier attempt in this process failed half-way: restart it, and see the first error"},
    {"variable number of arguments", "give the function named parameters in place of *args and **kwargs"},
    {"try blocks", "test the condition with `if` in place of try and except"},
    {"Expected integer literal for index",
     "loop with `for i, layer in enumerate(self.layers)` and choose with `if`"},
    {"is not subscriptable", "loop with `for layer in self.layers` in place of indexing"},
    {"nonexistent attribute", "assign the attribute in __init__, with a value of the same type"},
    {"cannot be used as a value",
     "copy the global or the closed-over value into an attribute, or pass it in"},
    {"Previous return statement", "return one type on every path"},
    {"previously has type", "give the second value a variable of its own, or annotate the first as Optional"},
    {"previously had type", "give the second value a variable of its own, or annotate the first as Optional"},
    {"because it was not annotated",
     "annotate the parameter: TorchScript takes an unannotated one for a Tensor"},
    {"type 'float' for argument",
     "pass a float, such as 0.0 for 0: TorchScript does not convert an int attribute"},
    {"Optional[", "copy the value to a local variable and test that with `is not None` before its use"},
    {"has no attribute '__name__'",
     "remove the hooks before scripting, with remove_weight_norm() or the like"},
    {"could not get source", "define the model in a .py file: the compiler reads its source"},
    {"Can't get source", "define the model in a .py file: the compiler reads its source"},
    {"has no attribute", "check the attribute's name, and assign it in __init__"},
};

bool explain_compiler(const struct attempt *attempt)
{
    if (!engine_is(attempt, "compiler"))
        return false;
    set_cause(attempt->report, "unknown", "%s cannot compile %s", attempt->api, attempt->subject);
    blame_site(attempt);
    add_finding(attempt->report, "why",
                "TorchScript compiles every branch of a statically typed subset of Python, so it "
                "refuses some code that runs eagerly");
    for (size_t i = 0; i < COUNT_OF(hints) && !get_count(attempt->report, "cause.fixes"); i++)
        if (contains(attempt->message, hints[i].sign))
            add_fix(attempt->report, "%s", hints[i].fix);
    add_fix(attempt->report,
            "if the scripted model does not need this code, move it into a method marked @torch.jit.unused");
    add_fix(attempt->report, "or use %s, which runs the Python and records its tensor operations",
            attempt->version >= VERSION(2, 2) ? "torch.export.export" : "torch.jit.trace");
    return true;
}
