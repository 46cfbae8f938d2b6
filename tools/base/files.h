/*
 * Whole files, read with a bound and written atomically.
 */
#ifndef TOOLS_BASE_FILES_H
#define TOOLS_BASE_FILES_H

#include "tools/base/text.h"

/* Appends everything up to the end of the file; more than `limit` bytes is an error. */
MUST_CHECK struct error *read_descriptor(int descriptor, size_t limit, struct text *contents);
MUST_CHECK struct error *read_file(const char *path, size_t limit, struct text *contents);

MUST_CHECK struct error *write_descriptor(int descriptor, const char *bytes, size_t size);
/* Readers see the old file or the whole new one. A failure leaves nothing behind. */
MUST_CHECK struct error *write_file(const char *path, const struct text *contents);

/* Makes the folder and its parents. */
MUST_CHECK struct error *make_folders(const char *path);

/* What the link points to, or NULL. The caller frees it. */
char *read_link(const char *path);

/* The path as the user would type it from the working folder. It points into `path`. */
const char *from_working_folder(const char *path);

#endif
