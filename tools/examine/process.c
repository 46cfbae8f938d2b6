/* What only the living process can tell about itself: its command line and its libtorch's version. */
#include "tools/base/facts.h"
#include "tools/base/files.h"
#include "tools/base/version.h"
#include "tools/examine/examine.h"

enum { MAX_COMMAND_BYTES = 2000 };

/* Relative to the folder of libtorch's libraries: a wheel, the zip of libtorch, a conda prefix. */
static const struct {
    const char *file, *before;
} version_files[] = {
    {"../version.py", "__version__ = '"},
    {"../build-version", ""},
    {"../share/cmake/Torch/TorchConfigVersion.cmake", "set(PACKAGE_VERSION \""},
};

static void put_version(json_t *environment, const char *text)
{
    if (text && version_parse(text))
        put(environment, "torch", new_bytes(text, strcspn(text, "'\"\r\n ")));
}

static void find_torch_version(const char *library, json_t *environment)
{
    for (size_t i = 0; i < COUNT_OF(version_files) && !has_text(environment, "torch"); i++) {
        AUTO_FREE char *path =
            format_string("%.*s%s", (int)(base_name(library) - library), library, version_files[i].file);
        AUTO_TEXT struct text contents = {0};
        AUTO_ERROR struct error *error = read_file(path, 1 << 16, &contents);
        const char *at = error ? NULL : strstr(text_string(&contents), version_files[i].before);
        put_version(environment, at ? at + strlen(version_files[i].before) : NULL);
    }
    /* Debian puts it in the library's name. */
    const char *suffix = strstr(base_name(library), ".so.");
    if (suffix && !has_text(environment, "torch"))
        put_version(environment, suffix + strlen(".so."));
}

static const char *find_libtorch(const struct host *host)
{
    for (size_t i = 0; i < host->mapping_count; i++) {
        const char *name = base_name(host->mappings[i].path);
        if (starts_with(name, "libtorch_cpu.so") || starts_with(name, "libtorch.so"))
            return host->mappings[i].path;
    }
    return NULL;
}

static void put_command(const struct host *host, json_t *environment)
{
    AUTO_FREE char *path = format_string("/proc/%d/cmdline", host->pid);
    AUTO_TEXT struct text words = {0};
    error_destroy(read_file(path, MAX_COMMAND_BYTES, &words));
    AUTO_TEXT struct text line = {0};
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
        /* Whole words only: half a credential would no longer be recognized. */
        if (line.length + strlen(words.data + at) > MAX_COMMAND_BYTES) {
            text_append(&line, " ...");
            break;
        }
        text_append(&line, at ? " " : "");
        if (strpbrk(words.data + at, " \t\n"))
            text_append_literal(&line, words.data + at, strlen(words.data + at));
        else
            text_append(&line, words.data + at);
    }
    put_text(environment, "command", line.data);
}

static void examine_process(struct host *host, const json_t *facts, json_t *found)
{
    json_t *environment = object_at(found, "environment");
    const char *libtorch = find_libtorch(host);
    if (libtorch && !has_text(facts, "environment.torch"))
        find_torch_version(libtorch, environment);
    put_command(host, environment);
    if (host->memory < 0)
        add_note(found, NOTE_NOT_EXAMINED,
                 "the process's memory cannot be read: it is not dumpable, or /proc is not mounted");
}

static const struct examiner process_examiner = {EXAMINE_PROCESS, examine_process};
REGISTER(examiner, process_examiner);
