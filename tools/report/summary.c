#include <inttypes.h>

#include "tools/base/escape.h"
#include "tools/report/render.h"

enum { MAX_HOLDERS = 12, MAX_NOTES = 5, MAX_ALIGNED_PATH = 56, MAX_PATH_BYTES = 200, MAX_LINE_BYTES = 1500 };

/* Keeps both ends, which is where a path says most. */
static void append_elided(struct text *out, const char *string, size_t limit)
{
    size_t length = strlen(string);
    if (length <= limit) {
        text_append_inert(out, string);
        return;
    }
    size_t head = limit / 2, tail = length - limit / 2;
    while (head && (string[head] & 0xc0) == 0x80)
        head--;
    while ((string[tail] & 0xc0) == 0x80)
        tail++;
    AUTO_FREE char *elided = format_string("%.*s ... %s", (int)head, string, string + tail);
    text_append_inert(out, elided);
}

void render_labelled(const char *label, const char *text, struct text *out)
{
    AUTO_FREE char *line = format_string("  %-7s %s", label, text);
    append_elided(out, line, MAX_LINE_BYTES);
    text_append_char(out, '\n');
}

static void render_location(const json_t *location, struct text *out)
{
    if (!has_text(location, "file"))
        return;
    AUTO_FREE char *line =
        format_string("  at %s:%" PRId64 "%s%s", get_text(location, "file"), get_int(location, "line"),
                      has_text(location, "source") ? "   " : "", get_text(location, "source"));
    append_elided(out, line, MAX_LINE_BYTES);
    text_append_char(out, '\n');
}

/* The culprits that share a holder. */
struct group {
    const json_t *first;
    size_t count;
    char *name;
};

static const char *root_of(const json_t *report)
{
    return has_text(report, "root") ? get_text(report, "root") : "<root>";
}

/* Returns how many culprits found no room. */
static size_t group_culprits(const json_t *report, struct group groups[MAX_HOLDERS], size_t *count)
{
    size_t left_out = 0;
    for_each_item(culprit, get(report, "culprits")) {
        const char *holder = get_text(culprit, "holder");
        size_t at = 0;
        while (at < *count && !text_is(groups[at].first, "holder", holder))
            at++;
        if (at == MAX_HOLDERS)
            left_out++;
        else if (at < *count)
            groups[at].count++;
        else
            groups[(*count)++] = (struct group){culprit, 1, format_string("%s%s", root_of(report), holder)};
    }
    return left_out;
}

static void render_contents(const struct group *group, struct text *out)
{
    const char *path = get_text(group->first, "path"), *holder = get_text(group->first, "holder");
    text_append(out, "       holds ");
    append_elided(out, get_text(group->first, "type"), MAX_PATH_BYTES);
    text_append(out, " at ");
    append_elided(out, starts_with(path, holder) ? path + strlen(holder) : path, MAX_PATH_BYTES);
    if (has_text(group->first, "detail")) {
        text_append(out, " (");
        append_elided(out, get_text(group->first, "detail"), MAX_PATH_BYTES);
        text_append(out, ")");
    }
    if (group->count > 1)
        text_printf(out, ", and %zu more", group->count - 1);
    text_append_char(out, '\n');
}

static void render_group(const struct group *group, size_t number, size_t width, struct text *out)
{
    const json_t *culprit = group->first;
    bool is_holder = text_is(culprit, "path", get_text(culprit, "holder"));
    const char *what = !is_holder ? "holder_type" : has_text(culprit, "detail") ? "detail" : "type";
    text_printf(out, "%3zu. ", number);
    append_elided(out, group->name, MAX_PATH_BYTES);
    if (has_text(culprit, what)) {
        size_t length = strlen(group->name);
        text_printf(out, "%*s", (int)(3 + (length < width ? width - length : 0)), "");
        append_elided(out, get_text(culprit, what), 2 * MAX_PATH_BYTES);
    }
    text_append_char(out, '\n');
    if (!is_holder)
        render_contents(group, out);
}

static void render_culprits(const json_t *report, struct text *out)
{
    struct group groups[MAX_HOLDERS];
    size_t count = 0, width = 0;
    size_t left_out = group_culprits(report, groups, &count);
    for (size_t i = 0; i < count; i++)
        if (strlen(groups[i].name) > width && strlen(groups[i].name) <= MAX_ALIGNED_PATH)
            width = strlen(groups[i].name);
    for (size_t i = 0; i < count; i++) {
        render_group(&groups[i], i + 1, width, out);
        free(groups[i].name);
    }
    if (left_out)
        text_printf(out, "     and %zu more in the report\n", left_out);
    text_append(out, count ? "\n" : "");
}

static void render_notes(const json_t *notes, struct text *out)
{
    for_each_item(note, notes)
        if (note_index < MAX_NOTES)
            render_labelled("note", get_text(note, "text"), out);
    if (json_array_size(notes) > MAX_NOTES)
        text_printf(out, "  note    and %zu more in the report\n", json_array_size(notes) - MAX_NOTES);
}

/* Without a cause, the error's own words are the best there is. */
static void render_error(const json_t *error, struct text *out)
{
    const char *message = get_text(error, "message");
    message += strspn(message, "\n ");
    AUTO_FREE char *line =
        format_string("%s: %.*s", get_text(error, "type"), (int)strcspn(message, "\n"), message);
    render_labelled("error", line, out);
}

void render_summary(const json_t *report, struct text *out)
{
    text_append(out, "serialdiag: ");
    append_elided(out, get_text(report, "cause.summary"), MAX_LINE_BYTES);
    text_append_char(out, '\n');
    render_location(get(report, "location"), out);
    text_append_char(out, '\n');
    render_culprits(report, out);
    if (text_is(report, "cause.id", "unknown"))
        render_error(get(report, "error"), out);
    for_each_item(finding, get(report, "findings"))
        render_labelled(get_text(finding, "label"), get_text(finding, "text"), out);
    for_each_item(fix, get(report, "cause.fixes"))
        render_labelled("fix", as_text(fix), out);
    if (has_text(report, "file.damage"))
        render_labelled("damage", get_text(report, "file.damage"), out);
    render_notes(get(report, "notes"), out);
    if (get_int(report, "count") > 1)
        text_printf(out, "  count   %" PRId64 " times\n", get_int(report, "count"));
}
