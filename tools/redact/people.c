/* Home folders and account names. People are called adam, bert and max, so only paths and hosts are touched.
 */
#include "tools/redact/masks.h"
#include "tools/report/settings.h"

#define USER_MASK "<user>"
#define PATH_ENDS " \t\r\n'\"`:,;=()[]{}<>"

enum { MIN_USER_BYTES = 3 };

static const char SHARED_ACCOUNTS[] = "root user test admin ubuntu runner jenkins build builder app ci data "
                                      "docker guest home nobody tmp torch python model work workspace";

/* The length of the user's account name, if it is the word at `at`. */
static size_t account_name_length(const char *at)
{
    const char *home = variable("HOME");
    const char *names[] = {variable("USER"), variable("LOGNAME"), variable("SUDO_USER"),
                           variable("SLURM_JOB_USER"),
                           home && contains(home, "/home") ? base_name(home) : NULL};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = names[i] ? strlen(names[i]) : 0;
        if (length >= MIN_USER_BYTES && starts_with(at, names[i]) && !is_alphanumeric(at[length]) &&
            !is_listed(at, length, SHARED_ACCOUNTS))
            return length;
    }
    return 0;
}

static void mask_account_names(const char *at, const char *end, struct text *out)
{
    for (const char *start = at; at < end;) {
        bool starts_word = is_alphanumeric(*at) && (at == start || !is_alphanumeric(at[-1]));
        size_t length = starts_word ? account_name_length(at) : 0;
        if (length)
            text_append(out, USER_MASK);
        else
            text_append_char(out, *at);
        at += length ? length : 1;
    }
}

void mask_host_name(const char *name, struct text *out)
{
    mask_account_names(name, name + strlen(name), out);
}

/* Replaces the home folder with which the path starts, and returns its length, or 0. */
static size_t mask_home(const char *path, struct text *out)
{
    const char *home = variable("HOME");
    size_t length = home ? strlen(home) - ends_with(home, "/") : 0;
    if (length && *home == '/' && strncmp(path, home, length) == 0 && strchr("/" PATH_ENDS, path[length])) {
        text_append_char(out, '~');
        return length;
    }
    const char *parent = starts_with(path, "/home/")    ? "/home/"
                         : starts_with(path, "/Users/") ? "/Users/"
                                                        : "";
    length = *parent ? strcspn(path + strlen(parent), "/" PATH_ENDS) : 0;
    if (length)
        text_printf(out, "%s" USER_MASK, parent);
    return length ? strlen(parent) + length : 0;
}

/* The file's own name and the folders of installed packages stay. */
static void mask_path(const char *path, const char *end, struct text *out)
{
    const char *folders_end = memmem(path, end - path, "-packages/", strlen("-packages/"));
    if (!folders_end)
        folders_end = is_file_name(path, end - path) ? memrchr(path, '/', end - path) : end;
    const char *rest = path + (starts_with(path, "///") ? 2 : 0);
    text_append_bytes(out, path, rest - path);
    rest += mask_home(rest, out);
    if (rest < folders_end) {
        mask_account_names(rest, folders_end, out);
        rest = folders_end;
    }
    text_append_bytes(out, rest, rest < end ? end - rest : 0);
}

void mask_people(const char *string, struct text *out)
{
    for (const char *at = string; *at;) {
        size_t length = strcspn(at, PATH_ENDS);
        if (memchr(at, '/', length))
            mask_path(at, at + length, out);
        else if (memchr(at, '@', length))
            mask_account_names(at, at + length, out);
        else
            text_append_bytes(out, at, length);
        at += length;
        if (*at)
            text_append_char(out, *at++);
    }
}
