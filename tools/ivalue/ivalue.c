#include "tools/ivalue/ivalue.h"

#include "tools/base/deadline.h"
#include "tools/base/facts.h"
#include "tools/ivalue/cursor.h"

enum { MAX_DEPTH = 2000, MAX_CULPRITS = 1000, MAX_HIDDEN = 100 };
enum visit { UNSEEN, OPEN, CLOSED };

struct search {
    struct reader reader;
    json_t *found, *culprits, *hidden;
    /* The values from the root to the current one. */
    struct cursor *stack;
    size_t depth;
    /* Whether the root is the tuple of the code's constants rather than the module. */
    bool in_constants;
    struct table visits;
    size_t values_seen;

    /* The calls under way, and the value at which they end. */
    struct ivalue *calls;
    size_t call_count;
    struct ivalue failed;
    const char *failed_name;

    bool complete, stopped;
};

static void append_step(struct search *search, size_t level, struct text *path)
{
    if (level == 0 && search->in_constants)
        text_printf(path, ".<constant %zu>", search->stack[0].next - 1);
    else
        cursor_append_step(&search->stack[level], &search->reader, path);
}

static char *path_to(struct search *search, size_t depth)
{
    struct text path = {0};
    for (size_t level = 0; level + 1 < depth; level++)
        append_step(search, level, &path);
    return text_take(&path);
}

/* A value without RTTI is known only by the pickler's word for it. */
static const char *type_of(const struct search *search, const struct cursor *cursor)
{
    bool nameless = cursor->class->kind == VALUE_SCALAR && !cursor->class->trouble;
    return nameless && search->failed_name ? search->failed_name : cursor_type(cursor);
}

static void describe_stack(struct search *search)
{
    json_t *values = put(search->found, "value_stack", new_array());
    for (size_t level = 0; level < search->depth; level++) {
        AUTO_TEXT struct text step = {0};
        if (level)
            append_step(search, level - 1, &step);
        json_t *value = push(values, new_object());
        put_text(value, "step", text_string(&step));
        put_text(value, "kind", cursor_kind(&search->stack[level]));
        put_text(value, "type", type_of(search, &search->stack[level]));
    }
}

static bool is_listed(const json_t *culprits, const char *path)
{
    const json_t *first = json_array_get(culprits, 0);
    return get_bool(first, "confirmed") && text_is(first, "path", path);
}

static void stop(struct search *search, const char *why)
{
    add_note(search->found, NOTE_LIMIT, "the search for more culprits stopped: %s", why);
    search->complete = false;
    search->stopped = true;
}

static void blame(struct search *search, const char *trouble, bool confirmed)
{
    AUTO_FREE char *path = path_to(search, search->depth);
    if (is_listed(search->culprits, path))
        return;
    if (json_array_size(search->culprits) == MAX_CULPRITS) {
        stop(search, "there are more than 1,000");
        return;
    }
    if (json_array_size(search->culprits) == 0)
        describe_stack(search);
    json_t *culprit = push(search->culprits, new_object());
    put_text(culprit, "path", path);
    put_text(culprit, "type", type_of(search, &search->stack[search->depth - 1]));
    put_text(culprit, "trouble", trouble);
    put_bool(culprit, "confirmed", confirmed);
}

static const char *known_trouble(const struct cursor *cursor)
{
    const struct script_class *class = cursor->script_class;
    return class && class->is_custom && !class->has_getstate ? "custom-class" : cursor->class->trouble;
}

static bool same_value(struct ivalue a, struct ivalue b)
{
    return a.payload == b.payload && a.tag == b.tag;
}

static void descend(struct search *search, struct ivalue value)
{
    cursor_init(&search->stack[search->depth++], &search->reader, value);
}

/* Some parts reach the pickler as copies, so they are matched by value and not by address. */
static bool advance_to(struct search *search, struct ivalue wanted)
{
    struct cursor *parent = &search->stack[search->depth - 1];
    for (struct ivalue part; cursor_next(parent, &search->reader, &part);)
        if (same_value(part, wanted))
            return true;
    return cursor_has_getstate(parent);
}

static bool closes_cycle(const struct search *search)
{
    const struct cursor *last = &search->stack[search->depth - 1];
    for (size_t level = 0; level + 1 < search->depth; level++)
        if (same_value(search->stack[level].value, last->value))
            return true;
    return false;
}

static void follow_calls(struct search *search, bool overflowed)
{
    search->depth = 0;
    descend(search, search->calls[0]);
    while (search->depth < search->call_count && !closes_cycle(search) &&
           advance_to(search, search->calls[search->depth]))
        descend(search, search->calls[search->depth]);

    const struct cursor *last = &search->stack[search->depth - 1];
    const char *trouble = closes_cycle(search) ? "cycle" : known_trouble(last);
    if (!trouble && last->class->kind >= VALUE_OBJECT && !cursor_has_getstate(last)) {
        /* A container is never at fault itself: the trail is lost, or the failure is not a value's. */
        describe_stack(search);
        if (overflowed || search->depth < search->call_count)
            add_note(search->found, NOTE_NOT_EXAMINED,
                     "the pickler's way could not be followed beyond depth %zu", search->depth);
        return;
    }
    if (!trouble)
        trouble = cursor_has_getstate(last)           ? "getstate"
                  : last->class->kind == VALUE_TENSOR ? "tensor"
                                                      : "other";
    search->failed = last->value;
    blame(search, trouble, true);
}

/* What a __getstate__ returned is known only where the pickler is at work on it. */
static bool find_state(const struct search *search, struct ivalue object, struct ivalue *state)
{
    for (size_t i = 0; i + 1 < search->call_count; i++) {
        if (search->calls[i].payload == object.payload) {
            *state = search->calls[i + 1];
            return true;
        }
    }
    return false;
}

static void pass_over(struct search *search, const struct cursor *cursor)
{
    search->complete = false;
    if (json_array_size(search->hidden) == MAX_HIDDEN || cursor->value.payload == search->failed.payload)
        return;
    AUTO_FREE char *path = path_to(search, search->depth);
    json_t *object = push(search->hidden, new_object());
    put_text(object, "path", path);
    put_text(object, "type", cursor_type(cursor));
    put_bool(object, "custom", cursor->script_class && cursor->script_class->is_custom);
    put_bool(object, "unreadable", cursor->unreadable);
}

static void visit(struct search *search, struct ivalue value);

static void visit_parts(struct search *search, struct cursor *cursor)
{
    struct ivalue part;
    if (cursor_has_getstate(cursor) && find_state(search, cursor->value, &part))
        visit(search, part);
    else if (cursor_has_getstate(cursor) || cursor->unreadable)
        pass_over(search, cursor);
    while (!search->stopped && cursor_next(cursor, &search->reader, &part))
        visit(search, part);
}

/* Only a container with several owners can be met twice, which keeps the table small. */
static void visit_container(struct search *search, struct cursor *cursor)
{
    uint64_t object = cursor->value.payload;
    if (!object_is_shared(&search->reader, object)) {
        visit_parts(search, cursor);
    } else if (*table_at(&search->visits, object) == OPEN) {
        blame(search, "cycle", false);
    } else if (*table_at(&search->visits, object) == UNSEEN) {
        *table_at(&search->visits, object) = OPEN;
        visit_parts(search, cursor);
        *table_at(&search->visits, object) = CLOSED;
    }
}

static void visit(struct search *search, struct ivalue value)
{
    if (search->depth == MAX_DEPTH || (++search->values_seen % 1024 == 0 && deadline_passed())) {
        stop(search, search->depth == MAX_DEPTH ? "values nest 2,000 deep" : "time ran out");
        return;
    }
    descend(search, value);
    struct cursor *cursor = &search->stack[search->depth - 1];
    if (known_trouble(cursor))
        blame(search, known_trouble(cursor), false);
    else if (search->failed_name && search->failed.tag && value.tag == search->failed.tag)
        blame(search, "other", false);
    else if (cursor->class->kind >= VALUE_OBJECT)
        visit_container(search, cursor);
    search->depth--;
}

static void walk_from(struct search *search, struct ivalue root)
{
    search->depth = 0;
    visit(search, root);
}

/* The pickler refuses by tag, so every value with the refused one's tag will fail too. */
static char *refused_tag_name(const char *message)
{
    static const char phrase[] = "Unknown IValue type for pickling: ";
    const char *name = strstr(message, phrase);
    return name ? must(strndup(name + strlen(phrase), strcspn(name + strlen(phrase), " \n"))) : NULL;
}

static void search_everywhere(struct search *search, const json_t *libtorch)
{
    struct ivalue root = {0};
    if (get(libtorch, "module"))
        root = ivalue_of_pointer(get_int(libtorch, "module"));
    else if (get(libtorch, "value"))
        root = read_ivalue(&search->reader, get_int(libtorch, "value"));

    if (search->call_count) {
        search->in_constants = get(libtorch, "module") && search->calls[0].payload != root.payload;
        follow_calls(search, get_bool(libtorch, "calls_overflowed"));
        walk_from(search, search->calls[0]);
    } else if (root.tag) {
        walk_from(search, root);
    } else {
        search->complete = false;
    }
    if (get_bool(libtorch, "unhooked"))
        add_note(search->found, NOTE_NOT_EXAMINED,
                 "this libtorch was entered by a call that serialdiag does not know, so the "
                 "destination %s not known",
                 search->call_count ? "is" : "and the module are");
    if (root.tag && get(libtorch, "module") && classify(&search->reader, root)->kind != VALUE_OBJECT) {
        add_note(search->found, NOTE_NOT_EXAMINED,
                 "this libtorch's modules have a layout that serialdiag cannot read");
        search->complete = false;
    }
}

void find_script_culprits(struct host *host, const json_t *facts, json_t *found)
{
    const json_t *libtorch = get(facts, "libtorch");
    AUTO_FREE struct cursor *stack = allocate(MAX_DEPTH, sizeof *stack);
    AUTO_FREE struct ivalue *calls = allocate(MAX_DEPTH, sizeof *calls);
    AUTO_FREE char *failed_name = refused_tag_name(get_text(facts, "error.message"));
    json_t *script = object_at(found, "script");
    struct search search = {
        .found = found,
        .culprits = array_at(script, "culprits"),
        .hidden = array_at(script, "hidden"),
        .stack = stack,
        .calls = calls,
        .failed_name = failed_name,
        .complete = true,
    };
    reader_init(&search.reader, host, get_int(libtorch, "library"));
    for_each_item(address, get(libtorch, "calls"))
        if (search.call_count < MAX_DEPTH)
            calls[search.call_count++] = read_ivalue(&search.reader, json_integer_value(address));
    search_everywhere(&search, libtorch);
    put_bool(script, "complete", search.complete);
    table_deinit(&search.visits);
    reader_deinit(&search.reader);
}
