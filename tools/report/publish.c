#include "tools/report/publish.h"

#include <inttypes.h>

#include "include/timeout.h"
#include "tools/base/escape.h"
#include "tools/report/redact.h"
#include "tools/report/render.h"
#include "tools/report/report.h"
#include "tools/report/store.h"

PRINTF(3) static void say(struct text *answer, const char *label, const char *format, ...)
{
    AUTO_TEXT struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    AUTO_FREE char *masked = redact_string(text_string(&line));
    render_labelled(label, masked, answer);
}

static void say_bad_settings(struct text *answer)
{
    const char *timeout = getenv("SERIALDIAG_TIMEOUT"), *disable = getenv("SERIALDIAG_DISABLE");
    if (timeout && *timeout && !timeout_parse(timeout))
        say(answer, "setting", "SERIALDIAG_TIMEOUT=%s is not a number of seconds from 0.1 to 3600; using 5",
            timeout);
    if (disable && *disable && !equal(disable, "0") && !equal(disable, "1"))
        say(answer, "setting", "SERIALDIAG_DISABLE=%s is not 0 or 1; using 0", disable);
}

static void say_where(const struct stored *stored, struct text *answer)
{
    if (stored->folder_error)
        say(answer, "folder", "cannot write to %s; set SERIALDIAG_DIR to a folder that works",
            stored->folder_error->message);
    if (stored->path)
        say(answer, "report", "%s%s", from_working_folder(stored->path),
            stored->count == 1 ? " (paste the .md into an issue)" : "");
    else
        say(answer, "report", "not saved: cannot write to %s either", stored->fallback_error->message);
}

void recount(const json_t *facts)
{
    for_each_item(repeat, get(facts, "repeats")) {
        int64_t count;
        /* Whoever removed the report has no use for its count. */
        error_destroy(store_add_to_count(get_text(repeat, "path"), get_int(repeat, "count"), &count));
    }
}

void publish(const json_t *facts, struct text *answer)
{
    recount(facts);
    AUTO_JSON json_t *report = report_create(facts);
    redact(report);
    AUTO(stored_deinit) struct stored stored;
    stored_init(&stored, get(facts, "process"), report);

    bool fits_receipt = stored.path && !strchr(stored.path, '\n');
    text_printf(answer, "%016" PRIx64 " %s\n", report_identity(report), fits_receipt ? stored.path : "");
    if (stored.count > 1) {
        AUTO_FREE char *line = format_string("serialdiag: again (%" PRId64 " times so far): %s", stored.count,
                                             get_text(report, "cause.summary"));
        text_append_inert(answer, line);
        text_append_char(answer, '\n');
        if (has_text(report, "file.damage"))
            render_labelled("damage", get_text(report, "file.damage"), answer);
    } else {
        render_summary(report, answer);
    }
    if (get_int(facts, "process.sequence") <= 1)
        say_bad_settings(answer);
    say_where(&stored, answer);
}
