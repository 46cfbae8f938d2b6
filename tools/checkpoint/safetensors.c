/*
 * safetensors: the length of a JSON header, the header, and the tensors' data. It has no checksums.
 */
#include "tools/checkpoint/tensors.h"

enum { HEADER_AT = 8 };

/* Returns where its data ends, counted from the end of the header. */
static uint64_t add_tensor(struct survey *survey, const char *name, const json_t *entry, uint64_t available)
{
    const struct dtype *dtype = dtype_of_safetensors(get_text(entry, "dtype"));
    json_t *shape = new_array();
    uint64_t bytes = dtype ? dtype->size : 0;
    for_each_item(size, get(entry, "shape")) {
        bytes = size_product(bytes, json_integer_value(size));
        if (json_array_size(shape) < LIMIT_DIMENSIONS)
            push(shape, json_integer(json_integer_value(size)));
    }
    const json_t *offsets = get(entry, "data_offsets");
    uint64_t start = json_integer_value(json_array_get(offsets, 0));
    uint64_t end = json_integer_value(json_array_get(offsets, 1));
    AUTO_TEXT struct text path = {0};
    text_append_char(&path, '[');
    text_append_literal(&path, name, strlen(name));
    text_append_char(&path, ']');
    if (json_array_size(offsets) != 2 || end < start || (dtype && end - start != bytes))
        survey_damage(survey, "corrupt", "its header gives %s a place that does not fit its shape",
                      path.data);
    AUTO_FREE char *code = format_string("%.32s", get_text(entry, "dtype"));
    json_t *tensor = survey_tensor(survey, path.data, dtype ? dtype->name : code, shape, NULL);
    if (!tensor)
        return end;
    push(array_at(survey->description, "keys"), new_text(name));
    if (end > available)
        put_bool(tensor, "lost", true);
    return end;
}

static void read_header(struct survey *survey, json_t *header, uint64_t data_at)
{
    uint64_t available = survey->source.size - data_at, needed = 0;
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        uint64_t end = equal(name, "__metadata__") ? 0 : add_tensor(survey, name, entry, available);
        needed = end > needed ? end : needed;
    }
    add_to(survey->description, "tensor_bytes", needed);
    if (needed < available) {
        put_int(survey->description, "trailing_bytes", available - needed);
        survey_damage(survey, "corrupt", "it goes on after its last tensor, which safetensors refuses");
    } else if (needed > available) {
        survey_truncated(survey, "its tensors' data", size_sum(data_at, needed));
        survey_losses(survey, NULL);
    }
}

bool read_safetensors(struct survey *survey)
{
    if (!HEAD_HAS(survey, 4, "\0\0\0\0{"))
        return false;
    uint64_t size = little_endian(survey->head, HEADER_AT);
    survey_format(survey, "safetensors");
    if (size > survey->source.size - HEADER_AT) {
        survey_truncated(survey, "its header", HEADER_AT + size);
    } else if (size > LIMIT_JSON_BYTES) {
        survey_limit(survey, "its header takes more than %d MB", LIMIT_JSON_BYTES / 1000000);
    } else {
        AUTO_FREE char *text = allocate(size, 1);
        AUTO_JSON json_t *header =
            json_loadb(text, source_read(&survey->source, HEADER_AT, text, size), 0, NULL);
        if (header)
            read_header(survey, header, HEADER_AT + size);
        else
            survey_damage(survey, "corrupt", "its header is not valid JSON");
    }
    return true;
}
