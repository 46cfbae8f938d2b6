/*
 * Whether a given PyTorch loads a described file.
 */
#include "tools/checkpoint/history.h"

enum {
    FIRST_WITH_WEIGHTS_ONLY = VERSION(1, 13),
    FIRST_WITH_SAFE_GLOBALS = VERSION(2, 4),
    WEIGHTS_ONLY_BY_DEFAULT = VERSION(2, 6),
    FIRST_TO_FILL_ONLY_DICTS = VERSION(2, 10),
    FIRST_TO_REFUSE_LEGACY = VERSION(2, 16),
};

/* Whether the list, which has a space on either side of each word, has the first `length` bytes of this. */
static bool is_listed(const char *list, const char *word, size_t length)
{
    AUTO_FREE char *spaced = format_string(" %.*s ", (int)length, word);
    return contains(list, spaced);
}

PRINTF(3) static void add_problem(json_t *verdict, const char *cause, const char *format, ...)
{
    json_t *problem = push(get(verdict, "problems"), new_object());
    put_text(problem, "cause", cause);
    va_list arguments;
    va_start(arguments, format);
    put(problem, "text", new_vformat(format, arguments));
    va_end(arguments);
}

static void judge_requirements(const json_t *description, int torch, json_t *verdict)
{
    for_each_item(requirement, get(description, "requirements")) {
        struct span span = {version_parse(get_text(requirement, "since")),
                            version_parse(get_text(requirement, "until"))};
        if (span_has(span, torch))
            continue;
        push(array_at(verdict, "unmet"), json_deep_copy(requirement));
        const char *feature = get_text(requirement, "feature"), *where = get_text(requirement, "where");
        AUTO_FREE char *what = *where ? format_string("%s (%s)", feature, where) : must(strdup(feature));
        if (torch < span.since)
            add_problem(verdict, "version-skew", "%s needs PyTorch %s or newer", what,
                        get_text(requirement, "since"));
        else
            add_problem(verdict, equal(feature, "TorchScript") ? "torchscript-removed" : "version-skew",
                        "%s was last in PyTorch %s", what, get_text(requirement, "until"));
    }
}

static bool is_allowed(const char *prefix, const char *name, int torch)
{
    struct span span;
    return history_find(prefix, name, &span) && span_has(span, torch);
}

/* weights_only appends to nothing but lists, and lately sets the items of nothing but its own mappings. */
static bool cannot_be_filled(const json_t *global, int torch)
{
    const char *name = get_text(global, "name");
    return text_is(global, "filled", "items") ||
           (text_is(global, "filled", "keys") && torch >= FIRST_TO_FILL_ONLY_DICTS &&
            !is_listed(" collections.OrderedDict collections.Counter builtins.dict ", name, strlen(name)));
}

static bool is_barred_module(const char *module, int torch)
{
    return (torch >= VERSION(2, 5) && is_listed(" sys os posix nt ", module, strlen(module))) ||
           (torch >= VERSION(2, 16) && is_listed(" traceback linecache ", module, strlen(module)));
}

static void judge_globals(const json_t *description, int torch, json_t *verdict)
{
    for_each_item(global, get(description, "globals")) {
        const char *name = get_text(global, "name");
        if (is_allowed("safe:", name, torch))
            continue;
        json_t *blocked = push(array_at(verdict, "blocked"), json_deep_copy(global));
        put_bool(blocked, "never",
                 torch < FIRST_WITH_SAFE_GLOBALS || cannot_be_filled(global, torch) ||
                     is_barred_module(get_text(global, "module"), torch));
        if (torch >= WEIGHTS_ONLY_BY_DEFAULT && (starts_with(name, "torch.distributed.tensor.") ||
                                                 starts_with(name, "torch.distributed.device_mesh.")))
            put_text(blocked, "import", "torch.distributed.tensor");
        add_problem(verdict, "blocked-global", "weights_only refuses %s", name);
    }
}

static void judge_weights_only(const json_t *description, int torch, json_t *verdict)
{
    if ((text_is(description, "format", "torch-legacy") && torch >= FIRST_TO_REFUSE_LEGACY) ||
        text_is(description, "format", "torch-tar"))
        add_problem(verdict, "legacy-format", "weights_only refuses this old format");
    AUTO_TEXT struct text names = {0};
    for_each_item(opcode, get(description, "pickle.opcodes")) {
        if (is_allowed("opcode:", as_text(opcode), torch))
            continue;
        push(array_at(verdict, "unreadable_opcodes"), json_incref(opcode));
        text_printf(&names, "%s%s", names.length ? ", " : "", as_text(opcode));
    }
    if (names.length)
        add_problem(verdict, "blocked-global",
                    "weights_only cannot read this pickle of protocol %d: it uses %s",
                    (int)get_int(description, "pickle.protocol"), names.data);
    judge_globals(description, torch, verdict);
}

/* The text is `before`, the name and `after`. `seen` has the texts that were added. */
static void add_condition(json_t *verdict, json_t *seen, const char *cause, const char *name, size_t length,
                          const char *before, const char *after)
{
    AUTO_FREE char *text = format_string("%s%.*s%s", before, (int)length, name, after);
    if (json_object_get(seen, text))
        return;
    put_bool(seen, text, true);
    json_t *condition = push(get(verdict, "conditions"), new_object());
    put_text(condition, "cause", cause);
    put(condition, "name", new_bytes(name, length));
    put_text(condition, "text", text);
}

static void judge_conditions(const json_t *description, int torch, json_t *verdict)
{
    static const char always_there[] =
        " torch __torch__ builtins collections copyreg _codecs argparse pathlib datetime decimal fractions "
        "functools operator _operator itertools types typing enum re uuid array io logging random os posix "
        "posixpath sys math time dataclasses queue subprocess ";
    static const char registered[] = " aten prim prims quantized _quantized prepacked profiler higher_order "
                                     "sparse mkldnn mkldnn_prepacked xnnpack rnn cuda ";
    AUTO_JSON json_t *seen = new_object();
    for_each_item(global, get(description, "globals")) {
        const char *module = get_text(global, "module");
        size_t length = strcspn(module, ".");
        if (equal(module, "__main__"))
            add_condition(verdict, seen, "missing-class", module, length, "",
                          " defines the classes and functions of the script that saved it");
        else if (equal(module, "pathlib._local"))
            add_condition(verdict, seen, "version-skew", "Python", strlen("Python"), "", " is 3.13 or newer");
        else if (!is_listed(always_there, module, length))
            add_condition(verdict, seen, "missing-class", module, length, "", " can be imported");
    }
    if (get_int(description, "pickle.protocol") == 5 && torch < VERSION(2, 0))
        add_condition(verdict, seen, "version-skew", "Python", strlen("Python"), "", " is 3.8 or newer");
    if (has_text(description, "oldest_numpy"))
        add_condition(verdict, seen, "version-skew", "numpy", strlen("numpy"), "", " is 1.26 or newer");
    const char *const lists[] = {"operators", "custom_classes"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for_each_item(item, get(description, lists[i])) {
            const char *name = get_text(item, "name");
            if (!is_listed(registered, name, strcspn(name, ":.")))
                add_condition(verdict, seen, "missing-operator", name, strcspn(name, ":."),
                              "the library that registers ", ":: is loaded first");
        }
    }
    for_each_item(device, get(description, "devices")) {
        const char *name = as_text(device);
        if (*name && !is_listed(" cpu meta ", name, strcspn(name, ":")))
            add_condition(verdict, seen, "device-unavailable", name, strlen(name), "the host has ",
                          ", or the tensors are mapped to another device");
    }
}

json_t *checkpoint_judge(const json_t *description, int torch, enum weights_only weights_only)
{
    const char *format = get_text(description, "format");
    bool is_restricted = text_is(description, "loader", "torch.load") && torch >= FIRST_WITH_WEIGHTS_ONLY &&
                         (weights_only == WEIGHTS_ONLY_ON ||
                          (weights_only == WEIGHTS_ONLY_DEFAULT && torch >= WEIGHTS_ONLY_BY_DEFAULT));
    json_t *verdict = new_object();
    put_version(verdict, "torch", torch);
    put_text(verdict, "loads", "no");
    put_bool(verdict, "weights_only", is_restricted);
    array_at(verdict, "problems");
    array_at(verdict, "conditions");
    if (has_text(description, "damage"))
        add_problem(verdict, "damaged", "%s", get_text(description, "damage"));
    if (is_listed(" torch-zip torch-legacy torch-tar torchscript torch-export torch-aoti torch-package "
                  "pickle joblib "
                  "safetensors ",
                  format, strlen(format))) {
        judge_requirements(description, torch, verdict);
        if (is_restricted)
            judge_weights_only(description, torch, verdict);
        judge_conditions(description, torch, verdict);
    } else if (!has_text(description, "damage")) {
        add_problem(verdict, "wrong-loader", "no call of PyTorch reads %s", get_text(description, "title"));
    }
    if (!get_count(verdict, "problems"))
        put_text(verdict, "loads", get_count(verdict, "conditions") ? "if" : "yes");
    return verdict;
}
