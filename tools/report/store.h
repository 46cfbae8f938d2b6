/*
 * The folder of reports, which many processes on many machines may share without locks.
 */
#ifndef TOOLS_REPORT_STORE_H
#define TOOLS_REPORT_STORE_H

#include "tools/base/json.h"

struct stored {
    char *path;    /* absolute; NULL if the report could not be kept anywhere */
    int64_t count; /* above 1 if the process had reported this failure before */
    /* Why the chosen folder was not used, and why the temporary one was not either. */
    struct error *folder_error, *fallback_error;
};

/* Writes a new report, or raises the count of the one that the same process wrote for this failure. */
void stored_init(struct stored *stored, const json_t *process, const json_t *report);
void stored_deinit(struct stored *stored);

MUST_CHECK struct error *store_add_to_count(const char *path, int64_t more, int64_t *count);

#endif
