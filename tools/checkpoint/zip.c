#include "tools/checkpoint/zip.h"

#include <minizip/unzip.h>

enum { END_RECORD_SIZE = 22, LONGEST_COMMENT = UINT16_MAX, LONGEST_NAME = 4096 };

/* minizip reads byte by byte, in turn from the directory and from the records' headers: a cursor for each. */
struct stream {
    struct cursor cursors[2];
    struct cursor *current;
};

static voidpf stream_open(voidpf stream, const void *name, int mode)
{
    (void)name, (void)mode;
    return stream;
}

static uLong stream_read(voidpf unused, voidpf opaque, void *bytes, uLong size)
{
    (void)unused;
    struct cursor *cursor = ((struct stream *)opaque)->current;
    size = lesser(size, cursor_left(cursor));
    return cursor_read(cursor, bytes, size) ? size : 0;
}

static ZPOS64_T stream_tell(voidpf unused, voidpf opaque)
{
    (void)unused;
    return ((struct stream *)opaque)->current->at;
}

static long stream_seek(voidpf unused, voidpf opaque, ZPOS64_T offset, int origin)
{
    (void)unused;
    struct cursor *cursor = ((struct stream *)opaque)->current;
    uint64_t from = origin == ZLIB_FILEFUNC_SEEK_SET   ? 0
                    : origin == ZLIB_FILEFUNC_SEEK_CUR ? cursor->at
                                                       : cursor->source->size;
    cursor->at = from + offset;
    return cursor->at <= cursor->source->size ? 0 : -1;
}

static int stream_close(voidpf unused, voidpf opaque)
{
    (void)unused, (void)opaque;
    return 0;
}

/* Asked after a short read, which minizip would otherwise take for a success. */
static int stream_failed(voidpf unused, voidpf opaque)
{
    (void)unused, (void)opaque;
    return 1;
}

bool zip_add(struct zip *zip, const struct zip_record *record)
{
    if (zip->count == LIMIT_RECORDS) {
        survey_limit(zip->survey, "it has more than %d records", LIMIT_RECORDS);
        return false;
    }
    if (!survey_keeps_path(zip->survey, strlen(record->name)) || survey_out_of_time(zip->survey))
        return false;
    zip->records = grow(zip->records, zip->count, sizeof *zip->records);
    zip->records[zip->count] = *record;
    zip->records[zip->count].name = must(strdup(record->name));
    json_object_set_new_nocheck(zip->index, record->name, json_integer(zip->count++));
    return true;
}

static void forget_records(struct zip *zip)
{
    while (zip->count)
        free(zip->records[--zip->count].name);
    free(TAKE(zip->records));
    json_object_clear(zip->index);
}

/* Finds the data through the record's own header, which minizip compares with the directory. */
static void locate(unzFile file, struct stream *stream, struct zip_record *record)
{
    stream->current = &stream->cursors[1];
    int method, level;
    if (unzOpenCurrentFile2(file, &method, &level, true) == UNZ_OK) {
        record->at = unzGetCurrentFileZStreamPos64(file);
        unzCloseCurrentFile(file);
        if (size_sum(record->at, record->packed_size) > stream->current->source->size)
            record->problem = "reaches past the end of the file";
    } else if (record->method == ZIP_STORED || record->method == ZIP_DEFLATED) {
        record->problem = "has a damaged header";
    }
    stream->current = &stream->cursors[0];
}

/* Returns false if the directory is malformed. */
static bool read_entries(struct zip *zip, unzFile file, struct stream *stream)
{
    unz_global_info64 totals;
    if (unzGetGlobalInfo64(file, &totals) != UNZ_OK)
        return false;
    for (uint64_t i = 0; i < totals.number_entry; i++) {
        char name[LONGEST_NAME + 1] = "";
        unz_file_info64 entry;
        if ((i ? unzGoToNextFile(file) : unzGoToFirstFile(file)) != UNZ_OK ||
            unzGetCurrentFileInfo64(file, &entry, name, LONGEST_NAME, NULL, 0, NULL, 0) != UNZ_OK)
            return false;
        struct zip_record record = {.name = name,
                                    .packed_size = entry.compressed_size,
                                    .size = entry.uncompressed_size,
                                    .crc = entry.crc,
                                    .method = entry.compression_method,
                                    .is_encrypted = entry.flag & 1};
        locate(file, stream, &record);
        if (!zip_add(zip, &record))
            break;
    }
    return true;
}

/* The last directory in a file that was cut may be that of an archive inside one of its records. */
static bool lists_first_record(const struct zip *zip)
{
    uint8_t header[ZIP_LOCAL_HEADER_SIZE] = {0};
    source_read(&zip->source, 0, header, sizeof header);
    uint64_t first = sizeof header + little_endian(header + 26, 2) + little_endian(header + 28, 2);
    for (size_t i = 0; i < zip->count; i++)
        if (zip->records[i].at <= first)
            return true;
    return !zip->count;
}

bool zip_read_directory(struct zip *zip, uint64_t end)
{
    struct source archive = source_slice(&zip->source, 0, end);
    struct stream stream = {{{.source = &archive}, {.source = &archive}}, &stream.cursors[0]};
    zlib_filefunc64_def functions = {stream_open, stream_read,  NULL,          stream_tell,
                                     stream_seek, stream_close, stream_failed, &stream};
    unzFile file = unzOpen2_64("", &functions);
    if (!file)
        return false;
    struct zip listed = {.survey = zip->survey, .source = zip->source, .index = new_object()};
    bool is_ours = read_entries(&listed, file, &stream) && lists_first_record(&listed) &&
                   (listed.count || end <= END_RECORD_SIZE + LONGEST_COMMENT);
    unzClose(file);
    listed.ending = ZIP_WHOLE;
    listed.end = end;
    zip_deinit(is_ours ? zip : &listed);
    if (is_ours)
        *zip = listed;
    return is_ours;
}

uint64_t zip_directory_end(const struct source *source, uint64_t at)
{
    uint8_t record[END_RECORD_SIZE];
    if (source_read(source, at, record, sizeof record) < sizeof record || memcmp(record, "PK\5\6", 4) != 0)
        return 0;
    uint64_t end = at + sizeof record + little_endian(record + 20, 2);
    return end <= source->size ? end : 0;
}

/* minizip accepts an archive whose last bytes are missing, and PyTorch does not. */
static uint64_t find_directory_end(const struct source *source)
{
    size_t size = lesser(source->size, END_RECORD_SIZE + LONGEST_COMMENT);
    AUTO_FREE char *tail = allocate(size, 1);
    uint64_t tail_at = source->size - size;
    for (size_t at = source_read(source, tail_at, tail, size); at >= END_RECORD_SIZE; at--)
        if (memcmp(tail + at - END_RECORD_SIZE, "PK\5\6", 4) == 0)
            return zip_directory_end(source, tail_at + at - END_RECORD_SIZE);
    return 0;
}

void zip_init(struct zip *zip, struct survey *survey, const struct source *source)
{
    *zip = (struct zip){.survey = survey, .source = *source, .index = new_object()};
    uint64_t end = find_directory_end(source);
    if (end)
        zip_read_directory(zip, end);
}

void zip_deinit(struct zip *zip)
{
    forget_records(zip);
    json_decref(zip->index);
    free(zip->cut_record);
}

struct zip_record *zip_find(const struct zip *zip, const char *name)
{
    const json_t *number = json_object_get(zip->index, name);
    return number ? &zip->records[json_integer_value(number)] : NULL;
}

const char *zip_inner_name(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash ? slash + 1 : name;
}
