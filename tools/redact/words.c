#include "tools/redact/masks.h"

size_t name_length(const char *at)
{
    size_t length = 0;
    while (is_name_character(at[length]))
        length++;
    return length;
}

bool is_listed(const char *word, size_t length, const char *list)
{
    while (*list) {
        size_t size = strcspn(list, " ");
        if (size == length && strncasecmp(list, word, length) == 0)
            return true;
        list += size + (list[size] == ' ');
    }
    return false;
}

bool is_file_name(const char *word, size_t length)
{
    static const char extensions[] =
        "pt pth ptl pt2 pte ckpt bin pkl pickle safetensors distcp metadata t7 net "
        "onnx gguf h5 npy npz joblib dill model weights ts jit torchscript tar gz "
        "zip tmp part json jsonl yaml yml toml cfg ini txt log csv parquet py "
        "ipynb lua sh so c cc cpp cu h png jpg";
    const char *dot = memrchr(word, '.', length);
    return dot && !memchr(word, ' ', length) && is_listed(dot + 1, word + length - dot - 1, extensions);
}

void set_add(json_t *set, const char *word, size_t length)
{
    AUTO_FREE char *key = must(strndup(word, length));
    json_object_set_new_nocheck(set, key, json_null());
}

bool set_has(const json_t *set, const char *word, size_t length)
{
    AUTO_FREE char *key = must(strndup(word, length));
    return json_object_get(set, key) != NULL;
}

void learn_words(json_t *set, const char *string)
{
    for (const char *at = string; *at;) {
        size_t length = name_length(at);
        if (length)
            set_add(set, at, length);
        at += length ? length : 1;
    }
}
