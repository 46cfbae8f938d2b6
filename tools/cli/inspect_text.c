#include <inttypes.h>
#include <stdio.h>

#include "tools/base/escape.h"
#include "tools/base/version.h"
#include "tools/cli/inspect.h"

enum { SHOWN_OF_LIST = 12, WIDEST_COLUMN = 60, LINE_WIDTH = 100 };

static const char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";

struct page {
    const json_t *description;
    size_t shown; /* of each list */
};

/* An empty label continues the one above. */
PRINTF(2) static void say(const char *label, const char *format, ...)
{
    AUTO_TEXT struct text words = {0}, line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&words, format, arguments);
    va_end(arguments);
    if (label)
        text_printf(&line, "  %-10s ", label);
    text_append_inert(&line, text_string(&words));
    puts(text_string(&line));
}

static void say_the_rest(const struct page *page, size_t count)
{
    if (count > page->shown)
        say("", "and %zu more (--all lists them)", count - page->shown);
}

/* Valid until the next call. */
static const char *size_text(int64_t bytes)
{
    static struct text text;
    text_truncate(&text, 0);
    text_append_size(&text, bytes);
    return text_string(&text);
}

static int column_width(const struct page *page, const json_t *list, const char *key)
{
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(list) && i < page->shown; i++) {
        size_t length = strlen(get_text(json_array_get(list, i), key));
        width = length > width && length <= WIDEST_COLUMN ? length : width;
    }
    return (int)width;
}

/* Strings, or the names of objects, as many to a line as fit. */
static void say_names(const struct page *page, const char *label, const json_t *list)
{
    AUTO_TEXT struct text line = {0};
    size_t count = json_array_size(list), shown = count < page->shown ? count : page->shown;
    for (size_t i = 0; i < shown; i++) {
        const json_t *item = json_array_get(list, i);
        const char *name = json_is_string(item) ? as_text(item) : get_text(item, "name");
        if (line.length && line.length + strlen(name) > LINE_WIDTH - 15) {
            say(label, "%s", line.data);
            text_truncate(&line, 0);
            label = "";
        }
        text_printf(&line, "%s%s%s", line.length ? " " : "", name, i + 1 < shown ? "," : "");
    }
    if (count)
        say(label, "%s", text_string(&line));
    say_the_rest(page, count);
}

static void say_state(const struct page *page)
{
    const json_t *description = page->description, *verified = get(description, "verified");
    if (has_text(description, "damage"))
        say(get_text(description, "state"), "%s", get_text(description, "damage"));
    for_each_item(record, get(description, "corrupt_records")) {
        const char *tensor = as_text(json_array_get(get(record, "tensors"), 0));
        if (record_index < page->shown && (*tensor || get_count(description, "corrupt_records") > 1))
            say("", "%s%s%s", get_text(record, "name"), *tensor ? " holds " : "", tensor);
    }
    say_the_rest(page, get_count(description, "corrupt_records"));
    if (get(description, "truncation") && get_count(description, "records"))
        say_names(page, "survive", get(description, "records"));
    for_each_item(limit, get(description, "limits"))
        say("limit", "not all of it was examined: %s", as_text(limit));
    if (get_bool(description, "skimmed") && !has_text(description, "damage"))
        say("note", "only its start was read, so it may not be whole");
    if (get(description, "trailing_bytes"))
        say("note", "its end is followed by %s more", size_text(get_int(description, "trailing_bytes")));
    if (get_int(verified, "records"))
        say("verified", "%" PRId64 " checksum%s, over %s", get_int(verified, "records"),
            get_int(verified, "records") == 1 ? " matches" : "s match",
            size_text(get_int(verified, "bytes")));
    if (get_int(verified, "without_checksum"))
        say("unverified", "%" PRId64 " of its records have no checksum",
            get_int(verified, "without_checksum"));
    if (json_is_false(verified))
        say("unverified", "this format has no checksums that serialdiag can compare");
}

static void say_what_to_do(const json_t *description)
{
    if (text_is(description, "format", "git-lfs-pointer")) {
        if (get(description, "pointer.size"))
            say("stands for", "%s, %s", size_text(get_int(description, "pointer.size")),
                get_text(description, "pointer.oid"));
        say("fix", "in its repository, run: git lfs install && git lfs pull");
    }
    if (has_text(description, "text.title"))
        say("says", "%s", get_text(description, "text.title"));
    if (get_bool(description, "text.error"))
        say("fix", "a server sent this instead of the file: delete it and download it again");
    for (const json_t *inside = description; (inside = get(inside, "inside"));)
        say("holds", "%s%s%s", get_text(inside, "name"), has_text(inside, "name") ? ", " : "",
            get_text(inside, "title"));
    if (has_text(description, "damage"))
        return;
    if (has_text(description, "unpacker"))
        say("unpack", "with %s", get_text(description, "unpacker"));
    if (has_text(description, "loader"))
        say("load with", "%s", get_text(description, "loader"));
}

static void say_tensors(const struct page *page)
{
    const json_t *tensors = get(page->description, "tensors");
    size_t count = json_array_size(tensors);
    if (!count)
        return;
    int64_t lost = get_int(page->description, "truncation.tensors_lost");
    AUTO_FREE char *losses = format_string("; %" PRId64 " %s lost", lost, lost == 1 ? "is" : "are");
    say("tensors", "%zu, in %s%s", count, size_text(get_int(page->description, "tensor_bytes")),
        lost ? losses : "");
    int path_width = column_width(page, tensors, "path"), dtype_width = column_width(page, tensors, "dtype");
    for (size_t i = 0; i < count && i < page->shown; i++) {
        const json_t *tensor = json_array_get(tensors, i);
        AUTO_TEXT struct text rest = {0};
        for_each_item(size, get(tensor, "shape"))
            text_printf(&rest, "%s%lld", size_index ? ", " : "", json_integer_value(size));
        text_append_char(&rest, ']');
        const char *const remarks[] = {get_text(tensor, "layout"), get_text(tensor, "device"),
                                       get_bool(tensor, "lost") ? "lost" : ""};
        for (size_t j = 0; j < COUNT_OF(remarks); j++)
            text_printf(&rest, "%s%s", *remarks[j] ? "  " : "", remarks[j]);
        say("", "%-*s%s%-*s  [%s", path_width, get_text(tensor, "path"), path_width ? "  " : "", dtype_width,
            get_text(tensor, "dtype"), rest.data);
    }
    say_the_rest(page, count);
}

/* What any pickle of tensors names says little, and would hide the rest. */
static bool is_routine(const json_t *global)
{
    const char *name = get_text(global, "name");
    return starts_with(name, "torch._utils._rebuild_") || starts_with(name, "torch.jit._pickle.") ||
           (text_is(global, "module", "torch") && ends_with(name, "Storage")) ||
           equal(name, "collections.OrderedDict");
}

static void say_globals(const struct page *page)
{
    AUTO_JSON json_t *routine = new_array(), *others = new_array();
    for_each_item(global, get(page->description, "globals"))
        if (!get_bool(global, "implied"))
            push(is_routine(global) ? routine : others, json_incref(global));
    int width = column_width(page, others, "name");
    /* None is left out: one of them may be why the file is being inspected. */
    for_each_item(global, others) {
        const json_t *first = json_array_get(get(global, "entries"), 0);
        const char *label = global_index ? "" : "globals";
        if (first)
            say(label, "%-*s  at %s%s", width, get_text(global, "name"),
                *as_text(first) ? as_text(first) : "the top",
                get_count(global, "entries") > 1 ? " and elsewhere" : "");
        else
            say(label, "%s", get_text(global, "name"));
    }
    say_names(&(struct page){page->description, SIZE_MAX}, json_array_size(others) ? "" : "globals", routine);
}

static void say_operators(const struct page *page)
{
    AUTO_JSON json_t *own = new_array(), *foreign = new_array();
    for_each_item(op, get(page->description, "operators")) {
        const char *name = get_text(op, "name");
        push(starts_with(name, "aten::") || starts_with(name, "prim::") ? own : foreign, json_incref(op));
    }
    json_array_extend(foreign, own);
    say_names(page, "operators", foreign);
    say_names(page, "C++ types", get(page->description, "custom_classes"));
    say_names(page, "classes", get(page->description, "classes"));
}

static void say_versions(const json_t *description)
{
    const char *const bounds[][3] = {{"oldest_torch", "since", "newer"}, {"newest_torch", "until", "older"}};
    const char *label = "needs";
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        for_each_item(requirement, get(description, "requirements")) {
            if (json_equal(get(requirement, bounds[i][1]), get(description, bounds[i][0]))) {
                say(label, "PyTorch %s or %s, for %s", get_text(requirement, bounds[i][1]), bounds[i][2],
                    get_text(requirement, "feature"));
                label = "";
                break;
            }
        }
    }
    if (has_text(description, "oldest_numpy"))
        say(label, "NumPy %s or newer, for numpy._core", get_text(description, "oldest_numpy"));
    if (has_text(description, "export.torch"))
        say("written by", "PyTorch %s", get_text(description, "export.torch"));
}

static void say_none_attributes(const struct page *page, const json_t *verdict)
{
    const json_t *attributes = get(page->description, "none_attributes");
    for_each_item(requirement, get(verdict, "unmet")) {
        if (!ends_with(get_text(requirement, "feature"), "NoneType"))
            continue;
        for_each_item(attribute, attributes)
            if (attribute_index < page->shown)
                say(attribute_index ? "" : "NoneType", "%s.%s  %s:%" PRId64, get_text(attribute, "class"),
                    get_text(attribute, "name"), get_text(attribute, "file"), get_int(attribute, "line"));
        say_the_rest(page, json_array_size(attributes));
    }
}

/* NumPy and Python have moved these, and weights_only goes by the name that is in the file. */
static bool may_have_moved(const char *name)
{
    return starts_with(name, "numpy.core.") || starts_with(name, "pathlib.");
}

/* A checkpoint hardly needs these, so there is no advice on how to let them through. */
static bool reaches_outside(const json_t *global)
{
    static const char *const starts[] = {"os.",           "posix.",
                                         "nt.",           "subprocess.",
                                         "runpy.",        "pty.",
                                         "socket.",       "builtins.eval",
                                         "builtins.exec", "builtins.compile",
                                         "builtins.open", "builtins.__import__"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(get_text(global, "name"), starts[i]))
            return true;
    return false;
}

static void say_how_to_allow(const json_t *verdict)
{
    for_each_item(global, get(verdict, "blocked")) {
        if (reaches_outside(global)) {
            say("warning", "%s reaches outside the model: do not load it unless you know why it is there",
                get_text(global, "name"));
            return;
        }
    }
    bool can_allow = !get(verdict, "unreadable_opcodes");
    for_each_item(problem, get(verdict, "problems")) {
        if (!text_is(problem, "cause", "blocked-global") && !text_is(problem, "cause", "legacy-format"))
            return;
        can_allow &= text_is(problem, "cause", "blocked-global");
    }
    bool takes_names = version_parse(get_text(verdict, "torch")) >= VERSION(2, 6);
    AUTO_TEXT struct text list = {0};
    for_each_item(global, get(verdict, "blocked")) {
        const char *name = get_text(global, "name");
        /* The line is there to be pasted, so nothing but a dotted name may get into it. */
        can_allow &= !get_bool(global, "never") && !name[strspn(name, NAME_CHARACTERS)];
        text_append(&list, list.length ? ", " : "");
        if (takes_names && may_have_moved(name))
            text_printf(&list, "(%s, \"%s\")", name, name);
        else
            text_append(&list, name + (text_is(global, "module", "builtins") ? strlen("builtins.") : 0));
    }
    if (can_allow)
        say("fix", "if you trust these: torch.serialization.add_safe_globals([%s])", text_string(&list));
    else
        say("fix",
            "only weights_only=False can load it, which runs any code in it: you must trust its source");
}

static void say_verdict(const struct page *page, const json_t *verdict)
{
    bool is_refused = text_is(verdict, "loads", "no");
    const json_t *reasons = get(verdict, is_refused ? "problems" : "conditions");
    const char *answer = is_refused ? "does not load it" : "loads it";
    if (!is_refused && get(page->description, "limits"))
        answer = "loads the part that was examined";
    say("verdict", "PyTorch %s %s%s%s", get_text(verdict, "torch"), answer,
        get_bool(verdict, "weights_only") ? " with weights_only" : "",
        is_refused                 ? ":"
        : json_array_size(reasons) ? ", if:"
                                   : "");
    for_each_item(reason, reasons)
        if (reason_index < page->shown)
            say("", "- %s", get_text(reason, "text"));
    say_the_rest(page, json_array_size(reasons));
    say_none_attributes(page, verdict);
    if (is_refused)
        say_how_to_allow(verdict);
}

void print_description(const json_t *description, bool lists_all)
{
    struct page page = {description, lists_all ? SIZE_MAX : SHOWN_OF_LIST};
    say(NULL, "%s: %s, %s", get_text(description, "path"), get_text(description, "title"),
        size_text(get_int(description, "size")));
    say_state(&page);
    say_what_to_do(description);
    if (!has_text(description, "damage"))
        say_versions(description);
    if (has_text(description, "root"))
        say("value", "%s", get_text(description, "root"));
    if (get_count(description, "keys") != get_count(description, "tensors") || !get(description, "tensors"))
        say_names(&page, "keys", get(description, "keys"));
    say_tensors(&page);
    say_globals(&page);
    say_operators(&page);
    if (get(description, "for_torch"))
        say_verdict(&page, get(description, "for_torch"));
}
