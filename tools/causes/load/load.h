/*
 * The rules for a failed load. family.c asks them in order, and the first that returns true has explained it.
 *
 * Their facts are `input`, `checkpoint` and, under Python, `load`.
 */
#ifndef TOOLS_CAUSES_LOAD_LOAD_H
#define TOOLS_CAUSES_LOAD_LOAD_H

#include "tools/causes/advice.h"
#include "tools/causes/signs.h"
#include "tools/read/checkpoint/checkpoint.h"

#define PURE_WINDOWS_PATHS "pathlib.WindowsPath = pathlib.PureWindowsPath"

/* What every rule asks, worked out once. All of it is borrowed. */
struct load {
    const json_t *facts;
    const json_t *file;    /* NULL if it could not be read */
    const json_t *verdict; /* checkpoint_judge()'s, for the host's PyTorch */
    json_t *report;
    struct raised_error error;
    const char *api;
    const char *path; /* empty for a buffer */
    const char *name; /* the path, or "the buffer" */
    int torch;
    bool in_python;
};

typedef bool load_rule(const struct load *load);

/* bad_file.c */
load_rule explain_unopened, explain_empty, explain_truncated, explain_unfinished, explain_corrupt;
/* no_model.c */
load_rule explain_pointer, explain_web_page, explain_unpacked, explain_no_model, infer_stand_in;
/* wrapped.c and position.c */
load_rule explain_wrapped, explain_not_wrapped, explain_position;
/* wrong_call.c */
load_rule explain_text_mode, explain_torchscript_removed, explain_distributed, explain_wrong_loader;
load_rule explain_dill, explain_legacy_format, explain_no_file, explain_unlisted_dtype;
/* rebuilding.c */
load_rule explain_recursion, explain_constructor, explain_setstate;
/* Each of these has a file of its own. */
load_rule explain_blocked, explain_device, explain_missing_class, explain_missing_operator;
load_rule explain_python_skew, explain_torch_skew, explain_unparsable;

/* The command, in backquotes. `options` is empty, or starts with a space. */
const char *extract_command(const char *path, const char *options);

/* Adds `serialdiag extract` as the last fix, if the cause is one that it gets around. */
void offer_extraction(const struct load *load);

/* The headline: "torch.load cannot read model.pt: " and then this. */
PRINTF(3) void set_load_cause(const struct load *load, const char *id, const char *format, ...);

/* Where PyTorch's error advises turning weights_only off, says that this would not help. */
void dismiss_weights_only(const struct load *load);

/* If the file lies in a downloader's cache, which never fetches it again, adds the fix and returns true. */
bool advise_clearing_cache(const struct load *load);

/* If the file's own writer broke the rules of its format, adds the fix for that and returns true. */
bool advise_writing_again(const json_t *file, json_t *report);

/* Advises the newest whole checkpoint of a broken one's series, if there is one. */
void advise_newest_whole(const json_t *facts, json_t *report);

/* How to read the file with this format's own call, as a fix. */
void advise_loader(const struct load *load, const json_t *format, const char *name);

/* Says how to make these globals importable, as sorts of advice (advice.h). */
void advise_on_missing(const struct load *load, json_t *sorts, const json_t *missing);

/* Code that lets this Python rebuild the file's paths from Windows or from Python 3.13, or NULL. */
const char *paths_code(const struct load *load);

/* " at ['args']" for a global that an entry holds, or "". */
const char *entries_phrase(const json_t *global);

/* The global that an import's or an attribute's error is about, or NULL. The caller owns it. */
json_t *global_in_error(const struct load *load);

bool is_accelerator(const char *device);
bool has_accelerator_tensors(const struct load *load);

/* The frame of the user's __setstate__ that the error came out of, or NULL. */
const json_t *users_setstate(const struct load *load);

/* Whether any global of the file is from this package. */
bool names_package(const struct load *load, const char *package);

/* Whether the call is one that runs a pickle and nothing else. */
bool is_unpickler(const struct load *load);

/* Whether the call is one that reads the file's format. */
bool reads_format(const struct load *load);

static inline bool is_whole_model(const struct load *load)
{
    return text_is(load->file, "kind", "model") && !has_text(load->file, "damage");
}

/* A loader of models fails on any JSON, so there it is beside the point whether the JSON is whole. */
static inline bool state_is(const struct load *load, const char *state)
{
    if (text_is(load->file, "format", "json") && !text_is(load->facts, "error.type", "JSONDecodeError"))
        return equal(state, "whole");
    return text_is(load->file, "state", state);
}

static inline bool is_being_written(const struct load *load)
{
    return get_bool(load->file, "still_open") || get_bool(load->facts, "input.grown");
}

static inline bool format_is(const struct load *load, const char *format)
{
    return text_is(load->file, "format", format);
}

/* If the error has the sign, the rest of its message after the wording; otherwise NULL. */
static inline const char *shows(const struct load *load, enum sign sign)
{
    return has_sign(load->error, sign);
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
