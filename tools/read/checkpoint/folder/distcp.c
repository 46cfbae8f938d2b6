#include "tools/read/checkpoint/folder/distcp.h"

#include "tools/base/deadline.h"
#include "tools/read/checkpoint/folder/pickled_objects.h"
#include "tools/read/checkpoint/zip.h"

static bool is_safetensors_at(const struct source *source, uint64_t at)
{
    enum { AFTER_LENGTH = 8 };
    char start[2] = "";
    source_read(source, size_sum(at, AFTER_LENGTH), start, sizeof start);
    return !memcmp(start, "{\"", sizeof start);
}

static bool is_an_archive(const struct source *source, const struct dcp_piece *piece)
{
    char start[4] = "";
    source_read(source, piece->at, start, sizeof start);
    return !memcmp(start, "PK\3\4", sizeof start) && piece->size >= ZIP_END_RECORD_SIZE &&
           zip_directory_end(source, piece->at + piece->size - ZIP_END_RECORD_SIZE);
}

static void verify_piece(struct folder *folder, json_t *file, const struct source *source,
                         const struct dcp_piece *piece, const char *key)
{
    AUTO_JSON json_t *description = NULL;
    struct source archive = source_slice(source, piece->at, piece->size);
    AUTO_ERROR struct error *error =
        checkpoint_describe(&archive, &(struct inspection){.verify = true}, &description);
    if (error)
        file_damage(file, "unreadable", "%s", error->message);
    else if (has_text(description, "damage"))
        file_damage(file, "corrupt", "in its piece of %.200s, %s", key, get_text(description, "damage"));
    folder_count_verified(folder, description);
}

static void check_pieces(struct folder *folder, json_t *file, const struct source *source,
                         const struct located_piece *pieces, size_t count, const char *index_name)
{
    uint64_t end = 0;
    size_t lost = 0;
    for (const struct located_piece *at = pieces; at < pieces + count && folder_goes_on(folder); at++) {
        bool overlaps = at->piece->at < end;
        end = size_sum(at->piece->at, at->piece->size);
        lost += end > source->size;
        /* A planner may write other values as it likes. */
        if (end > source->size || !at->entry->dtype || at->piece->is_transformed || has_text(file, "damage"))
            continue;
        if (overlaps || !is_an_archive(source, at->piece)) {
            if (!file_is_placeholder(file, source))
                file_damage(file, "stale",
                            "it does not hold %.200s where %s says: it is of another save, or damaged",
                            at->entry->key, index_name);
        } else if (folder->examination->inspection.verify) {
            verify_piece(folder, file, source, at->piece, at->entry->key);
        }
    }
    if (lost && !file_is_placeholder(file, source)) {
        file_damage(file, "truncated",
                    "it ends after %" PRIu64 " of its %" PRIu64 " bytes; %zu of its %zu pieces %s lost",
                    source->size, end, lost, count, lost == 1 ? "is" : "are");
        put_int(object_at(file, "truncation"), "expected_size", end);
        put_int(object_at(file, "truncation"), "tensors_lost", lost);
    } else if (end < source->size && file_is_whole(file) && !deadline_passed()) {
        folder_note(folder, "%s goes on for %" PRIu64 " bytes after the last piece that %s lists",
                    get_text(file, "name"), source->size - end, index_name);
    }
}

/* With SerializationFormat.SAFETENSORS, the entries that are no tensors are followed by one such file. */
static void check_safetensors(struct folder *folder, json_t *file, const struct source *source, uint64_t at)
{
    json_t *summary = folder->examination->description;
    put_text(summary, "tensor_format", "safetensors");
    list_add(array_at(summary, "obstacles"), "that cannot read tensors that were saved with "
                                             "SerializationFormat.SAFETENSORS; `serialdiag extract` can");
    struct source tensors = source_slice(source, at, source->size);
    folder_check_source(folder, file, &tensors);
    if (at && has_text(file, "damage"))
        put_format(file, "damage", "counted from byte %" PRIu64 ", where its tensors start, %s", at,
                   get_text(file, "damage"));
}

void examine_distcp(struct folder *folder, const struct located_piece *pieces, size_t count,
                    const char *index_name)
{
    const char *name = pieces->piece->file;
    if (!folder_may_follow(folder, name, index_name))
        return;
    json_t *file = folder_file(folder, name, "weights");
    AUTO_SOURCE struct source source = {.descriptor = -1};
    put_int(file, "pieces", count);
    if (!folder_open(folder, name, file, &source))
        return;
    const struct located_piece *tensor = pieces;
    while (tensor < pieces + count && !tensor->entry->dtype)
        tensor++;
    if (tensor < pieces + count && is_safetensors_at(&source, tensor->piece->at))
        check_safetensors(folder, file, &source, tensor->piece->at);
    else
        check_pieces(folder, file, &source, pieces, count, index_name);
}

/* An archive of any other value is an entry that is no tensor, whatever that holds. */
static void list_archive(struct examination *examination, const json_t *file, const json_t *archive,
                         uint64_t at)
{
    const json_t *own = json_array_get(get(archive, "tensors"), 0);
    if (!text_is(archive, "root", "torch.Tensor") || !own)
        return;
    add_to(examination->description, "tensor_bytes", get_int(archive, "tensor_bytes"));
    if (!examination_room(examination)) {
        add_to(examination->description, "unlisted_tensors", 1);
        return;
    }
    json_t *tensor = push(array_at(examination->description, "tensors"), new_object());
    put_text(tensor, "path", "");
    put_copy(tensor, "dtype", get(own, "dtype"));
    put_copy(tensor, "shape", get(own, "shape"));
    put_copy(tensor, "lost", get(own, "lost"));
    json_t *piece = push(array_at(tensor, "pieces"), new_object());
    put_copy(piece, "file", get(file, "name"));
    put_int(piece, "at", at);
    put_copy(piece, "size", get(archive, "size"));
    put_copy(piece, "shape", get(own, "shape"));
    put_copy(piece, "lost", get(own, "lost"));
}

static void blame_archive(json_t *file, const json_t *archive, size_t number, uint64_t at)
{
    if (!text_is(archive, "state", "truncated")) {
        file_damage(file, "corrupt", "its piece number %zu, at byte %" PRIu64 ", is %s%s", number, at,
                    has_text(archive, "damage") ? "damaged: " : "no torch.save archive",
                    get_text(archive, "damage"));
        return;
    }
    file_damage(file, "truncated", "it ends after %" PRId64 " bytes, inside its piece number %zu",
                get_int(file, "size"), number);
    json_t *truncation = object_at(file, "truncation");
    put_int(truncation, "tensors_lost", get_int(archive, "truncation.tensors_lost"));
    if (get(archive, "truncation.expected_size"))
        put_int(truncation, "expected_size", size_sum(at, get_int(archive, "truncation.expected_size")));
}

void examine_distcp_alone(struct folder *folder, const char *name, json_t *file, bool lists)
{
    AUTO_SOURCE struct source source = {.descriptor = -1};
    if (!folder_open(folder, name, file, &source))
        return;
    /* A rank that has nothing to save leaves an empty file. */
    if (!source.size || file_is_placeholder(file, &source))
        return;
    struct inspection inspection = {.verify = folder->examination->inspection.verify};
    size_t count = 0;
    for (uint64_t at = 0, length; at < source.size && file_is_whole(file); at += length) {
        struct source rest = source_slice(&source, at, source.size);
        length = first_archive_length(&rest);
        rest = source_slice(&rest, 0, length ? length : rest.size);
        AUTO_JSON json_t *archive = NULL;
        AUTO_ERROR struct error *error = checkpoint_describe(&rest, &inspection, &archive);
        count++;
        if (error)
            file_damage(file, "unreadable", "%s", error->message);
        else if (!folder_goes_on(folder))
            put_text(file, "state", "unknown");
        else if (!at && !length && !text_is(archive, "format", "torch-zip") && !has_text(archive, "damage"))
            folder_note(folder, "%s is %s, and not a series of archives", get_text(file, "name"),
                        get_text(archive, "title"));
        else if (!length || has_text(archive, "damage"))
            blame_archive(file, archive, count, at);
        folder_count_verified(folder, archive);
        if (lists)
            list_archive(folder->examination, file, archive, at);
        length = rest.size;
    }
    put_int(file, "pieces", count);
}
