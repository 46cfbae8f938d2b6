#include "tools/base/escape.h"
#include "tools/report/render.h"

/* Nothing inside a fence is markup, provided that nothing in it can close the fence. */
static void append_section(struct text *out, const char *heading, const struct text *body)
{
    if (!body->length)
        return;
    size_t longest = 2;
    for (const char *at = body->data; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = strspn(at, "`") > longest ? strspn(at, "`") : longest;
    AUTO_FREE char *fence = memset(allocate(longest + 2, 1), '`', longest + 1);
    text_printf(out, "### %s\n\n%stext\n%s%s\n\n", heading, fence, body->data, fence);
}

static void render_error(const json_t *report, struct text *out)
{
    AUTO_FREE char *whole =
        format_string("%s: %s", get_text(report, "error.type"), get_text(report, "error.message"));
    for (char *rest = whole, *line; (line = strsep(&rest, "\n"));) {
        text_append_inert(out, line);
        text_append_char(out, '\n');
    }
}

static void render_all_frames(const json_t *report, struct text *out)
{
    render_frames(get(report, "frames"), out);
}

static void render_environment(const json_t *report, struct text *out)
{
    const char *name;
    json_t *value;
    json_object_foreach(get(report, "environment"), name, value) {
        AUTO_FREE char *line = json_is_integer(value)
                                   ? format_string("%s: %lld", name, json_integer_value(value))
                                   : format_string("%s: %s", name, as_text(value));
        text_append_inert(out, line);
        text_append_char(out, '\n');
    }
}

void render_markdown(const json_t *report, struct text *out)
{
    static const struct {
        const char *heading;
        void (*render)(const json_t *report, struct text *out);
    } sections[] = {
        {"What failed", render_summary},
        {"Error", render_error},
        {"Values from the root to the first culprit", render_value_stack},
        {"Frames, innermost first", render_all_frames},
        {"Versions", render_environment},
    };
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        AUTO_TEXT struct text body = {0};
        sections[i].render(report, &body);
        append_section(out, sections[i].heading, &body);
    }
}
