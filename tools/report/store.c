#include "tools/report/store.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "tools/base/files.h"
#include "tools/base/hash.h"
#include "tools/report/report.h"
#include "tools/report/saved.h"

struct error *store_add_to_count(const char *path, int64_t more, int64_t *count)
{
    AUTO_JSON json_t *report = NULL;
    TRY(report_load(path, &report));
    *count = get_int(report, "count") + more;
    put_int(report, "count", *count);
    return report_save(path, report);
}

/* Containers share host names and pids, so the name ends in a hash of the process's nonce as well. */
static char *name_ending(const json_t *process, const json_t *report)
{
    uint64_t token = hash_number(report_identity(report), get_int(process, "nonce"));
    return format_string("-%010" PRIx64 ".json", token >> 24);
}

/* 20261225-051055-node3-4242-1-ENDING */
static char *new_name(const json_t *process, const json_t *report, const char *ending)
{
    struct text name = {0};
    for (const char *c = get_text(report, "time"); *c && *c != '.'; c++)
        if (isalnum((unsigned char)*c))
            text_append_char(&name, *c == 'T' ? '-' : *c);
    text_append_char(&name, '-');
    for (const char *c = get_text(report, "environment.host"); *c && *c != '.'; c++)
        text_append_char(&name, isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    text_printf(&name, "-%" PRId64 "-%" PRId64 "%s", get_int(process, "pid"), get_int(process, "sequence"),
                ending);
    return text_take(&name);
}

static char *find_earlier(const char *folder, const char *ending)
{
    DIR *listing = opendir(folder);
    char *name = NULL;
    for (struct dirent *entry; listing && !name && (entry = readdir(listing));)
        if (ends_with(entry->d_name, ending))
            name = must(strdup(entry->d_name));
    if (listing)
        closedir(listing);
    return name;
}

static struct error *store_in(const char *folder, const json_t *process, const json_t *report,
                              struct stored *stored)
{
    AUTO_FREE char *absolute = realpath(folder, NULL);
    if (!absolute)
        return error_from_errno("%s", folder);
    AUTO_FREE char *ending = name_ending(process, report);
    AUTO_FREE char *earlier = get_int(process, "sequence") > 1 ? find_earlier(absolute, ending) : NULL;
    AUTO_FREE char *name = earlier ? must(strdup(earlier)) : new_name(process, report, ending);
    AUTO_FREE char *path = format_string("%s/%s", absolute, name);
    AUTO_ERROR struct error *error =
        earlier ? store_add_to_count(path, 1, &stored->count) : report_save(path, report);
    if (error && error->number)
        return error_create("%s: %s", folder, strerror(error->number));
    if (!error)
        stored->path = TAKE(path);
    return TAKE(error);
}

static struct error *store_in_chosen_folder(const json_t *process, const json_t *report,
                                            struct stored *stored)
{
    const char *folder = getenv("SERIALDIAG_DIR");
    folder = folder && *folder ? folder : "serialdiag-reports";
    TRY(make_folders(folder));
    return store_in(folder, process, report, stored);
}

static struct error *store_in_temporary_folder(const json_t *process, const json_t *report,
                                               struct stored *stored)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *folder =
        format_string("%s/serialdiag-%d", parent && *parent ? parent : "/tmp", geteuid());
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return error_from_errno("%s", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
        return error_create("%s: not a private folder", folder);
    return store_in(folder, process, report, stored);
}

void stored_init(struct stored *stored, const json_t *process, const json_t *report)
{
    *stored = (struct stored){.count = 1};
    stored->folder_error = store_in_chosen_folder(process, report, stored);
    if (stored->folder_error)
        stored->fallback_error = store_in_temporary_folder(process, report, stored);
}

void stored_deinit(struct stored *stored)
{
    free(stored->path);
    error_destroy(stored->folder_error);
    error_destroy(stored->fallback_error);
}
