#include "tools/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct error *read_descriptor(int descriptor, size_t limit, struct text *contents)
{
    char block[1 << 16];
    for (size_t total = 0; total <= limit;) {
        ssize_t size = read(descriptor, block, sizeof block);
        if (size == 0)
            return NULL;
        if (size < 0 && errno != EINTR)
            return error_from_errno("cannot read");
        if (size > 0) {
            text_append_bytes(contents, block, size);
            total += size;
        }
    }
    return error_create("larger than the limit of %zu bytes", limit);
}

struct error *read_file(const char *path, size_t limit, struct text *contents)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno("%s", path);
    return error_wrap(read_descriptor(descriptor, limit, contents), "%s", path);
}

struct error *write_descriptor(int descriptor, const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return error_from_errno("cannot write");
        if (written > 0) {
            bytes += written;
            size -= written;
        }
    }
    return NULL;
}

static struct error *fill_and_rename(int descriptor, const struct text *contents, const char *temporary,
                                     const char *path)
{
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    struct error *error = write_descriptor(descriptor, text_string(contents), contents->length);
    /* Network file systems report a full disk only here. */
    if (close(descriptor) != 0 && !error)
        error = error_from_errno("cannot write");
    if (!error && rename(temporary, path) != 0)
        error = error_from_errno("cannot replace it");
    return error;
}

struct error *write_file(const char *path, const struct text *contents)
{
    AUTO_FREE char *temporary = format_string("%s.XXXXXX", path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno("%s", path);
    struct error *error = fill_and_rename(descriptor, contents, temporary, path);
    if (error)
        unlink(temporary);
    return error_wrap(error, "%s", path);
}

struct error *make_folders(const char *path)
{
    AUTO_FREE char *partial = format_string("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, 0777) != 0 && errno != EEXIST)
            return error_from_errno("%s", partial);
        *slash = '/';
    }
    return NULL;
}

char *read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : must(strndup(target, length));
}

const char *from_working_folder(const char *path)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    bool inside = folder && starts_with(path, folder) && path[strlen(folder)] == '/';
    return inside ? path + strlen(folder) + 1 : path;
}
