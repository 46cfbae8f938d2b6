/*
 * The rules for a failed load. load.c asks them in order, and the first that returns true has explained it.
 *
 * Their facts are `checkpoint` (examine/input.c) and, under Python, `load` (agent/python/load/loads.h).
 */
#ifndef TOOLS_CAUSES_LOAD_LOAD_H
#define TOOLS_CAUSES_LOAD_LOAD_H

#include "tools/causes/causes.h"
#include "tools/causes/phrases.h"

enum {
    LAST_WITH_TORCHSCRIPT = VERSION(2, 15),
    /* Lines of one sort in a summary. The report's `details` have the rest. */
    MAX_LINES = 12,
};

/* What every rule asks, worked out once. All of it is borrowed. */
struct load {
    const json_t *facts;
    const json_t *file;    /* NULL if it could not be read */
    const json_t *verdict; /* checkpoint_judge()'s, for the host's PyTorch */
    json_t *report;
    const char *api, *message;
    const char *path; /* empty for a buffer */
    const char *name; /* the path, or "the buffer" */
    int torch;
    bool in_python;
};

typedef bool load_rule(const struct load *load);

/* bad_file.c */
load_rule explain_unopened, explain_pointer, explain_web_page, explain_empty, explain_truncated;
load_rule explain_unfinished, explain_corrupt, explain_wrapped, explain_no_model;
/* wrong_call.c */
load_rule explain_text_mode, explain_position, explain_torchscript_removed, explain_wrong_loader;
load_rule explain_legacy_format;
/* blocked.c, missing_class.c, missing_operator.c, recursion.c, skew.c and device.c */
load_rule explain_blocked, explain_missing_class, explain_missing_operator;
load_rule explain_recursion, explain_python_skew, explain_torch_skew, explain_device;

/* The headline: "torch.load cannot read model.pt: " and then this. */
PRINTF(3) void set_load_cause(const struct load *load, const char *id, const char *format, ...);

/* Where PyTorch's error advises turning weights_only off, says that this would not help. */
void dismiss_weights_only(const struct load *load);

/* How to read the file with this format's own call, as a fix. */
void advise_loader(const struct load *load, const json_t *format, const char *name);

/* " at ['args']" for a global that an entry holds, or "". */
const char *entries_phrase(const json_t *global);

/* The global that an import's or an attribute's error is about, or NULL. The caller owns it. */
json_t *global_in_error(const struct load *load);

/* Whether the call is one that runs a pickle and nothing else. */
bool is_unpickler(const struct load *load);

static inline bool format_is(const struct load *load, const char *format)
{
    return text_is(load->file, "format", format);
}

static inline bool error_is(const struct load *load, const char *type)
{
    return text_is(load->facts, "error.type", type);
}

static inline bool is_import_error(const struct load *load)
{
    return error_is(load, "ModuleNotFoundError") || error_is(load, "ImportError");
}

#endif
