/*
 * What numpy.save writes: a header that is a Python literal, and then the array's data or a pickle of it.
 */
#include <ctype.h>

#include "tools/checkpoint/pickle.h"

enum { VERSION_AT = 6, LENGTH_AT = 8, UNICODE_SIZE = 4 };

/* What follows the key and the start of its value, or "". */
static const char *value_of(const char *header, const char *start)
{
    const char *at = strstr(header, start);
    return at ? at + strlen(start) : "";
}

/* `type` is like "<f4". 0 for one that is not so simple. */
static uint64_t data_size(const char *type, const char *shape)
{
    if (!*type || !type[1] || !*shape)
        return 0;
    uint64_t size = size_product(strtoull(type + 2, NULL, 10), type[1] == 'U' ? UNICODE_SIZE : 1);
    for (char *end; isdigit((uint8_t)*shape); shape = end + strspn(end, "L, "))
        size = size_product(size, strtoull(shape, &end, 10));
    return *shape == ')' ? size : 0;
}

static void read_objects(struct survey *survey, uint64_t data_at)
{
    struct cursor cursor = {.source = &survey->source, .at = data_at};
    AUTO_PICKLE struct pickle pickle;
    pickle_init(&pickle, &cursor);
    survey_pickle(survey, &pickle, &(struct pickle_place){"", "", false});
    survey_pickle_outcome(survey, &pickle);
}

bool read_npy(struct survey *survey)
{
    if (memcmp(survey->head, "\x93NUMPY", lesser(survey->head_size, VERSION_AT)) != 0)
        return false;
    survey_format(survey, "npy");
    size_t width = survey->head[VERSION_AT] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    uint64_t header_at = LENGTH_AT + width, length = little_endian(survey->head + LENGTH_AT, width);
    if (header_at + length > survey->source.size) {
        survey_truncated(survey, "its header", header_at + length);
        return true;
    }
    char header[HEAD_SIZE] = "";
    source_read(&survey->source, header_at, header, lesser(length, sizeof header - 1));
    const char *type = value_of(header, "'descr': '");
    uint64_t end = size_sum(header_at + length, data_size(type, value_of(header, "'shape': (")));
    if (starts_with(type, "|O"))
        read_objects(survey, header_at + length);
    else if (end > survey->source.size)
        survey_truncated(survey, "its data", end);
    else if (!*type)
        put_bool(survey->description, "skimmed", true);
    return true;
}
