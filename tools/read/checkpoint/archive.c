/*
 * Tells the kinds of zip archive apart, and reads the records that matter in each.
 */
#include "tools/read/checkpoint/archive.h"

#include <limits.h>

#include "tools/read/checkpoint/locations.h"
#include "tools/read/checkpoint/npy.h"

enum { START_OF_MEMBER = 1 << 16 };

static bool has_record_under(const struct zip *zip, const char *start)
{
    for (size_t i = 0; i < zip->count; i++)
        if (starts_with(zip_inner_name(zip->records[i].name), start))
            return true;
    return zip->cut_record && starts_with(zip_inner_name(zip->cut_record), start);
}

/* Whether the record that salvaging would find next lies under `start`. */
static bool is_next_under(const struct zip *zip, const char *start)
{
    char name[NAME_MAX + sizeof "/tensors/"] = "";
    if (zip->ending == ZIP_UNREAD)
        source_read(&zip->source, zip->end + ZIP_LOCAL_HEADER_SIZE, name, sizeof name - 1);
    return starts_with(zip_inner_name(name), start);
}

/* The pickle comes first where torch.save wrote it, and then tells salvaging how long the rest is. */
static void read_records_and_data(struct zip *zip)
{
    while (!archive_find(zip, "data.pkl") && zip_salvage_next(zip))
        continue;
    /* Only PyTorch 1.4 has the other name. */
    const char *folder =
        has_record_under(zip, "tensors/") || is_next_under(zip, "tensors/") ? "tensors/" : "data/";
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
    const char *key = starts_with(inner, "data/") ? inner + strlen("data/") : "";
    if (*key)
        return !key[strspn(key, "0123456789")];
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

static struct zip_record *largest_record(const struct zip *zip)
{
    struct zip_record *largest = NULL;
    for (size_t i = 0; i < zip->count; i++)
        if (!largest || zip->records[i].size > largest->size)
            largest = &zip->records[i];
    return largest;
}

static const char *classify(const struct zip *zip)
{
    /* Before 2.8 these packages have no top folder, so `data` passes for one. */
    if ((has_record_under(zip, "data/aotinductor/") && !has_record_under(zip, "models/")) ||
        (export_is_flat(zip) && has_record_under(zip, "aotinductor/")))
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
    if (archive_misplaced_pickle(zip))
        return "torch-zip";
    if (zip_find(zip, "model.weights.h5") && zip_find(zip, "config.json"))
        return "keras";
    /* numpy.savez with no arrays writes an empty archive, and numpy.load passes over other records. */
    const struct zip_record *largest = largest_record(zip);
    bool has_arrays =
        zip->ending == ZIP_WHOLE ? !largest || is_array(largest->name) : all_names(zip, is_array);
    return has_arrays ? "npz" : "zip";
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
    script_mark_state(zip->survey);
}

/* The largest member is the one that was worth wrapping. */
static void look_inside(struct zip *zip)
{
    struct zip_record *largest = largest_record(zip);
    if (!largest)
        return;
    zip_peek(zip, largest, START_OF_MEMBER, &zip->survey->unpacked);
    survey_inside(zip->survey, NULL, largest->name);
}

static void check_arrays(struct zip *zip)
{
    enum { START_OF_ARRAY = 4096 };
    for (size_t i = 0; i < zip->count && !survey_out_of_time(zip->survey); i++) {
        struct zip_record *record = &zip->records[i];
        AUTO_TEXT struct text start = {0};
        zip_peek(zip, record, START_OF_ARRAY, &start);
        if (record->problem || !starts_with(text_string(&start), NPY_MAGIC))
            continue;
        struct npy_header header =
            npy_read_header(&(struct source){.memory = start.data, .size = start.length});
        if (header.outcome == NPY_MALFORMED)
            record->problem = "has a header that NumPy does not read";
        else if (header.end > record->size)
            record->problem = "is shorter than its array";
    }
}

static void list_records(struct zip *zip)
{
    json_t *names = array_at(zip->survey->description, "records");
    for (size_t i = 0; i < zip->count; i++)
        push(names, new_text(archive_short_name(zip, zip->records[i].name)));
    if (survey_is_whole(zip->survey) || survey_is_limited(zip->survey))
        return;
    AUTO_JSON json_t *whole = new_object();
    for_each_item(name, names)
        put_bool(whole, as_text(name), true);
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
    archive_note_ending(&zip);
    if (starts_with(format, "torch") && !export_is_flat(&zip))
        archive_check_container(&zip, format);
    if (equal(format, "torchscript"))
        read_script(&zip);
    else if (equal(format, "torch-export"))
        survey_export(&zip);
    else if (equal(format, "torch-aoti"))
        survey_aoti(&zip);
    else if (equal(format, "npz"))
        check_arrays(&zip);
    else if (equal(format, "zip"))
        look_inside(&zip);
    if (starts_with(format, "torch"))
        archive_note_missing_records(&zip, format);
    if (survey->inspection.verify)
        zip_verify(&zip);
    locate_records(&zip, "");
    archive_note_corrupt_records(&zip);
    list_records(&zip);
    return true;
}
