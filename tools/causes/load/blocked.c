/* weights_only refuses some of the file's globals or instructions. */
#include <inttypes.h>

#include "tools/causes/load/load.h"

enum { FIRST_WITH_ALIASES = VERSION(2, 6), MAX_ALLOWED_IN_LINE = 40 };

/* No model needs these. */
static bool runs_commands(const json_t *global)
{
    static const char *const prefixes[] = {
        "os.",     "posix.",        "nt.",           "subprocess.",         "runpy.",           "pty.",
        "socket.", "builtins.eval", "builtins.exec", "builtins.__import__", "builtins.compile",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(get_text(global, "name"), prefixes[i]))
            return true;
    return false;
}

static bool is_missing(const json_t *global)
{
    return has_text(global, "missing_module") || get_bool(global, "missing_name");
}

static bool cannot_be_allowed(const json_t *global)
{
    return get_bool(global, "never");
}

static json_t *select_globals(const json_t *globals, bool (*wanted)(const json_t *global))
{
    json_t *selected = new_array();
    for_each_item(global, globals)
        if (wanted(global))
            push(selected, json_incref(global));
    return selected;
}

/* Where the object lives in this NumPy or Python, which is what the list of allowed ones is keyed by. */
static const char *name_here(const struct load *load, const char *name)
{
    if (starts_with(name, "numpy.core.") &&
        version_parse(get_text(load->facts, "environment.numpy")) >= VERSION(2, 0))
        return phrase("numpy._core.%s", name + strlen("numpy.core."));
    bool paths_are_local = version_parse(get_text(load->facts, "environment.python")) == VERSION(3, 13);
    return starts_with(name, "pathlib.")
               ? phrase("pathlib%s%s", paths_are_local ? "._local" : "", strrchr(name, '.'))
               : name;
}

static const char *allowance(const struct load *load, const json_t *global, json_t *imports)
{
    const char *name = get_text(global, "name"), *module = get_text(global, "module");
    if (equal(module, "__main__") || equal(module, "builtins"))
        return name + strlen(module) + 1;
    list_add(imports, starts_with(name, "pathlib.") ? "pathlib"
                      : starts_with(name, "numpy.") ? "numpy"
                                                    : module);
    const char *here = name_here(load, name);
    return equal(here, name) ? name : phrase("(%s, %s)", here, python_literal(name));
}

static void advise_allowing(const struct load *load, const json_t *blocked)
{
    AUTO_JSON json_t *imports = new_array();
    AUTO_TEXT struct text names = {0};
    AUTO_TEXT struct text code = {0};
    for_each_item(global, blocked)
        text_printf(&names, "%s%s", global_index ? ", " : "", allowance(load, global, imports));
    for_each_item(module, imports)
        text_printf(&code, "%s%s", module_index ? ", " : "import ", as_text(module));
    text_printf(&code, "%storch.serialization.add_safe_globals([%s])", code.length ? "; " : "",
                text_string(&names));
    put_text(object_at(load->report, "details"), "safe_globals", text_string(&code));
    if (json_array_size(blocked) > MAX_ALLOWED_IN_LINE)
        add_fix(load->report, "if you trust these types, run the line in the report's details.safe_globals "
                              "before loading");
    else
        add_fix(load->report, "if you trust %s, run this before loading: %s",
                json_array_size(blocked) == 1 ? "this type" : "these types", text_string(&code));
}

static void advise(const struct load *load, const json_t *blocked)
{
    json_t *report = load->report;
    AUTO_JSON json_t *dangerous = select_globals(blocked, runs_commands);
    AUTO_JSON json_t *missing = select_globals(blocked, is_missing);
    AUTO_JSON json_t *never = select_globals(blocked, cannot_be_allowed);
    if (json_array_size(dangerous)) {
        add_finding(report, "beware",
                    "the file calls %s; such functions can run commands, and weights have no need of them",
                    list_phrase(dangerous, "name", MAX_LINES));
        add_fix(report, "leave weights_only on, and get the weights from a source that you trust");
        return;
    }
    if (json_array_size(missing)) {
        add_finding(report, "missing",
                    "%s cannot be imported here either, so turning weights_only off is "
                    "not enough",
                    list_phrase(missing, "name", MAX_LINES));
        add_fix(report, "first make the missing names importable: put their code on sys.path, or define or "
                        "import in this script those of __main__");
    }
    if (json_array_size(never))
        add_finding(report, "why", "this PyTorch's weights_only has no way to allow %s",
                    list_phrase(never, "name", MAX_LINES));
    else if (json_array_size(blocked) && !get(load->verdict, "unreadable_opcodes"))
        advise_allowing(load, blocked);
    add_fix(report,
            "%sweights_only=False loads it, but lets the file run any code: use that only if you "
            "trust its source",
            json_array_size(missing) ? "after that, " : "");
    add_fix(report, get(load->verdict, "unreadable_opcodes") && get_int(load->file, "pickle.protocol") != 2
                        ? "save it again without pickle_protocol: weights_only reads the default, 2"
                        : "for a file that loads anywhere, save only state_dicts, tensors, and plain numbers "
                          "and strings");
}

/* Without the file there is only the one name in the error. */
static json_t *blocked_by_message(const struct load *load)
{
    json_t *blocked = new_array();
    const char *at = strstr(load->message, "GLOBAL ");
    if (!at)
        return blocked;
    at += strlen("GLOBAL ");
    const char *name = phrase("%.*s", (int)strcspn(at, " \n"), at), *dot = strrchr(name, '.');
    json_t *global = push(blocked, new_object());
    put_text(global, "name", name);
    put(global, "module", new_bytes(name, dot ? dot - name : 0));
    add_note(load->report, NOTE_INFERRED, "the name is taken from the error; the file may have more");
    return blocked;
}

static json_t *still_blocked(const struct load *load)
{
    if (!load->file)
        return blocked_by_message(load);
    json_t *blocked = new_array();
    for_each_item(global, get(load->verdict, "blocked")) {
        const char *name = get_text(global, "name");
        if (load->torch < FIRST_WITH_ALIASES && !equal(name_here(load, name), name))
            put_bool(global, "never", true);
        if (cannot_be_allowed(global) || !list_has(get(load->facts, "load.allowed"), name))
            push(blocked, json_incref(global));
    }
    return blocked;
}

bool explain_blocked(const struct load *load)
{
    if (!get_bool(load->facts, "load.refused"))
        return false;
    AUTO_JSON json_t *blocked = still_blocked(load);
    const json_t *opcodes = get(load->verdict, "unreadable_opcodes");
    size_t count = json_array_size(blocked);
    if (count)
        set_load_cause(load, "blocked-global", "weights_only refuses %zu of the names in it", count);
    else if (opcodes)
        set_load_cause(load, "blocked-global", "weights_only does not know all of its pickle's instructions");
    else
        return false;
    for_each_item(global, blocked)
        if (global_index < MAX_LINES)
            add_finding(load->report, "blocked", "%s%s", get_text(global, "name"), entries_phrase(global));
    if (count > MAX_LINES)
        add_finding(load->report, "blocked", "and %zu more in the report", count - MAX_LINES);
    if (opcodes)
        add_finding(load->report, "pickle", "protocol %" PRId64 " with %s, which safe_globals cannot allow",
                    get_int(load->file, "pickle.protocol"), list_phrase(opcodes, NULL, MAX_LINES));
    put_copy(object_at(load->report, "details"), "blocked", blocked);
    advise(load, blocked);
    return true;
}
