#include <stdio.h>

#include "tools/cli/cli.h"
#include "tools/report/render.h"
#include "tools/report/saved.h"

static const char HELP[] =
    "usage: serialdiag show [--format text|markdown] REPORT\n"
    "\n"
    "Prints a saved report: as text with its values and frames, or as Markdown for an issue.\n";

static void render_text(const json_t *report, struct text *out)
{
    render_summary(report, out);
    if (get_count(report, "value_stack")) {
        text_append(out, "\nvalues, from the root\n");
        render_value_stack(report, out);
    }
    text_append(out, "\nframes, innermost first\n");
    render_frames(get(report, "frames"), out);
}

static int run_show(int argc, char **argv)
{
    static const struct option options[] = {{"format", required_argument, NULL, 'f'}, {0}};
    const char *format = "text";
    while (next_option(argc, argv, "f:", options) != -1)
        format = optarg;
    if (!equal(format, "text") && !equal(format, "markdown"))
        return usage_error("unknown format '%s'", format);
    if (argc - optind != 1)
        return usage_error("one report is needed");

    AUTO_JSON json_t *report = NULL;
    if (print_error(report_load(argv[optind], &report)))
        return EXIT_FAILURE;
    AUTO_TEXT struct text out = {0};
    (equal(format, "text") ? render_text : render_markdown)(report, &out);
    fputs(text_string(&out), stdout);
    return EXIT_SUCCESS;
}

static const struct command show = {"show", "print a saved report", HELP, run_show};
REGISTER(command, show);
