/* Offers `serialdiag extract` where a file cannot be loaded, but its tensors are good. */
#include <inttypes.h>

#include "tools/causes/load/load.h"

const char *extract_command(const char *path, const char *options)
{
    const char *name = base_name(path), *extension = strrchr(name, '.');
    int length = (int)(extension && extension > name ? (size_t)(extension - name) : strlen(name));
    const char *output = *name && *name != '.' && *name != '-'
                             ? phrase("%.*s-weights.safetensors", length, name)
                             : "weights.safetensors";
    return phrase("`serialdiag extract %s%s -o %s`",
                  shell_word(phrase("%s%s", *path == '-' ? "./" : "", path)), options, shell_word(output));
}

void offer_extraction(const struct load *load)
{
    static const char *const causes[] = {"missing-class",     "blocked-global",  "torchscript-removed",
                                         "missing-operator",  "version-skew",    "legacy-format",
                                         "truncated-archive", "unfinished-save", "corrupt-file"};
    const json_t *extractable = get(load->file, "extractable");
    size_t i = 0;
    while (i < COUNT_OF(causes) && !text_is(load->report, "cause.id", causes[i]))
        i++;
    bool is_damaged = has_text(load->file, "damage");
    /* A file that is still being written, or that a cache would fetch again, can be had whole. */
    bool can_be_had = is_being_written(load) || contains(load->path, "/.cache/");
    if (i == COUNT_OF(causes) || !extractable || !*load->path || (is_damaged && can_be_had))
        return;
    int64_t taken = get_int(extractable, "taken"), left = get_int(extractable, "left");
    const char *from =
        has_text(extractable, "key") ? phrase(" --from %s", shell_word(get_text(extractable, "key"))) : "";
    const char *command =
        extract_command(load->path, phrase("%s%s", from, left || is_damaged ? " --partial" : ""));
    if (left)
        add_fix(load->report, "to get %" PRId64 " of its %" PRId64 " tensors%s out, run %s", taken,
                taken + left, *from ? phrase(" in %s", python_literal(get_text(extractable, "key"))) : "",
                command);
    else
        add_fix(load->report,
                "for the weights alone, run %s, which %s, and load that with safetensors.torch.load_file",
                command, is_damaged ? "passes over the damage" : "runs none of the file's code");
}
