#include "tools/read/checkpoint/folder/examination.h"

#include <errno.h>

#include "tools/base/deadline.h"
#include "tools/base/files.h"
#include "tools/read/checkpoint/survey.h"

void examination_init(struct examination *examination, const struct inspection *inspection)
{
    *examination = (struct examination){.inspection = inspection ? *inspection : (struct inspection){0},
                                        .description = new_object(),
                                        .files = new_object(),
                                        .globals = new_object()};
}

void examination_deinit(struct examination *examination)
{
    json_decref(examination->description);
    json_decref(examination->files);
    json_decref(examination->globals);
}

void folder_deinit(struct folder *folder)
{
    listing_deinit(&folder->listing);
    listing_deinit(&folder->neighbour);
    free(folder->neighbour_name);
}

void examination_limit(struct examination *examination, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    list_add_vformat(array_at(examination->description, "limits"), format, arguments);
    va_end(arguments);
}

void folder_note(struct folder *folder, const char *format, ...)
{
    enum { MOST_NOTES = 100 };
    va_list arguments;
    va_start(arguments, format);
    if (get_count(folder->examination->description, "notes") < MOST_NOTES)
        list_add_vformat(array_at(folder->examination->description, "notes"), format, arguments);
    va_end(arguments);
}

bool folder_goes_on(struct folder *folder)
{
    if (json_object_size(folder->examination->files) + folder->examination->folder_count >=
        LIMIT_FOLDER_ENTRIES)
        examination_limit(folder->examination, "it has or names more than %d files", LIMIT_FOLDER_ENTRIES);
    else if (deadline_passed())
        examination_limit(folder->examination, DEADLINE_CLAUSE);
    else
        return true;
    return false;
}

json_t *folder_find_file(const struct folder *folder, const char *name)
{
    AUTO_FREE char *full_name = format_string("%s%s", folder->prefix, name);
    return json_object_get(folder->examination->files, full_name);
}

json_t *folder_file(struct folder *folder, const char *name, const char *role)
{
    json_t *file = folder_find_file(folder, name);
    if (file)
        return file;
    AUTO_FREE char *full_name = format_string("%s%s", folder->prefix, name);
    file = push(array_at(folder->examination->description, "files"), new_object());
    json_object_set_nocheck(folder->examination->files, full_name, file);
    put_text(file, "name", full_name);
    put_text(file, "role", role);
    put_text(file, "state", "whole");
    return file;
}

bool file_is_whole(const json_t *file)
{
    return text_is(file, "state", "whole");
}

void file_damage(json_t *file, const char *state, const char *format, ...)
{
    if (has_text(file, "damage"))
        return;
    va_list arguments;
    va_start(arguments, format);
    put_text(file, "state", state);
    put(file, "damage", new_vformat(format, arguments));
    va_end(arguments);
}

/* A copy that has been through Windows or macOS may have changed its case. */
static const char *other_spelling(const struct folder *folder, const char *name)
{
    enum { MOST_COMPARED = 2000 };
    for (size_t i = 0; i < folder->listing.count && i < MOST_COMPARED; i++)
        if (!strcasecmp(folder->listing.entries[i].name, name))
            return folder->listing.entries[i].name;
    return NULL;
}

json_t *folder_lacks(struct folder *folder, const char *name, const char *role, const char *why, ...)
{
    AUTO_TEXT struct text clause = {0};
    va_list arguments;
    va_start(arguments, why);
    text_vprintf(&clause, why, arguments);
    va_end(arguments);
    const char *spelling = other_spelling(folder, name);
    if (spelling && !equal(spelling, name))
        text_printf(&clause, "; %s differs from it in letter case", spelling);
    json_t *file = folder_file(folder, name, role);
    file_damage(file, "missing", "%s", text_string(&clause));
    return file;
}

bool folder_may_follow(struct folder *folder, const char *name, const char *index_name)
{
    AUTO_FREE char *enclosed = format_string("/%s/", name);
    if (*name != '/' && !contains(enclosed, "/../"))
        return true;
    file_damage(folder_file(folder, name, "weights"), "outside",
                "%s points there, out of the folder; that was not followed", index_name);
    return false;
}

bool folder_open(struct folder *folder, const char *name, json_t *file, struct source *source)
{
    AUTO_FREE char *path = join_path(folder->path, name);
    AUTO_ERROR struct error *error = source_open(path, source);
    if (!error) {
        put_int(file, "size", source->size);
        return true;
    }
    AUTO_FREE char *target = error->number == ENOENT ? read_link(path) : NULL;
    if (target)
        file_damage(file, "missing", "it is a link to %s, which is not there", target);
    else if (error->number == ENOENT || error->number == ENOTDIR || error->number == ENAMETOOLONG)
        folder_lacks(folder, name, "", "%s",
                     text_is(file, "role", "weights") ? "some of the weights belong in it"
                                                      : "the loader needs it");
    else if (error->number)
        file_damage(file, "unreadable", "it cannot be opened: %s", strerror(error->number));
    else
        file_damage(file, "replaced", "it is a folder, a pipe or a device");
    return false;
}

static void copy_members(json_t *file, const json_t *description)
{
    put_copies(file, description, "format", "title", "truncation", "pointer", "text", "altered",
               "corrupt_records");
}

static bool stands_in(const json_t *description)
{
    return text_is(description, "format", "git-lfs-pointer") || text_is(description, "format", "link") ||
           get_bool(description, "text.error");
}

bool file_is_placeholder(json_t *file, const struct source *source)
{
    enum { ENOUGH_TO_TELL = 1 << 16 };
    AUTO_JSON json_t *description = NULL;
    struct source start = source_slice(source, 0, ENOUGH_TO_TELL);
    error_destroy(checkpoint_describe(&start, NULL, &description));
    if (!source->size) {
        file_damage(file, "empty", "it has no bytes");
    } else if (stands_in(description)) {
        copy_members(file, description);
        file_damage(file, "replaced", "it is %s", get_text(description, "title"));
    }
    return has_text(file, "damage");
}

static void take_state(struct folder *folder, json_t *file, const json_t *description)
{
    copy_members(file, description);
    for_each_item(limit, get(description, "limits"))
        examination_limit(folder->examination, "%s: %s", get_text(file, "name"), as_text(limit));
    if (has_text(description, "damage"))
        file_damage(file, get_text(description, "state"), "%s", get_text(description, "damage"));
    else if (get(description, "obstacles"))
        file_damage(file, "corrupt", "%s", as_text(json_array_get(get(description, "obstacles"), 0)));
    else if (get(description, "limits"))
        put_text(file, "state", "unknown");
    /* A file whose purpose is not known may have any format. */
    else if (stands_in(description) ||
             (!text_is(description, "kind", "model") && !text_is(file, "role", "other")))
        file_damage(file, "replaced", "it is %s", get_text(description, "title"));
    folder_count_verified(folder, description);
}

void folder_count_verified(struct folder *folder, const json_t *description)
{
    json_t *summary = folder->examination->description;
    const json_t *verified = get(description, "verified");
    static const char *const counts[] = {"records", "bytes", "without_checksum"};
    for (size_t i = 0; i < COUNT_OF(counts) && json_is_object(verified); i++)
        add_to(object_at(summary, "verified"), counts[i], get_int(verified, counts[i]));
    if (json_is_false(verified))
        add_to(object_at(summary, "verified"), "files_without_checksum", 1);
}

/* These return the file's own description, or NULL if it cannot be read. */
static json_t *describe_source(struct folder *folder, json_t *file, const struct source *source,
                               const struct inspection *inspection)
{
    json_t *description = NULL;
    AUTO_ERROR struct error *error = checkpoint_describe(source, inspection, &description);
    if (error)
        file_damage(file, "unreadable", "%s", error->message);
    else
        take_state(folder, file, description);
    return description;
}

static json_t *describe_file(struct folder *folder, const char *name, const char *role,
                             const struct inspection *inspection)
{
    json_t *file = folder_file(folder, name, role);
    AUTO_SOURCE struct source source = {.descriptor = -1};
    return folder_open(folder, name, file, &source) ? describe_source(folder, file, &source, inspection)
                                                    : NULL;
}

json_t *folder_check_file(struct folder *folder, const char *name, const char *role)
{
    struct inspection inspection = folder->examination->inspection;
    inspection.most_listed = 1;
    json_decref(describe_file(folder, name, role, &inspection));
    return folder_find_file(folder, name);
}

void folder_check_source(struct folder *folder, json_t *file, const struct source *source)
{
    struct inspection inspection = folder->examination->inspection;
    inspection.most_listed = 1;
    json_decref(describe_source(folder, file, source, &inspection));
}

size_t examination_room(struct examination *examination)
{
    size_t most = examination->inspection.most_listed,
           listed = get_count(examination->description, "tensors");
    if (!most && listed >= LIMIT_TENSORS)
        examination_limit(examination, "it has more than %d tensors", LIMIT_TENSORS);
    most = most ? most : LIMIT_TENSORS;
    return most > listed ? most - listed : 0;
}

static void add_globals(struct examination *examination, const json_t *globals)
{
    for_each_item(global, globals) {
        json_t *known = json_object_get(examination->globals, get_text(global, "name"));
        if (known)
            add_to(known, "uses", get_int(global, "uses"));
        else if (json_object_size(examination->globals) >= LIMIT_NAMES)
            examination_limit(examination, "it has more than %d globals", LIMIT_NAMES);
        else
            json_object_set_nocheck(examination->globals, get_text(global, "name"),
                                    push(array_at(examination->description, "globals"), json_incref(global)));
    }
}

json_t *folder_add_weights(struct folder *folder, const char *name, const struct key_visitor *visitor)
{
    struct examination *examination = folder->examination;
    struct inspection inspection = examination->inspection;
    size_t room = examination_room(examination);
    inspection.most_listed = room ? room : 1;
    inspection.keys = visitor;
    AUTO_JSON json_t *own = describe_file(folder, name, "weights", &inspection);
    json_t *file = folder_find_file(folder, name), *description = examination->description;
    const json_t *tensors = get(own, "tensors"), *keys = get(own, "keys");
    size_t count = json_array_size(tensors) + get_int(own, "unlisted_tensors");
    for (size_t i = 0; i < room && i < json_array_size(tensors); i++)
        json_object_set_nocheck(
            push(array_at(description, "tensors"), json_incref(json_array_get(tensors, i))), "file",
            get(file, "name"));
    for (size_t i = 0; i < room && i < json_array_size(keys); i++)
        push(array_at(description, "keys"), json_incref(json_array_get(keys, i)));
    /* Only the reader of safetensors calls the visitor itself. */
    for (size_t i = 0; visitor && i < json_array_size(keys) && !text_is(own, "format", "safetensors"); i++)
        visitor->visit(visitor->context, as_text(json_array_get(keys, i)));
    if (count > room)
        add_to(description, "unlisted_tensors", count - room);
    if (count > room && !examination->inspection.most_listed)
        examination_room(examination);
    add_to(description, "tensor_bytes", get_int(own, "tensor_bytes"));
    add_globals(examination, get(own, "globals"));
    put_int(file, "tensors", count);
    return file;
}
