/*
 * Fixes for an object of a type that cannot be pickled: what suits its kind, then how to leave it out.
 */
#include "tools/causes/pickle/suspect.h"

static bool is_among(const char *word, const char *words)
{
    AUTO_FREE char *padded = format_string(" %s ", word);
    return *word && contains(words, padded);
}

static bool is_lazy_sequence(const char *type)
{
    return is_among(type, " generator dict_keys dict_values dict_items odict_keys odict_values odict_items ");
}

/* Returns true if that fix is enough. */
static bool add_fix_for_kind(const json_t *facts, const json_t *suspect, const char *holder, json_t *report)
{
    const char *type = get_text(suspect, "holder.type"), *module = get_text(suspect, "holder.module");
    bool inheritable = text_is(facts, "operation", "send") &&
                       is_among(module, " multiprocessing.synchronize multiprocessing.queues ");
    if (text_is(suspect, "kind", "oversized"))
        add_fix(report, "pass %sprotocol=4: older protocols cannot hold so large a value",
                text_is(facts, "api", "torch.save") ? "pickle_" : "");
    else if (text_is(suspect, "kind", "malformed"))
        add_fix(report, "give %s a __reduce__ that returns (callable, args) for its real class",
                get_text(suspect, "type"));
    else if (text_is(suspect, "raised.function", "_reconstruct"))
        add_fix(report, "give %s a __reduce__ whose arguments are those that its constructor takes",
                get_text(suspect, "type"));
    else if (equal(type, "generator") && text_is(facts, "pickling.route", "loader"))
        add_fix(report, "make the generator in __iter__, in each worker, in place of keeping it in %s",
                holder);
    else if (is_lazy_sequence(type))
        add_fix(report, "wrap it in list(...) where %s is set", holder);
    else if (equal(type, "mappingproxy") || equal(type, "memoryview"))
        add_fix(report, "wrap it in %s(...) where %s is set", equal(type, "memoryview") ? "bytes" : "dict",
                holder);
    else if (equal(type, "module") && has_text(suspect, "module_name"))
        add_fix(report, "import %s where it is used, in place of keeping it in %s",
                get_text(suspect, "module_name"), holder);
    else if (equal(type, "Generator") && starts_with(module, "torch"))
        add_fix(report, "keep %s.get_state(), which is a tensor, and restore it with set_state()", holder);
    else if (inheritable && has_text(facts, "pickling.start_method"))
        add_fix(report,
                "create %s from the context that starts the process: multiprocessing.get_context('%s').%s()",
                holder, get_text(facts, "pickling.start_method"), type);
    else if (inheritable)
        add_fix(
            report,
            "give %s to the workers as they start (Process's args, Pool's initargs), or use a Manager's %s",
            holder, type);
    else
        return false;
    return true;
}

static void add_loader_fix(const json_t *suspect, const char *holder, json_t *report)
{
    add_fix(report,
            "%s %s in each worker: leave it None in __init__ and make it at its first use in __getitem__",
            has_text(suspect, "file_name") ? "open" : "create", holder);
}

/* Whether the holder is an attribute itself, and not an item in one. */
static bool is_attribute(const json_t *suspect)
{
    return get(suspect, "owner") &&
           ends_with(get_text(suspect, "holder.path"), get_text(suspect, "owner.attribute"));
}

/* The attributes that one __getstate__ has to drop. */
static char *attributes_to_drop(const json_t *facts, const json_t *owner)
{
    AUTO_TEXT struct text names = {0};
    for_each_item(other, get(facts, "suspects")) {
        const char *cause = cause_to_fix(other);
        if (!cause || !equal(cause, "unpicklable-object") ||
            !text_is(other, "owner.type", get_text(owner, "type")) ||
            is_lazy_sequence(get_text(other, "holder.type")) || !is_attribute(other))
            continue;
        AUTO_FREE char *name = format_string("'%s'", get_text(other, "owner.attribute"));
        if (!contains(text_string(&names), name))
            text_printf(&names, "%s%s", names.length ? ", " : "", name);
    }
    return text_take(&names);
}

static void add_removal_fix(const json_t *facts, const json_t *suspect, const char *holder, json_t *report)
{
    const json_t *owner = get(suspect, "owner");
    if (get(suspect, "captured")) {
        add_fix(report,
                "make `%s` inside the function, or give the function only the plain values that it needs",
                get_text(suspect, "captured.name"));
    } else if (get(suspect, "raised") && get_bool(suspect, "raised.users")) {
        AUTO_FREE char *place = suspect_place(get(suspect, "raised"));
        add_fix(report, "mend %s at %s, or leave %s out", get_text(suspect, "raised.function"), place,
                holder);
    } else if (get_bool(owner, "users") && is_attribute(suspect)) {
        AUTO_FREE char *names = attributes_to_drop(facts, owner);
        add_fix(report, "leave %s out in %s.__getstate__, and restore what is needed in __setstate__", names,
                get_text(owner, "type"));
    } else if (has_text(suspect, "holder.path")) {
        add_fix(report, "take %s out before the call, and put it back afterwards", holder);
    } else {
        add_fix(report, "hand over what is needed to make a new %s, in place of the object itself",
                get_text(suspect, "holder.type"));
    }
}

void add_unpicklable_fixes(const json_t *facts, const json_t *suspect, json_t *report)
{
    AUTO_FREE char *holder = suspect_expression(facts, suspect, "holder.path");
    if (add_fix_for_kind(facts, suspect, holder, report))
        return;
    if (get(suspect, "method") && contains(get_text(suspect, "holder.path"), "_hooks["))
        add_fix(report, REMOVE_HOOK);
    if (get(suspect, "method"))
        add_fix(report, "use a plain function or a staticmethod in place of the bound method %s.%s",
                get_text(suspect, "method.owner"), get_text(suspect, "method.name"));
    if (text_is(facts, "pickling.route", "loader"))
        add_loader_fix(suspect, holder, report);
    if (text_is(facts, "operation", "save"))
        add_state_dict_fix(facts, suspect, report);
    add_removal_fix(facts, suspect, holder, report);
    if (text_is(facts, "api", "copy.deepcopy") && !has_text(facts, "pickling.caller") &&
        has_text(suspect, "holder.path") && has_text(facts, "root"))
        add_fix(report, "to share it with the copy: copy.deepcopy(%s, {id(%s): %s})", get_text(facts, "root"),
                holder, holder);
    if (!text_is(facts, "operation", "save"))
        add_state_dict_fix(facts, suspect, report);
}
