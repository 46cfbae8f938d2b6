/*
 * Tells the kinds of zip archive apart, and finds what is missing from one.
 */
#include "tools/checkpoint/archive.h"

enum { START_OF_MEMBER = 1 << 16, MOST_CORRUPT_LISTED = 100, TENSORS_PER_CORRUPT_RECORD = 5 };

static const char *first_name(const struct zip *zip)
{
    return zip->count ? zip->records[0].name : zip->cut_record ? zip->cut_record : "";
}

/* With its slash. */
static size_t folder_length(const struct zip *zip)
{
    return zip_inner_name(first_name(zip)) - first_name(zip);
}

struct zip_record *archive_find(const struct zip *zip, const char *name)
{
    AUTO_FREE char *path = format_string("%.*s%s", (int)folder_length(zip), first_name(zip), name);
    return zip_find(zip, path);
}

static const char *short_name(const struct zip *zip, const char *name)
{
    bool is_torch = starts_with(get_text(zip->survey->description, "format"), "torch");
    return is_torch && !strncmp(name, first_name(zip), folder_length(zip)) ? name + folder_length(zip) : name;
}

void archive_pickle(struct zip *zip, struct zip_record *record, const struct pickle_place *place)
{
    AUTO_TEXT struct text buffer = {0};
    struct source contents;
    if (!record || !zip_open(zip, record, &buffer, &contents))
        return;
    struct cursor cursor = {.source = &contents};
    AUTO_PICKLE struct pickle pickle;
    pickle_init(&pickle, &cursor);
    survey_pickle(zip->survey, &pickle, place);
    if (pickle.outcome != PICKLE_CUT && pickle.outcome != PICKLE_MALFORMED)
        survey_pickle_outcome(zip->survey, &pickle);
    else if (!record->problem)
        record->problem = "is not a valid pickle";
}

static bool has_record_under(const struct zip *zip, const char *start)
{
    for (size_t i = 0; i < zip->count; i++)
        if (starts_with(zip_inner_name(zip->records[i].name), start))
            return true;
    return zip->cut_record && starts_with(zip_inner_name(zip->cut_record), start);
}

/* The pickle comes first where torch.save wrote it, and then tells salvaging how long the rest is. */
static void read_records_and_data(struct zip *zip)
{

    while (!archive_find(zip, "data.pkl") && zip_salvage_next(zip))
        continue;
    /* Only PyTorch 1.4 has the other name. */
    const char *folder = has_record_under(zip, "tensors/") ? "tensors/" : "data/";
    archive_pickle(zip, archive_find(zip, "data.pkl"), &(struct pickle_place){"", folder, true});
    while (zip_salvage_next(zip))
        continue;
}

/* What PyTorch's writer has put in an archive before it gets to the pickle, or when it is closed. */
static bool is_preliminary(const char *name)
{
    const char *inner = zip_inner_name(name);
    if (inner == name)
        return false;
    if (starts_with(inner, "data/") && inner[5])
        return strspn(inner + 5, "0123456789") == strlen(inner + 5);
    return equal(inner, "version") || equal(inner, "byteorder") || starts_with(inner, ".data/") ||
           starts_with(inner, "extra/") || equal(inner, ".format_version") ||
           equal(inner, ".storage_alignment");
}

static bool is_array(const char *name)
{
    return ends_with(name, ".npy");
}

static bool all_names(const struct zip *zip, bool (*test)(const char *name))
{
    for (size_t i = 0; i < zip->count; i++)
        if (!test(zip->records[i].name))
            return false;
    return zip->cut_record ? test(zip->cut_record) : zip->count > 0;
}

static const char *classify(const struct zip *zip)
{
    if (has_record_under(zip, "data/aotinductor/") && !has_record_under(zip, "models/"))
        return "torch-aoti";
    if (archive_find(zip, "archive_format") || zip_find(zip, "serialized_exported_program.json") ||
        has_record_under(zip, "data/weights/weight_") || has_record_under(zip, "data/weights/model"))
        return "torch-export";
    if (archive_find(zip, ".data/extern_modules"))
        return "torch-package";
    if (archive_find(zip, "constants.pkl") || has_record_under(zip, "code/__torch__") ||
        starts_with(get_text(zip->survey->description, "root"), "__torch__.") ||
        (archive_find(zip, "model.json") && archive_find(zip, "version")))
        return "torchscript";
    /* Any zip archive may have a data.pkl; PyTorch's have a version too, which comes last. */
    bool is_closed =
        zip->ending != ZIP_WHOLE || archive_find(zip, "version") || archive_find(zip, ".data/version");
    if (is_closed &&
        (archive_find(zip, "data.pkl") || (zip->cut_record && has_record_under(zip, "data.pkl"))))
        return "torch-zip";
    /* Only TorchScript's writer starts with the tensors. */
    if (is_closed && all_names(zip, is_preliminary))
        return has_record_under(zip, "data/") || has_record_under(zip, "extra/") ? "torchscript"
                                                                                 : "torch-zip";
    return all_names(zip, is_array) ? "npz" : "zip";
}

static void read_version(struct zip *zip)
{
    struct zip_record *record = archive_find(zip, ".data/version");
    record = record ? record : archive_find(zip, "version");
    AUTO_TEXT struct text number = {0};
    if (record && zip_load(zip, record, &number) && !contains(text_string(&number), "."))
        put_int(zip->survey->description, "archive_version", strtol(text_string(&number), NULL, 10));
}

static void read_script(struct zip *zip)
{
    archive_pickle(zip, archive_find(zip, "constants.pkl"),
                   &(struct pickle_place){"CONSTANTS", "constants/", false});
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip_inner_name(zip->records[i].name);
        AUTO_TEXT struct text code = {0};
        if (starts_with(name, "code/") && ends_with(name, ".py") && zip_load(zip, &zip->records[i], &code))
            survey_script(zip->survey, name, text_string(&code));
    }
}

/* The largest member is the one that was worth wrapping. */
static void look_inside(struct zip *zip)
{
    struct zip_record *largest = NULL;
    for (size_t i = 0; i < zip->count; i++)
        if (!largest || zip->records[i].size > largest->size)
            largest = &zip->records[i];
    AUTO_TEXT struct text start = {0};
    if (largest)
        zip_peek(zip, largest, START_OF_MEMBER, &start);
    if (largest && start.length)
        survey_inside(zip->survey, &(struct source){.memory = start.data, .size = start.length},
                      largest->name);
}

static void note_cut(struct zip *zip)
{
    struct survey *survey = zip->survey;
    uint64_t expected_size = zip->end;
    const char *name;
    json_t *bytes;
    json_object_foreach(survey->storages, name, bytes)
        if (!archive_find(zip, name))
            expected_size = size_sum(expected_size, json_integer_value(bytes));
    const char *cut = zip->cut_record ? short_name(zip, zip->cut_record) : NULL;
    AUTO_FREE char *part = format_string("record %s", cut ? cut : "");
    survey_truncated(survey,
                     zip->ending == ZIP_CUT_IN_DIRECTORY ? "the directory that follows the last record"
                     : cut                               ? part
                                                         : "the header of a record",
                     expected_size);
    if (get(survey->description, "truncation"))
        put_text(get(survey->description, "truncation"), "inside", cut);
}

static void note_ending(struct zip *zip)
{
    struct survey *survey = zip->survey;
    if (zip->ending == ZIP_CUT_IN_RECORD || zip->ending == ZIP_CUT_IN_DIRECTORY)
        note_cut(zip);
    else if (zip->ending == ZIP_UNREAD) /* Salvaging met a limit, but there is surely no directory. */
        survey_truncated(survey, "a record", 0);
    else if (zip->ending == ZIP_BAD_DIRECTORY)
        survey_damage(survey, "corrupt", "the directory at its end is damaged");
    else if (zip->ending == ZIP_BAD_HEADER)
        survey_damage(survey, "corrupt", "it has no directory, and its records stop at byte %" PRIu64,
                      zip->end);
    else if (zip->ending == ZIP_BURIED)
        survey_damage(survey, "corrupt",
                      "a whole archive ends at byte %" PRIu64 ", but what follows hides its directory",
                      zip->end);
    if ((zip->ending == ZIP_WHOLE || zip->ending == ZIP_BURIED) && zip->end < zip->source.size)
        put_int(survey->description, "trailing_bytes", zip->source.size - zip->end);
}

/* A save that raises still closes its archive properly. */
static void note_missing_records(struct zip *zip, const char *format)
{
    struct survey *survey = zip->survey;
    bool is_script = equal(format, "torchscript") && !archive_find(zip, "model.json");
    if ((is_script || equal(format, "torch-zip")) && !archive_find(zip, "data.pkl"))
        survey_damage(survey, "unfinished", "it has no data.pkl: the save that wrote it failed");
    if (is_script && !archive_find(zip, "constants.pkl"))
        survey_damage(survey, "unfinished", "it has no constants.pkl: the save that wrote it failed");
    size_t missing = 0;
    const char *name;
    json_t *bytes;
    json_object_foreach(survey->storages, name, bytes) {
        struct zip_record *record = archive_find(zip, name);
        missing += !record;
        if (record && !record->problem && record->size < (uint64_t)json_integer_value(bytes))
            record->problem = "is shorter than its tensors";
    }
    if (missing)
        survey_damage(survey, "unfinished",
                      "it lacks %zu of its %zu records of tensor data: the save stopped early", missing,
                      json_object_size(survey->storages));
    if (!folder_length(zip) && !equal(format, "torch-export"))
        survey_damage(survey, "corrupt",
                      "its records are not in one top folder, as if it had been zipped anew");
}

static bool has_corrupt_record(const struct zip *zip)
{
    for (size_t i = 0; i < zip->count; i++)
        if (zip->records[i].problem)
            return true;
    return false;
}

static void note_corrupt_records(struct zip *zip)
{
    json_t *description = zip->survey->description;
    size_t count = 0;
    for (size_t i = 0; i < zip->count; i++) {
        const struct zip_record *record = &zip->records[i];
        if (!record->problem || count++ >= MOST_CORRUPT_LISTED)
            continue;
        json_t *listed = push(array_at(description, "corrupt_records"), new_object());
        put_text(listed, "name", short_name(zip, record->name));
        put_text(listed, "problem", record->problem);
        json_t *paths = array_at(listed, "tensors");
        for_each_item(tensor, get(description, "tensors"))
            if (json_array_size(paths) < TENSORS_PER_CORRUPT_RECORD &&
                json_equal(get(tensor, "record"), get(listed, "name")))
                push(paths, json_incref(get(tensor, "path")));
    }
    const json_t *first = json_array_get(get(description, "corrupt_records"), 0);
    AUTO_FREE char *others = format_string(", and %zu more %s corrupt", count - 1, count == 2 ? "is" : "are");
    if (first)
        survey_damage(zip->survey, "corrupt", "record %s %s%s", get_text(first, "name"),
                      get_text(first, "problem"), count > 1 ? others : "");
}

static void list_records(struct zip *zip)
{
    AUTO_JSON json_t *whole = new_object();
    json_t *names = array_at(zip->survey->description, "records");
    for (size_t i = 0; i < zip->count; i++)
        put_bool(whole, as_text(push(names, new_text(short_name(zip, zip->records[i].name)))), true);
    if (!survey_is_limited(zip->survey))
        survey_losses(zip->survey, whole);
}

bool read_archive(struct survey *survey)
{
    if (memcmp(survey->head, "PK\3\4", lesser(survey->head_size, 4)) != 0 && !HEAD_HAS(survey, 0, "PK\5\6"))
        return false;
    AUTO_ZIP struct zip zip;
    zip_init(&zip, survey, &survey->source);
    read_records_and_data(&zip);
    const char *format = classify(&zip);
    survey_format(survey, format);
    note_ending(&zip);
    if (equal(format, "torchscript"))
        read_script(&zip);
    else if (equal(format, "torch-export"))
        survey_export(&zip);
    else if (equal(format, "zip"))
        look_inside(&zip);
    if (starts_with(format, "torch")) {
        if (folder_length(&zip))
            put(survey->description, "folder", new_bytes(first_name(&zip), folder_length(&zip) - 1));
        read_version(&zip);
        /* A damaged name, in the directory or in the pickle, would pass for a missing record. */
        if (!survey_is_limited(survey) && !has_corrupt_record(&zip))
            note_missing_records(&zip, format);
    }
    if (survey->inspection.verify)
        zip_verify(&zip);
    note_corrupt_records(&zip);
    list_records(&zip);
    return true;
}
