#include <stdio.h>

#include "tools/cli/cli.h"
#include "tools/redact/redact.h"
#include "tools/stack/symbolize.h"
#include "tools/store/saved.h"

static const char HELP[] =
    "usage: serialdiag symbolize [--debug PATH]... REPORT\n"
    "\n"
    "Fills in the names and lines of a report's native frames, and rewrites the report and its\n"
    "Markdown. A file is used only if its build id is the frame's. The modules themselves, their\n"
    "debug links and /usr/lib/debug are always searched.\n"
    "\n"
    "  -d, --debug PATH   a debug file or unstripped library, or a folder to search for them\n";

struct tally {
    size_t native, named, located;
};

static struct tally count_frames(const json_t *frames)
{
    struct tally tally = {0};
    for_each_item(frame, frames) {
        if (text_is(frame, "language", "native") && !get_bool(frame, "inlined")) {
            tally.native++;
            tally.named += !frame_is_unnamed(frame);
            tally.located += get(frame, "line") != NULL;
        }
    }
    return tally;
}

static struct error *symbolize_report(const char *path, const struct image_search *search)
{
    for (size_t i = 0; i < search->place_count; i++)
        if (access(search->places[i], R_OK) != 0)
            return error_from_errno("%s", search->places[i]);
    AUTO_JSON json_t *report = NULL;
    TRY(report_load(path, &report));
    json_t *frames = get(report, "frames");
    struct tally before = count_frames(frames);
    name_frames(frames, search);
    locate_frames(frames, SIZE_MAX, search);
    struct tally after = count_frames(frames);
    if (after.named > before.named || after.located > before.located) {
        redact(frames);
        TRY(report_save(path, report));
    }
    printf("%zu native frames: %zu have names (%zu new), %zu have lines (%zu new)\n", after.native,
           after.named, after.named - before.named, after.located, after.located - before.located);
    return NULL;
}

static int run_symbolize(int argc, char **argv)
{
    static const struct option options[] = {{"debug", required_argument, NULL, 'd'}, {0}};
    AUTO_FREE char **places = allocate(argc, sizeof *places);
    struct image_search search = {.places = places};
    while (next_option(argc, argv, "d:", options) != -1)
        places[search.place_count++] = optarg;
    if (argc - optind != 1)
        return usage_error("one report is needed");
    return print_error(symbolize_report(argv[optind], &search)) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct command symbolize = {"symbolize", "name a report's native frames from debug files", HELP,
                                         run_symbolize};
REGISTER(command, symbolize);
