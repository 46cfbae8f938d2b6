/*
 * Files that start with a pickle: torch.save's format from before 1.6, and what pickle and joblib write.
 */
#include "tools/checkpoint/pickle.h"

/* Five pickles follow each other, and then each storage as a count and its data. */
enum { MAGIC, VERSION_NUMBER, SYSTEM, CONTENTS, STORAGE_KEYS, PICKLE_COUNT };

static bool has_legacy_magic(const struct survey *survey)
{
    static const char binary[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    static const char decimal[] = "L119547037146038801333356";
    enum { AFTER_PROTOCOL = 2, AFTER_FRAME = 11 };
    return HEAD_HAS(survey, AFTER_PROTOCOL, binary) || HEAD_HAS(survey, AFTER_FRAME, binary) ||
           HEAD_HAS(survey, 0, decimal);
}

static void note_trailing_bytes(struct survey *survey, const struct cursor *cursor)
{
    if (cursor_left(cursor))
        put_int(survey->description, "trailing_bytes", cursor_left(cursor));
}

static void check_storages(struct survey *survey, const struct pickle *keys, struct cursor *cursor)
{
    AUTO_JSON json_t *whole = new_object();
    const char *cut = NULL;
    for (size_t i = 0; i < count_of(keys, keys->root); i++) {
        const char *key = text_of(keys, item_of(keys, keys->root, i));
        uint64_t bytes = json_integer_value(json_object_get(survey->storages, key));
        cursor->at = size_sum(cursor->at, size_sum(sizeof(int64_t), bytes));
        if (cursor->at <= survey->source.size)
            put_bool(whole, key, true);
        else if (!cut)
            cut = key;
    }
    if (cut) {
        survey_truncated(survey, "its tensors' data", cursor->at);
        survey_losses(survey, whole);
    }
    note_trailing_bytes(survey, cursor);
}

bool read_legacy(struct survey *survey)
{
    if (!has_legacy_magic(survey))
        return false;
    survey_format(survey, "torch-legacy");
    struct cursor cursor = {.source = &survey->source};
    for (int part = MAGIC; part < PICKLE_COUNT; part++) {
        AUTO_PICKLE struct pickle pickle;
        pickle_init(&pickle, &cursor);
        survey_pickle(survey, &pickle, &(struct pickle_place){"", "", part == CONTENTS});
        if (!survey_pickle_outcome(survey, &pickle)) {
            survey_losses(survey, NULL);
            break;
        }
        if (part == STORAGE_KEYS)
            check_storages(survey, &pickle, &cursor);
    }
    return true;
}

static bool starts_as_usual(const struct survey *survey)
{
    static const char *const starts[] = {"(dp", "(lp", "}q", "]q", "ccollections\n", "ccopy_reg\n", "ctorch"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!memcmp(survey->head, starts[i], lesser(survey->head_size, strlen(starts[i]))))
            return true;
    return false;
}

/* Protocols 0 and 1 have no signature, and much plain text is a few valid opcodes. */
static bool is_believable(const struct survey *survey, const struct pickle *pickle,
                          const struct cursor *cursor)
{
    if (survey->head[0] == 0x80)
        return survey->head_size == 1 ||
               (pickle->used[0x80] && pickle->protocol >= 2 &&
                (pickle->outcome != PICKLE_MALFORMED || pickle->last_opcode_at > 2));
    bool remembers = pickle->used['p'] || pickle->used['q'];
    if (pickle->outcome == PICKLE_WHOLE)
        return remembers || !cursor_left(cursor);
    if (pickle->outcome == PICKLE_CUT && starts_as_usual(survey))
        return true;
    return remembers && strchr("(c]}", survey->head[0]) &&
           (pickle->outcome != PICKLE_MALFORMED || pickle->last_opcode_at > 32);
}

bool read_plain_pickle(struct survey *survey)
{
    struct cursor cursor = {.source = &survey->source};
    AUTO_PICKLE struct pickle pickle;
    pickle_init(&pickle, &cursor);
    if (!is_believable(survey, &pickle, &cursor))
        return false;
    survey_format(survey, "pickle");
    survey_pickle(survey, &pickle, &(struct pickle_place){"", "", true});
    /* joblib puts each array's raw bytes between two opcodes. */
    if (json_object_get(get(survey->named, "globals"), "joblib.numpy_pickle.NumpyArrayWrapper"))
        survey_format(survey, "joblib");
    else if (survey_pickle_outcome(survey, &pickle))
        note_trailing_bytes(survey, &cursor);
    return true;
}
