/*
 * safetensors: the length of a JSON header, the header, and the tensors' data. It has no checksums, but its
 * library insists that the tensors cover the data exactly, with no gap, overlap or remainder.
 */
#include "tools/base/table.h"
#include "tools/read/checkpoint/json_scanner.h"
#include "tools/read/checkpoint/tensors.h"

enum { HEADER_AT = 8, BITS_PER_BYTE = 8 };

/* A tensor's entry in the header, whose text holds its strings. */
struct entry {
    const char *name, *code;
    size_t name_length;
    uint64_t start, end; /* of its data, counted from the end of the header */
    uint64_t elements;
    size_t first_size, size_count; /* its shape, among the header's `sizes` */
    bool has_shape, has_place;
};

struct header {
    struct entry *entries;
    uint64_t *sizes;
    size_t count, size_count;
    struct table numbers; /* of the entries, from 1, by the hashes of their names */
    char *metadata_problem;
};

static void header_deinit(struct header *header)
{
    free(header->entries);
    free(header->sizes);
    table_deinit(&header->numbers);
    free(header->metadata_problem);
}

/* The caller frees it. */
static char *path_of(const char *name, size_t length)
{
    struct text path = {0};
    text_append_subscript(&path, name, length);
    return path.data;
}

static void scan_shape(struct json_scanner *scanner, struct header *header, struct entry *entry)
{
    entry->first_size = header->size_count;
    entry->elements = 1;
    bool is_array = entry->has_shape = scan_array(scanner);
    for (uint64_t size; is_array && scan_item(scanner);) {
        entry->has_shape &= scan_size(scanner, &size);
        entry->elements = size_product(entry->elements, size);
        if (header->size_count - entry->first_size < LIMIT_DIMENSIONS) {
            header->sizes = grow(header->sizes, header->size_count, sizeof size);
            header->sizes[header->size_count++] = size;
        }
    }
    entry->size_count = header->size_count - entry->first_size;
}

static void scan_place(struct json_scanner *scanner, struct entry *entry)
{
    size_t count = 0;
    bool is_array = entry->has_place = scan_array(scanner);
    for (; is_array && scan_item(scanner); count++)
        entry->has_place &= scan_size(scanner, count ? &entry->end : &entry->start);
    entry->has_place &= count == 2 && entry->start <= entry->end;
}

static const char *scan_code(struct json_scanner *scanner)
{
    const char *code = scan_string(scanner);
    return code && strlen(code) == scanner->length ? code : "";
}

static void scan_entry(struct json_scanner *scanner, struct header *header, const char *name)
{
    struct entry entry = {.name = name, .code = "", .name_length = scanner->length};
    bool is_object = scan_object(scanner);
    for (const char *key; is_object && (key = scan_member(scanner));) {
        if (KEY_IS(scanner, key, "dtype"))
            entry.code = scan_code(scanner);
        else if (KEY_IS(scanner, key, "shape"))
            scan_shape(scanner, header, &entry);
        else if (KEY_IS(scanner, key, "data_offsets"))
            scan_place(scanner, &entry);
        else
            scan_skip(scanner);
    }
    /* Of two entries with one name, the last counts. */
    uint64_t *number = table_at(&header->numbers, hash_key(name, entry.name_length));
    if (!*number) {
        header->entries = grow(header->entries, header->count, sizeof entry);
        *number = ++header->count;
    }
    header->entries[*number - 1] = entry;
}

static void scan_metadata(struct json_scanner *scanner, struct header *header)
{
    if (scan_peek(scanner) != '{') {
        if (!scan_word(scanner, "null") && !header->metadata_problem)
            header->metadata_problem = must(strdup("is no table of strings"));
        return;
    }
    scan_object(scanner);
    for (const char *key; (key = scan_member(scanner));) {
        size_t length = scanner->length;
        if (scan_string(scanner) || header->metadata_problem)
            continue;
        AUTO_FREE char *path = path_of(key, length);
        header->metadata_problem = format_string("%s is no string", path);
    }
}

/* Returns whether the text is a JSON object. Past the limit, it is read no further. */
static bool scan_header(struct json_scanner *scanner, struct header *header)
{
    if (!scan_object(scanner))
        return false;
    for (const char *name; (name = scan_member(scanner));) {
        if (KEY_IS(scanner, name, "__metadata__"))
            scan_metadata(scanner, header);
        else
            scan_entry(scanner, header, name);
        if (header->count > LIMIT_TENSORS)
            return true;
    }
    return scan_finish(scanner) && !scanner->is_nonstandard;
}

/* 0 for a type that the format does not have. */
static unsigned bits_of(const char *code, const struct dtype *dtype)
{
    if (equal(code, "F4"))
        return 4;
    if (equal(code, "F6_E2M3") || equal(code, "F6_E3M2"))
        return 6;
    return dtype ? dtype->size * BITS_PER_BYTE : 0;
}

/* Returns what is wrong with the entry, or NULL. */
static const char *problem_of(const struct entry *entry, unsigned bits)
{
    uint64_t all_bits = size_product(entry->elements, bits);
    if (!*entry->code)
        return "no type";
    if (!bits)
        return "a type that safetensors does not have";
    if (!entry->has_shape)
        return "no valid shape";
    if (!entry->has_place || all_bits % BITS_PER_BYTE ||
        entry->end - entry->start != all_bits / BITS_PER_BYTE)
        return "a place that does not fit its shape";
    return NULL;
}

/* PyTorch packs two 4-bit numbers into one element, along the last dimension. It has no 6-bit type. */
static void pack_elements(struct survey *survey, struct header *header, const struct entry *entry,
                          unsigned bits)
{
    uint64_t *last = entry->size_count ? &header->sizes[entry->first_size + entry->size_count - 1] : NULL;
    if (bits == 6)
        survey_obstacle(survey, "PyTorch has no type for its 6-bit numbers");
    else if (last && *last % 2)
        survey_obstacle(survey, "PyTorch has no type for 4-bit numbers in rows of odd length");
    else if (last)
        *last /= 2;
}

static void list_tensor(struct survey *survey, const struct header *header, const struct entry *entry,
                        const struct dtype *dtype, uint64_t data_at)
{
    AUTO_FREE char *path = path_of(entry->name, entry->name_length);
    AUTO_FREE char *unknown = dtype ? NULL : format_string("%.32s", entry->code);
    json_t *shape = new_array();
    for (size_t i = 0; i < entry->size_count; i++)
        push(shape, json_integer(header->sizes[entry->first_size + i]));
    json_t *tensor = survey_tensor(survey, path, dtype ? dtype->name : unknown, shape, NULL);
    if (!tensor)
        return;
    push(array_at(survey->description, "keys"), new_bytes(entry->name, entry->name_length));
    if (survey->inspection.locates && entry->has_place) {
        put_int(tensor, "at", size_sum(survey->source.base, size_sum(data_at, entry->start)));
        put_int(tensor, "size", entry->end - entry->start);
    }
    if (size_sum(data_at, entry->end) > survey->source.size)
        put_bool(tensor, "lost", true);
}

/* Returns how many tensors reach past the end of the file. */
static size_t add_tensors(struct survey *survey, struct header *header, uint64_t data_at)
{
    const struct key_visitor *visitor = survey->inspection.keys;
    size_t listed = survey->inspection.most_listed ? survey->inspection.most_listed : SIZE_MAX, lost = 0;
    const struct dtype *dtype = NULL;
    unsigned bits = 0;
    for (size_t i = 0; i < header->count; i++) {
        const struct entry *entry = &header->entries[i];
        if (!i || !equal(entry->code, entry[-1].code)) {
            dtype = dtype_of_safetensors(entry->code);
            bits = bits_of(entry->code, dtype);
        }
        const char *problem = problem_of(entry, bits);
        if (problem && survey_is_whole(survey)) {
            AUTO_FREE char *path = path_of(entry->name, entry->name_length);
            survey_damage(survey, "corrupt", "its header gives %s %s%s%.32s", path, problem,
                          *entry->code && !bits ? ": " : "", bits ? "" : entry->code);
        }
        if (bits % BITS_PER_BYTE)
            pack_elements(survey, header, entry, bits);
        if (i < listed)
            list_tensor(survey, header, entry, dtype, data_at);
        if (visitor)
            visitor->visit(visitor->context, entry->name);
        lost += size_sum(data_at, entry->end) > survey->source.size;
    }
    if (header->count > listed)
        put_int(survey->description, "unlisted_tensors", header->count - listed);
    return lost;
}

static int compare_places(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->end > b->end) - (a->end < b->end);
}

/* The library writes them so, and sorting takes a third of the time. */
static bool is_in_order(const struct entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (compare_places(&entries[i - 1], &entries[i]) > 0)
            return false;
    return true;
}

/* Returns where the data ends. */
static uint64_t check_coverage(struct survey *survey, struct entry *entries, size_t count)
{
    if (!is_in_order(entries, count))
        qsort(entries, count, sizeof *entries, compare_places);
    uint64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = &entries[i], *previous = entry - (i > 0);
        uint64_t start = entry->start;
        if (start != covered && survey_is_whole(survey)) {
            AUTO_FREE char *path = path_of(entry->name, entry->name_length);
            AUTO_FREE char *before = path_of(previous->name, previous->name_length);
            if (start < covered)
                survey_damage(survey, "corrupt", "%s and %s share bytes, which safetensors refuses", before,
                              path);
            else
                survey_damage(survey, "corrupt",
                              "it has a gap of %" PRIu64 " byte%s before %s, which safetensors refuses",
                              start - covered, plural(start - covered), path);
            /* Each place fits its shape, which a header that was damaged on the way would not keep. */
            put_text(survey->description, "altered", "miswritten");
        }
        covered = entry->end > covered ? entry->end : covered;
    }
    return covered;
}

static void check_header(struct survey *survey, struct header *header, uint64_t data_at)
{
    if (header->metadata_problem) {
        survey_damage(survey, "corrupt", "its metadata %s, which safetensors refuses",
                      header->metadata_problem);
        put_text(survey->description, "altered", "miswritten");
    }
    size_t lost = add_tensors(survey, header, data_at);
    if (header->count > LIMIT_TENSORS) {
        survey_limit(survey, "it has more than %d tensors", LIMIT_TENSORS);
        return;
    }
    uint64_t available = survey->source.size - data_at;
    uint64_t needed = check_coverage(survey, header->entries, header->count);
    add_to(survey->description, "tensor_bytes", needed);
    if (needed < available) {
        put_int(survey->description, "trailing_bytes", available - needed);
        if (survey_is_whole(survey))
            put_text(survey->description, "altered", "appended");
        survey_damage(survey, "corrupt",
                      "it goes on for %" PRIu64 " byte%s after its last tensor, which safetensors refuses",
                      available - needed, plural(available - needed));
    } else if (needed > available) {
        survey_truncated(survey, "its tensors' data", size_sum(data_at, needed));
        if (get(survey->description, "truncation"))
            put_int(get(survey->description, "truncation"), "tensors_lost", lost);
    }
}

/*
 * The format has no signature: its first number is small, and an object follows, perhaps after white space.
 */
static bool starts_as_safetensors(const struct survey *survey)
{
    size_t at = HEADER_AT + (HEAD_HAS(survey, HEADER_AT, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (at < survey->head_size && survey->head[at] && strchr(" \t\r\n", survey->head[at]))
        at++;
    return HEAD_HAS(survey, 4, "\0\0\0\0") && (at == HEAD_SIZE || HEAD_HAS(survey, at, "{"));
}

bool read_safetensors(struct survey *survey)
{
    if (!starts_as_safetensors(survey))
        return false;
    uint64_t size = little_endian(survey->head, HEADER_AT);
    survey_format(survey, "safetensors");
    if (size > survey->source.size - HEADER_AT) {
        survey_truncated(survey, "its header", HEADER_AT + size);
    } else if (size > LIMIT_JSON_BYTES) {
        survey_limit(survey, "its header takes more than %d MB", LIMIT_JSON_BYTES / MB);
    } else {
        AUTO_FREE char *text = allocate(size + 1, 1);
        struct json_scanner scanner = {.at = text,
                                       .end = text + source_read(&survey->source, HEADER_AT, text, size)};
        AUTO(header_deinit) struct header header = {0};
        if (scan_header(&scanner, &header))
            check_header(survey, &header, HEADER_AT + size);
        else
            survey_damage(survey, "corrupt", "its header is not valid JSON");
    }
    return true;
}
