#include "tools/read/values/tensor_list.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tools/base/deadline.h"
#include "tools/read/checkpoint/folder/folder.h"
#include "tools/read/values/paths.h"
#include "tools/read/values/views.h"

/* `name` is that in the folder, or else the checkpoint's own path. */
static struct error *add_file(struct tensor_list *list, const char *name)
{
    AUTO_FREE char *path = list->folder ? format_string("%s/%s", list->folder, name) : must(strdup(name));
    struct source source;
    TRY(source_open(path, &source));
    list->files = grow(list->files, list->file_count, sizeof *list->files);
    list->files[list->file_count++] =
        (struct stored_file){TAKE(path), list->folder ? must(strdup(name)) : NULL, source};
    list->file_bytes = size_sum(list->file_bytes, source.size);
    return NULL;
}

/* `prefix` keeps the keys of a folder's parts apart: "" or "unet.". */
static struct stored_tensor *add_tensor(struct tensor_list *list, json_t *listed, const char *prefix)
{
    const char *path = get_text(listed, "path");
    AUTO_FREE char *key = key_of_path(path, strlen(path));
    list->tensors = grow(list->tensors, list->tensor_count, sizeof *list->tensors);
    struct stored_tensor *tensor = &list->tensors[list->tensor_count++];
    *tensor = (struct stored_tensor){
        .listed = json_incref(listed),
        .key = format_string("%.*s%s", (int)strlen(prefix) - (*prefix && !*key), prefix, key),
        .dtype = dtype_named(get_text(listed, "dtype")),
        .shape = shape_from_json(get(listed, "shape")),
        .is_of_weights = true};
    if (get(listed, "outside_state")) {
        AUTO_FREE char *module = key_of_path(path, lesser(strlen(path), get_int(listed, "outside_state")));
        tensor->outside_state = strlen(prefix) + strlen(module) + 1;
    }
    return tensor;
}

static bool fits(const struct view *view, const struct stored_tensor *tensor)
{
    bool is_inside = view->dtype == tensor->dtype && view->shape.rank == tensor->shape.rank;
    for (size_t i = 0; is_inside && i < view->shape.rank; i++)
        is_inside = view->origin[i] + view->shape.sizes[i] <= tensor->shape.sizes[i];
    return is_inside;
}

static void check_coverage(struct stored_tensor *tensor)
{
    uint64_t covered = 0;
    bool all_fit = tensor->dtype;
    for (size_t i = 0; i < tensor->view_count; i++) {
        covered = size_sum(covered, tensor->views[i].shape.volume);
        all_fit &= fits(&tensor->views[i], tensor);
    }
    if (has_text(tensor->listed, "layout") && !tensor->is_lost) {
        tensor->problem = text_is(tensor->listed, "layout", "sparse") ? "it is sparse" : "it is nested";
    } else if (all_fit && covered == tensor->shape.volume && (covered || tensor->is_lost)) {
        tensor->problem = NULL;
        tensor->is_lost = false;
    } else if (!tensor->problem && (!all_fit || tensor->shape.volume)) {
        tensor->problem = all_fit && covered < tensor->shape.volume
                              ? "it is sharded, and other ranks have the rest of it"
                              : "its bytes are not of the type and shape that it is said to have";
    }
}

static void note_unread(struct tensor_list *list, const char *name, const json_t *description)
{
    static const char *const readable[] = {"torch-zip",    "torch-legacy", "torchscript",
                                           "torch-export", "safetensors",  "pickle"};
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        if (text_is(description, "format", readable[i]))
            return;
    if (!text_is(description, "kind", "model") && !get(description, "loader"))
        return;
    json_t *unread = push(list->unread, new_object());
    put_text(unread, "file", name);
    put_format(unread, "text", "serialdiag cannot read the values of %s", get_text(description, "title"));
}

/* Adds the tensors of the last file that was added. If that is the checkpoint, it describes it too. */
static struct error *add_contents(struct tensor_list *list, const char *prefix, bool is_of_weights)
{
    const char *name = list->files[list->file_count - 1].name;
    AUTO_CONTAINER struct container container = {0};
    TRY(container_init(&container, list, list->file_count - 1, 0, INT64_MAX));
    note_unread(list, name, container.description);
    for_each_item(listed, get(container.description, "tensors")) {
        struct stored_tensor *tensor = add_tensor(list, listed, prefix);
        tensor->is_of_weights = is_of_weights;
        put_text(listed, "file", name);
        TRY(add_view(&container, listed, NULL, tensor));
        json_object_del(listed, "view");
        check_coverage(tensor);
    }
    json_object_del(container.description, "extents");
    if (!name)
        list->description = json_incref(container.description);
    return NULL;
}

/* The file's folders; and its stem, if `length` says where that ends. The caller frees it. */
static char *prefix_of(const char *name, size_t length)
{
    char *prefix = must(strndup(name, length));
    for (char *slash = prefix; (slash = strchr(slash, '/'));)
        *slash = '.';
    return prefix;
}

static struct error *add_piece_file(struct tensor_list *list, const char *name, uint64_t at, json_t *known)
{
    TRY(add_file(list, name));
    put_int(known, "number", list->file_count - 1);
    char start[4] = "";
    source_read(&list->files[list->file_count - 1].source, at, start, sizeof start);
    if (!memcmp(start, "PK\3\4", sizeof start))
        return NULL;
    /* With SerializationFormat.SAFETENSORS the rest of the file is one, with the pieces under their keys. */
    AUTO_CONTAINER struct container container = {0};
    TRY(container_init(&container, list, list->file_count - 1, at, INT64_MAX));
    if (!text_is(container.description, "format", "safetensors"))
        return NULL;
    put(known, "description", json_incref(container.description));
    for_each_item(key, get(container.description, "keys"))
        put(object_at(known, "pieces"), as_text(key),
            json_incref(json_array_get(get(container.description, "tensors"), key_index)));
    return NULL;
}

/* `files` has what is known of each file that is open, by its name. */
static struct error *add_piece(struct tensor_list *list, json_t *files, const json_t *piece,
                               struct stored_tensor *tensor)
{
    json_t *known = object_at(files, get_text(piece, "file"));
    if (!get(known, "number"))
        TRY(add_piece_file(list, get_text(piece, "file"), get_int(piece, "at"), known));
    AUTO_CONTAINER struct container container = {list, get_int(known, "number"),
                                                 json_incref(get(known, "description"))};
    const json_t *listed = json_object_get(get(known, "pieces"), get_text(tensor->listed, "key"));
    if (!container.description) {
        TRY(container_init(&container, list, container.file, get_int(piece, "at"), get_int(piece, "size")));
        listed = json_array_get(get(container.description, "tensors"), 0);
    }
    if (listed)
        return add_view(&container, listed, get(piece, "offsets"), tensor);
    tensor->is_opaque = !has_text(container.description, "damage");
    if (!tensor->is_opaque)
        mark_lost(tensor);
    else
        tensor->problem = "its pieces are compressed, or in a format of the program's own";
    return NULL;
}

static struct error *add_distributed(struct tensor_list *list)
{
    AUTO_JSON json_t *files = new_object();
    for_each_item(listed, get(list->description, "tensors")) {
        const char *first = get_text(json_array_get(get(listed, "pieces"), 0), "file");
        if (!*first || deadline_passed())
            continue;
        AUTO_FREE char *prefix = prefix_of(first, base_name(first) - first);
        struct stored_tensor *tensor = add_tensor(list, listed, prefix);
        /* Ranks that save without collectives each write what they all hold. */
        AUTO_JSON json_t *origins = new_object();
        for_each_item(piece, get(listed, "pieces")) {
            AUTO_FREE char *origin = must(json_dumps(array_at(piece, "offsets"), 0));
            size_t before = tensor->view_count;
            if (get_bool(piece, "lost"))
                mark_lost(tensor);
            else if (!json_object_get(origins, origin))
                TRY(add_piece(list, files, piece, tensor));
            if (tensor->view_count > before)
                put_bool(origins, origin, true);
        }
        json_object_del(listed, "pieces");
        check_coverage(tensor);
    }
    return NULL;
}

/* Only an index knows the names of the tensors in a shard that is missing, or that has lost its header. */
static void add_lost_shards(struct tensor_list *list, const char *index_name)
{
    AUTO_FREE char *path = format_string("%s/%s", list->folder, index_name);
    AUTO_FREE char *prefix = prefix_of(index_name, base_name(index_name) - index_name);
    AUTO_JSON json_t *lost = new_object();
    for_each_item(file, get(list->description, "files"))
        if (file_is_at_fault(file) && !get_int(file, "tensors") &&
            !strncmp(get_text(file, "name"), index_name, strlen(prefix)))
            put_bool(lost, get_text(file, "name") + strlen(prefix), true);
    AUTO_JSON json_t *index = json_object_size(lost) ? json_load_file(path, 0, NULL) : NULL;
    const char *key;
    json_t *shard;
    json_object_foreach(get(index, "weight_map"), key, shard) {
        if (!json_object_get(lost, as_text(shard)))
            continue;
        AUTO_JSON json_t *listed = new_object();
        AUTO_TEXT struct text step = {0};
        text_append_subscript(&step, key, strlen(key));
        put_text(listed, "path", step.data);
        mark_lost(add_tensor(list, listed, prefix));
    }
}

static struct error *add_folder(struct tensor_list *list)
{
    TRY(add_distributed(list));
    bool has_weights = get_count(list->description, "tensors");
    for_each_item(file, get(list->description, "files")) {
        const char *name = get_text(file, "name"), *extension = strrchr(base_name(name), '.');
        if (text_is(file, "role", "index") && text_is(file, "state", "whole") && !has_text(file, "unused") &&
            ends_with(name, ".json"))
            add_lost_shards(list, name);
        if (!get(file, "format") || get(file, "pieces") || has_text(file, "unused") || deadline_passed())
            continue;
        /* Files that no loader ties together may use the same keys, unless they are shards. */
        bool is_named = !has_weights && extension && !text_is(file, "format", "safetensors");
        AUTO_FREE char *prefix = prefix_of(name, (is_named ? extension + 1 : base_name(name)) - name);
        TRY(add_file(list, name));
        TRY(add_contents(list, prefix, !has_weights || get(file, "tensors")));
    }
    return NULL;
}

/* A distributed checkpoint has a file for each of what may be thousands of ranks. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static struct error *add_path(struct tensor_list *list, const char *path)
{
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder || ends_with(path, ".distcp"))
        TRY(checkpoint_describe_path(path, NULL, &list->description));
    if (is_folder) {
        allow_many_files();
        const char *snapshot = get_text(list->description, "snapshot");
        list->folder = format_string("%s%s%s", path, *snapshot ? "/" : "", snapshot);
        return add_folder(list);
    }
    if (text_is(list->description, "format", "torch-distcp")) {
        list->folder = must(strdup(get_text(list->description, "part_of.folder")));
        return add_distributed(list);
    }
    json_decref(TAKE(list->description));
    TRY(add_file(list, path));
    return add_contents(list, "", true);
}

struct error *tensor_list_init(struct tensor_list *list, const char *path)
{
    *list = (struct tensor_list){.unread = new_array()};
    TRY(add_path(list, path));
    json_object_del(list->description, "tensors");
    json_object_del(list->description, "keys");
    if (deadline_passed())
        list_add(array_at(list->description, "limits"), DEADLINE_CLAUSE);
    return NULL;
}

static void tensor_deinit(struct stored_tensor *tensor)
{
    for (size_t i = 0; i < tensor->view_count; i++)
        view_deinit(&tensor->views[i]);
    free(tensor->views);
    free(tensor->shape.sizes);
    free(tensor->key);
    json_decref(tensor->listed);
}

void tensor_list_deinit(struct tensor_list *list)
{
    for (size_t i = 0; i < list->tensor_count; i++)
        tensor_deinit(&list->tensors[i]);
    for (size_t i = 0; i < list->extent_count; i++)
        free(list->extents[i].record);
    for (size_t i = 0; i < list->file_count; i++) {
        close(list->files[i].source.descriptor);
        free(list->files[i].path);
        free(list->files[i].name);
    }
    free(list->tensors);
    free(list->extents);
    free(list->files);
    free(list->folder);
    json_decref(list->description);
    json_decref(list->unread);
    if (list->inflated)
        fclose(list->inflated);
}

struct error *extent_read(const struct tensor_list *list, const struct extent *extent, uint64_t at,
                          void *bytes, size_t size)
{
    int failure = ENODATA;
    struct source watched = extent->source;
    watched.failure = &failure;
    if (source_read(&watched, at, bytes, size) == size)
        return NULL;
    errno = failure;
    const char *path = list->files[extent->file].path;
    return failure == ENODATA ? error_create("%s shrank while it was being read", path)
                              : error_from_errno("cannot read %s", path);
}

json_t *new_index(const struct shape *shape, const uint64_t *origin, uint64_t number)
{
    json_t *index = new_array();
    uint64_t inner = shape->volume;
    for (size_t i = 0; i < shape->rank; i++) {
        inner /= shape->sizes[i];
        push(index, json_integer(size_sum(number / inner % shape->sizes[i], origin ? origin[i] : 0)));
    }
    return index;
}
