#include "tools/report/saved.h"

#include <inttypes.h>

#include "tools/base/files.h"
#include "tools/report/render.h"
#include "tools/report/report.h"

enum { MAX_REPORT_BYTES = 64 << 20 };

static struct error *parse(const struct text *contents, json_t **report)
{
    size_t mark = starts_with(text_string(contents), "\xef\xbb\xbf") ? 3 : 0;
    const char *text = text_string(contents) + mark;
    if (contents->length == mark)
        return error_create("the file is empty");
    if (text[strspn(text, " \t\r\n")] != '{')
        return error_create("not a serialdiag report: it is not a JSON object");
    json_error_t problem;
    AUTO_JSON json_t *value = json_loadb(text, contents->length - mark, 0, &problem);
    if (!value && json_error_code(&problem) == json_error_premature_end_of_input)
        return error_create("the file is cut off at line %d", problem.line);
    if (!value)
        return error_create("not valid JSON: line %d: %s", problem.line, problem.text);
    int64_t schema = get_int(value, "schema");
    if (schema > REPORT_SCHEMA)
        return error_create("the report has schema %" PRId64
                            ", and this serialdiag reads up to %d; upgrade it",
                            schema, REPORT_SCHEMA);
    if (schema < 1 || !has_text(value, "cause.id"))
        return error_create("not a serialdiag report: it has no %s", schema < 1 ? "schema" : "cause");
    *report = TAKE(value);
    return NULL;
}

struct error *report_load(const char *path, json_t **report)
{
    AUTO_TEXT struct text contents = {0};
    TRY(read_file(path, MAX_REPORT_BYTES, &contents));
    return error_wrap(parse(&contents, report), "%s", path);
}

struct error *report_save(const char *path, const json_t *report)
{
    size_t stem = strlen(path) - (ends_with(path, ".json") ? strlen(".json") : 0);
    AUTO_FREE char *markdown_path = format_string("%.*s.md", (int)stem, path);
    AUTO_TEXT struct text contents = {0};
    render_markdown(report, &contents);
    TRY(write_file(markdown_path, &contents));

    AUTO_FREE char *json = must(json_dumps(report, JSON_INDENT(1)));
    text_truncate(&contents, 0);
    text_printf(&contents, "%s\n", json);
    struct error *error = write_file(path, &contents);
    if (error && access(path, F_OK) != 0)
        unlink(markdown_path);
    return error;
}
