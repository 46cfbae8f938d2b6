/*
 * Looks around the file of a failed load. Records `checkpoint_folder` if the checkpoint is a folder, and
 * `newest_whole` if it is broken and another of its series is not. Records `state_dict_file` too.
 */
#include "tools/base/files.h"
#include "tools/base/parse_facts.h"
#include "tools/examine/examine.h"
#include "tools/examine/paths.h"

enum { MAX_FILES = 500 };

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat status;
    return stat(first, &status) == 0 && path_leads_to(second, &status);
}

static bool is_inside(const char *file, const char *folder)
{
    return starts_with(file, folder) && (ends_with(folder, "/") || file[strlen(folder)] == '/');
}

/* A model that is named by its repository lies in the cache, where only the file that failed shows it. */
static char *folder_of(const json_t *restore, const char *file)
{
    const char *given = get_text(restore, "path");
    if (path_is_folder(given) && (!*file || is_inside(file, given)))
        return must(strdup(given));
    if (!restore || text_is(restore, "reads", "lightning") || !strchr(file, '/'))
        return NULL;
    return must(strndup(file, strrchr(file, '/') - file));
}

static json_t *copy_of(const json_t *object, const char *const *members, size_t count)
{
    json_t *copy = new_object();
    for (size_t i = 0; i < count; i++)
        put_copy(copy, members[i], get(object, members[i]));
    return copy;
}

static bool has_role(const json_t *files, const char *role)
{
    for_each_item(file, files)
        if (text_is(file, "role", role))
            return true;
    return false;
}

/* Of the whole files only the weights are kept, from which an index can be made again. */
static json_t *describe_folder(const char *path, json_t *found)
{
    static const char *const of_folder[] = {"format", "title", "state", "base_model", "tensor_format"};
    static const char *const of_file[] = {"name",   "role",    "state", "damage",
                                          "format", "altered", "hides", "unused"};
    AUTO_JSON json_t *description = describe_briefly(path);
    if (!get(description, "state"))
        return NULL;
    json_t *folder = copy_of(description, of_folder, COUNT_OF(of_folder)), *files = array_at(folder, "files");
    put_text(folder, "path", path);
    for_each_item(limit, get(description, "limits"))
        add_note(found, NOTE_LIMIT, "%s", as_text(limit));
    for_each_item(file, get(description, "files"))
        if (json_array_size(files) < MAX_FILES && has_text(file, "damage"))
            push(files, copy_of(file, of_file, COUNT_OF(of_file)));
    for_each_item(file, get(description, "files"))
        if (json_array_size(files) < MAX_FILES && has_text(description, "damage") &&
            !has_text(file, "damage") && text_is(file, "role", "weights"))
            push(files, copy_of(file, of_file, COUNT_OF(of_file)));
    put_bool(folder, "has_tokenizer", has_role(get(description, "files"), "tokenizer"));
    if (get(description, "checkpoints") && !has_role(get(description, "files"), "weights"))
        put_int(folder, "checkpoint_count", (int64_t)get_count(description, "checkpoints"));
    return folder;
}

/* safetensors maps its file, so its tensors lie in it. Failing that, the statement may name the file. */
static void find_origin(const struct host *host, const json_t *state, json_t *found)
{
    const struct mapping *mapping = host_mapping(host, get_int(state, "address"));
    const char *path = mapping && *mapping->path == '/' && is_regular(mapping->path)
                           ? from_working_folder(mapping->path)
                           : get_text(state, "path");
    /* In Hugging Face's cache the program's name is the better one, since the file's own is a hash. */
    if (is_same_file(path, get_text(state, "path")))
        path = get_text(state, "path");
    AUTO_JSON json_t *description = is_regular(path) ? describe_briefly(path) : NULL;
    if (!text_is(description, "kind", "model"))
        return;
    json_t *origin = object_at(found, "state_dict_file");
    put_text(origin, "path", path);
    put_copy(origin, "shards", get(description, "part_of.shards"));
}

static void examine_folder(struct host *host, const json_t *facts, json_t *found)
{
    if (get(facts, "state_dict") && !has_text(facts, "restore.path"))
        find_origin(host, get(facts, "state_dict"), found);
    const char *file = get_text(facts, has_text(facts, "input.path") ? "input.path" : "restore.file");
    AUTO_FREE char *path = folder_of(get(facts, "restore"), file);
    json_t *folder = path ? describe_folder(path, found) : NULL;
    if (folder)
        put(found, "checkpoint_folder", folder);
    if (get(folder, "checkpoint_count")) {
        AUTO_FREE char *inner = NULL;
        error_destroy(checkpoint_latest(path, NULL, &inner));
        put_text(found, "newest_whole", inner);
        return;
    }
    bool has_bad_file = *file && has_text(facts, "checkpoint.damage");
    if (!get_count(folder, "files") && !has_bad_file)
        return;
    /* Lightning opens its file by another spelling of the user's path. */
    if (is_same_file(file, get_text(facts, "restore.path")))
        file = get_text(facts, "restore.path");
    AUTO_FREE char *whole = checkpoint_whole_sibling(get_count(folder, "files") ? path : file);
    put_text(found, "newest_whole", whole);
}

static const struct examiner folder_examiner = {EXAMINE_FOLDER, examine_folder};
REGISTER(examiner, folder_examiner);
