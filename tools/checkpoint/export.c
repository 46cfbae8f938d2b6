/*
 * What torch.export.save writes: a flat archive up to 2.7, and from 2.8 one with the "pt2" layout.
 */
#include "tools/checkpoint/archive.h"
#include "tools/checkpoint/tensors.h"

/*
 * Copies the value of the next member with this key, and returns where it ends, or NULL. A graph can take
 * a hundred megabytes and has Infinity in it, so it is searched and not parsed. Inside a string the quotes
 * of `key` would be escaped.
 */
static const char *next_member(const char *json, const char *key, struct text *value)
{
    const char *at = strstr(json, key);
    if (!at)
        return NULL;
    at += strlen(key);
    at += strspn(at, ": \"");
    size_t length = lesser(strcspn(at, "\",}"), PICKLE_TEXT_KEPT);
    text_truncate(value, 0);
    text_append_bytes(value, at, length);
    return at + length;
}

static void read_graph(struct zip *zip, struct zip_record *record)
{
    AUTO_TEXT struct text graph = {0}, value = {0}, minor = {0};
    if (!zip_load(zip, record, &graph))
        return;
    const char *json = text_string(&graph), *at = json;
    while ((at = next_member(at, "\"target\"", &value))) {
        /* torch.ops.aten.conv2d.default */
        if (!starts_with(value.data, "torch.ops."))
            continue;
        const char *space = value.data + strlen("torch.ops."), *name = strchr(space, '.');
        if (!name)
            continue;
        AUTO_FREE char *operator_name =
            format_string("%.*s::%.*s", (int)(name - space), space, (int)strcspn(name + 1, "."), name + 1);
        survey_operator(zip->survey, operator_name);
    }
    json_t *export = object_at(zip->survey->description, "export");
    if (next_member(json, "\"torch_version\"", &value) && version_parse(value.data))
        put_text(export, "torch", value.data);
    at = strstr(json, "\"schema_version\"");
    if (at && next_member(at, "\"major\"", &value) && next_member(at, "\"minor\"", &minor))
        put_format(export, "schema", "%ld.%ld", strtol(value.data, NULL, 10), strtol(minor.data, NULL, 10));
}

/* A record that is a whole torch.save archive. */
static void read_saved(struct zip *zip, struct zip_record *record, const char *path)
{
    AUTO_TEXT struct text buffer = {0};
    struct source contents;
    if (!record || !zip_open(zip, record, &buffer, &contents))
        return;
    AUTO_ZIP struct zip inner;
    zip_init(&inner, zip->survey, &contents);
    size_t first = get_count(zip->survey->description, "tensors");
    AUTO_JSON json_t *inner_storages = new_object();
    json_t *storages = zip->survey->storages, *tensor;
    zip->survey->storages = inner_storages;
    archive_pickle(&inner, archive_find(&inner, "data.pkl"), &(struct pickle_place){path, "", false});
    zip->survey->storages = storages;
    for (size_t i = first; (tensor = json_array_get(get(zip->survey->description, "tensors"), i)); i++)
        put_text(tensor, "record", zip_inner_name(record->name));
}

static void add_tensor(struct survey *survey, const char *path, const json_t *meta, const char *record,
                       uint64_t bytes)
{
    json_t *shape = new_array();
    for_each_item(size, get(meta, "sizes"))
        if (json_array_size(shape) < LIMIT_DIMENSIONS)
            push(shape, json_integer(get_int(size, "as_int")));
    AUTO_TEXT struct text device = {0};
    text_printf(&device, "%.32s", get_text(meta, "device.type"));
    if (json_is_integer(get(meta, "device.index")))
        text_printf(&device, ":%" PRId64, get_int(meta, "device.index"));
    const struct dtype *dtype = dtype_of_export(get_int(meta, "dtype"));
    json_t *tensor =
        survey_tensor(survey, path, dtype ? dtype->name : "unknown", shape, text_string(&device));
    if (tensor)
        put_text(tensor, "record", record);
    survey_storage(survey, record, bytes);
}

static void read_tensor_table(struct zip *zip, struct zip_record *record, const char *folder,
                              const char *root)
{
    AUTO_TEXT struct text text = {0};
    if (record->size > LIMIT_JSON_BYTES) {
        survey_limit(zip->survey, "its table of tensors takes more than %d MB", LIMIT_JSON_BYTES / 1000000);
        return;
    }
    if (!zip_load(zip, record, &text))
        return;
    AUTO_JSON json_t *table = json_loadb(text_string(&text), text.length, 0, NULL);
    if (!table)
        record->problem = "is not valid JSON";
    const char *name;
    json_t *entry;
    json_object_foreach(get(table, "config"), name, entry) {
        if (!json_is_object(get(entry, "tensor_meta")))
            continue;
        AUTO_TEXT struct text path = {0};
        text_printf(&path, "%s[", root);
        text_append_literal(&path, name, strlen(name));
        text_append_char(&path, ']');
        AUTO_FREE char *data_name = format_string("%s%s", folder, get_text(entry, "path_name"));
        const struct zip_record *data = archive_find(zip, data_name);
        add_tensor(zip->survey, path.data, get(entry, "tensor_meta"), data_name, data ? data->size : 0);
    }
}

void survey_export(struct zip *zip)
{
    struct zip_record *flat_graph = zip_find(zip, "serialized_exported_program.json");
    put_text(object_at(zip->survey->description, "export"), "layout", flat_graph ? "flat" : "pt2");
    if (flat_graph) {
        read_graph(zip, flat_graph);
        read_saved(zip, zip_find(zip, "serialized_state_dict.pt"), ".state_dict");
        read_saved(zip, zip_find(zip, "serialized_constants.pt"), ".constants");
        return;
    }
    bool has_graph = false;
    for (size_t i = 0; i < zip->count; i++) {
        struct zip_record *record = &zip->records[i];
        const char *name = zip_inner_name(record->name);
        bool is_weights = starts_with(name, "data/weights/");
        const char *root = is_weights ? ".state_dict" : ".constants";
        bool is_graph = starts_with(name, "models/") && ends_with(name, ".json");
        has_graph |= is_graph;
        if (is_graph)
            read_graph(zip, record);
        else if (!is_weights && !starts_with(name, "data/constants/"))
            continue;
        else if (ends_with(name, "_config.json"))
            read_tensor_table(zip, record, is_weights ? "data/weights/" : "data/constants/", root);
        else if (ends_with(name, ".pt"))
            read_saved(zip, record, root);
    }
    if (!has_graph && !survey_is_limited(zip->survey))
        survey_damage(zip->survey, "unfinished", "it has no graph: the save that wrote it failed");
}
