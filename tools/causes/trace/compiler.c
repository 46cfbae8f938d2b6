/* TorchScript's compiler refuses some of the model's Python. */
#include "tools/causes/trace/trace.h"

#define REFINE "copy the value to a local variable and test that with `is not None` before its use"

/* The first that fits is given, so the narrower come first. */
static const struct hint hints[] = {
    {"Can't redefine method",
     "an earlier attempt in this process failed half-way: restart it, and see the first error"},
    {"not attached to a `Trainer`",
     "call the LightningModule's to_torchscript(), which keeps its `trainer` out"},
    {"uninitialized parameters", "call the model once first, so that its lazy layers get their sizes"},
    {"variable number of arguments", "give the function named parameters in place of *args and **kwargs"},
    {"try blocks", "test the condition with `if` in place of try and except"},
    {"Expected integer literal for index",
     "loop with `for i, layer in enumerate(self.layers)` and choose with `if`"},
    {"is not subscriptable", "loop with `for layer in self.layers` in place of indexing"},
    {"ModuleDict indexing", "loop with `for name, layer in self.layers.items()` and choose with `if`"},
    {"set nonexistent attribute", "assign the attribute in __init__, with a value of the same type"},
    {"Lambda aren't", "use a def at module level, or a list comprehension"},
    {"Comprehension ifs", "write a loop that appends under an `if`"},
    {"expected size of a list",
     "build a list in place of unpacking with *, as in x.view(x.shape[:2] + [-1])"},
    {"Cannot instantiate class", "create the layer in __init__, or call its function in torch.nn.functional"},
    {"is not defined in the", "give the variable a value before the `if`"},
    {"to bool", "test with `is not None`, or compare a number"},
    {"Could not match type", "annotate the empty list or dict, as in `sizes: List[int] = []`"},
    {"cannot be used as a value",
     "copy the global or the closed-over value into an attribute, or pass it in"},
    {"Previous return statement", "return one type on every path"},
    {"previously has type", "give the second value a variable of its own, or annotate the first as Optional"},
    {"previously had type", "give the second value a variable of its own, or annotate the first as Optional"},
    {"because it was not annotated",
     "annotate the parameter: TorchScript takes an unannotated one for a Tensor"},
    {"found type 'Optional[", REFINE},
    {"' of type 'Optional[", REFINE},
    {"'Optional[Tensor]' object", REFINE},
    {"Arguments for call are not valid", "the arguments on this line fit no form of the call: compare their "
                                         "types with those that the error lists"},
    {"but instead found type", "convert or annotate the argument that the error names"},
    {"could not get source", "define the model in a .py file: the compiler reads its source"},
    {"Can't get source", "define the model in a .py file: the compiler reads its source"},
    {"' has no attribute '", "check the attribute's name; if only some configurations have it, set it to "
                             "None in the others and test it with `is not None`"},
    {"attribute or method", "TorchScript has no such member for that type: annotate the value if it is no "
                            "Tensor, or use a torch function"},
    {0},
};

/* Where a call has several forms, the error lists a complaint for each, and none need be the point. */
static bool wants_a_float(const char *message)
{
    return contains(message, "type 'float' for argument") && contains(message, "found type 'int'") &&
           !contains(message, "Arguments for call are not valid");
}

static void advise(const struct attempt *attempt)
{
    const char *callee = get_text(attempt->trace, "callee.name");
    if (contains(attempt->source, "super("))
        add_fix(attempt->report, "TorchScript has no super(): move the base class's code into a method of "
                                 "another name, or hold that layer as an attribute");
    else if (*callee && contains(attempt->message, "variable number of arguments"))
        add_fix(attempt->report,
                "PyTorch's %s cannot be scripted: call it only under `if not torch.jit.is_scripting():`",
                callee);
    else if (wants_a_float(attempt->message))
        add_fix(attempt->report, "pass a float, such as 0.0 for 0: TorchScript does not convert an int");
    else
        advise_by_hint(attempt, hints);
}

bool explain_compiler(const struct attempt *attempt)
{
    if (!engine_is(attempt, "compiler"))
        return false;
    set_cause(attempt->report, "unknown", "%s cannot compile %s", attempt->api, attempt->subject);
    blame_site(attempt);
    add_finding(attempt->report, "why",
                "TorchScript compiles every branch of a statically typed subset of Python, so it "
                "refuses some code that runs eagerly");
    if (get_bool(attempt->trace, "in_hook")) {
        add_fix(attempt->report,
                "remove the forward hooks of %s before scripting, with handle.remove(), remove_weight_norm() "
                "or the like",
                attempt->subject);
        add_fix(attempt->report,
                "or make each hook a def whose parameters are annotated, the inputs as a Tuple");
        return true;
    }
    advise(attempt);
    add_fix(attempt->report,
            "if the scripted code can do without this part, move it into a %s marked @torch.jit.unused",
            get_bool(attempt->trace, "subject.module") ? "method" : "function");
    add_fix(attempt->report, "or use %s, which runs the Python and records its tensor operations",
            attempt->version >= VERSION(2, 2) ? "torch.export.export" : "torch.jit.trace");
    return true;
}
