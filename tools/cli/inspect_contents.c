/*
 * The part of inspect's page that lists what a file holds.
 */
#include <inttypes.h>

#include "tools/cli/inspect_page.h"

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

void say_contents(const struct page *page)
{
    const json_t *description = page->description;
    if (has_text(description, "root"))
        say("value", "%s", get_text(description, "root"));
    if (get_count(description, "keys") != get_count(description, "tensors") || !get(description, "tensors"))
        say_names(page, "keys", get(description, "keys"));
    say_tensors(page);
    say_globals(page);
    say_operators(page);
}
