/* The file is not a whole model of any format. */
#include <errno.h>
#include <inttypes.h>

#include "tools/causes/load/load.h"

#define SAVE_ATOMICALLY "when saving, write to a temporary name and rename it once the save has returned"

static bool state_is(const struct load *load, const char *state)
{
    return text_is(load->file, "state", state);
}

static bool came_through(const struct load *load, const char *module)
{
    for_each_item(frame, get(load->facts, "script_frames"))
        if (starts_with(get_text(frame, "module"), module) &&
            contains(get_text(frame, "function"), "_from_url"))
            return true;
    return false;
}

/* A downloader that finds the file in its cache never fetches it again. Returns whether this is one. */
static bool advise_clearing_cache(const struct load *load)
{
    if (contains(load->path, "/models--") && contains(load->path, "/snapshots/"))
        add_fix(load->report, "download it again with force_download=True: Hugging Face's cache keeps "
                              "handing out this copy");
    else if (came_through(load, "torch.hub") || contains(load->path, "/hub/checkpoints/"))
        add_fix(load->report, "run `rm %s` and try again: torch.hub keeps reusing this copy",
                shell_word(load->path));
    else if (contains(load->path, "/.cache/"))
        add_fix(load->report, "run `rm %s` and try again: a download is not repeated while it is cached",
                shell_word(load->path));
    else
        return false;
    return true;
}

static bool is_being_written(const struct load *load)
{
    return get_bool(load->file, "still_open") || get_bool(load->facts, "input.grown");
}

static void advise_replacing(const struct load *load)
{
    if (is_being_written(load)) {
        add_finding(load->report, "why", "it was still being written: %s",
                    get_bool(load->file, "still_open") ? "this process has it open for writing"
                                                       : "it has grown since");
        add_fix(load->report, "close or flush() the file that it is saved to, or wait for whatever "
                              "saves it, before loading");
    } else if (!*load->path) {
        add_fix(load->report, "check what filled the buffer: the file or download behind it, and that all "
                              "of it was read");
    } else if (!advise_clearing_cache(load)) {
        add_fix(load->report,
                "download or copy it again and compare the sizes, or use an earlier checkpoint");
        add_fix(load->report, SAVE_ATOMICALLY "; other ranks must wait for that before they load");
    }
    dismiss_weights_only(load);
}

/* Python says so itself, but libtorch may not. */
bool explain_unopened(const struct load *load)
{
    int number = (int)get_int(load->facts, "input.obstacle");
    if (!number || !get(load->facts, "libtorch"))
        return false;
    set_load_cause(load, "cannot-open", "%s (%s)", strerror(number), strerrorname_np(number));
    add_fix(load->report, number == EACCES   ? "let the process's user read the file and enter its folders"
                          : number == EISDIR ? "pass the model's file, not its folder"
                                             : "check the path; a relative one starts at the process's "
                                               "working folder");
    return true;
}

bool explain_pointer(const struct load *load)
{
    if (!format_is(load, "git-lfs-pointer"))
        return false;
    int64_t size = get_int(load->file, "pointer.size");
    set_load_cause(load, "git-lfs-pointer",
                   "it is a Git LFS pointer of %s, not the %s%sfile that it stands for",
                   size_phrase(get_int(load->file, "size")), size ? size_phrase(size) : "", size ? " " : "");
    dismiss_weights_only(load);
    advise_clearing_cache(load);
    add_fix(load->report, "in its repository, run `git lfs install` and then `git lfs pull`");
    add_fix(load->report, "in GitHub Actions, give actions/checkout `lfs: true`; from a web page, use the "
                          "download link and not the raw one");
    return true;
}

bool explain_web_page(const struct load *load)
{
    if (!format_is(load, "html") && !get_bool(load->file, "text.error"))
        return false;
    const char *title = get_text(load->file, "text.title");
    set_load_cause(load, "html-page", "it is %s%s, saved in place of the download",
                   format_is(load, "html") ? "an HTML page" : "a server's error message",
                   *title ? phrase(" (\"%s\")", title) : "");
    dismiss_weights_only(load);
    if (!advise_clearing_cache(load) && *load->path)
        add_fix(load->report, "delete %s and download it again, in a browser if need be", load->path);
    if (contains(title, "Google Drive"))
        add_fix(load->report, "Google Drive answers scripts with a warning or a quota page; use gdown or a "
                              "browser");
    add_fix(load->report, "check that the link leads to the file itself (/resolve/ or /raw/, not /blob/) and "
                          "needs no login; `curl -fL` fails instead of saving the page");
    return true;
}

bool explain_empty(const struct load *load)
{
    if (!state_is(load, "empty"))
        return false;
    set_load_cause(load, "empty-file", "it is empty (0 bytes)");
    if (*load->path && !is_being_written(load))
        add_finding(load->report, "why",
                    "a save or a download created it and ended before its first write, "
                    "or it was opened with 'w'");
    advise_replacing(load);
    return true;
}

/* Without the file, or with joblib's arrays, only a reader's own complaint about the missing end will do. */
static bool infer_truncation(const struct load *load)
{
    bool ends_early = load->file ? format_is(load, "joblib") && starts_with(load->message, "EOF: reading")
                                 : contains(load->message, "failed finding central directory") ||
                                       contains(load->message, "pickle data was truncated");
    if (!ends_early)
        return false;
    set_load_cause(load, "truncated-archive", "it ends early");
    add_note(load->report, NOTE_INFERRED, "the cause is taken from the error alone");
    advise_replacing(load);
    return true;
}

/* In the old format, a save that fails to pickle its object has written exactly this much. */
static bool has_only_legacy_header(const struct load *load)
{
    enum { LEGACY_HEADER_BYTES = 137 };
    return format_is(load, "torch-legacy") && get_int(load->file, "size") == LEGACY_HEADER_BYTES;
}

bool explain_truncated(const struct load *load)
{
    if (has_only_legacy_header(load))
        return false;
    if (!state_is(load, "truncated"))
        return infer_truncation(load);
    int64_t offset = get_int(load->file, "offset");
    set_load_cause(load, "truncated-archive", "it is cut off after %" PRId64 " bytes",
                   get_int(load->file, "input_size"));
    add_finding(load->report, "file", "%s%s; %s", get_text(load->file, "title"),
                offset ? phrase(" that starts at byte %" PRId64, offset) : "",
                get_text(load->file, "damage"));
    size_t records = get_int(load->file, "record_count");
    if (records)
        add_finding(load->report, "left", "%s: %s%s", count_phrase(records, "whole record"),
                    list_phrase(get(load->file, "records"), NULL, SIZE_MAX),
                    records > get_count(load->file, "records") ? ", ..." : "");
    advise_replacing(load);
    return true;
}

bool explain_unfinished(const struct load *load)
{
    if (!state_is(load, "unfinished") && !has_only_legacy_header(load))
        return false;
    set_load_cause(load, "unfinished-save", "it was left by a save that did not finish");
    if (has_only_legacy_header(load))
        add_finding(load->report, "file",
                    "it has the header that torch.save writes first, and nothing after it");
    else
        add_finding(load->report, "file", "a well-formed archive of %s, but %s",
                    size_phrase(get_int(load->file, "size")), get_text(load->file, "damage"));
    dismiss_weights_only(load);
    add_fix(load->report,
            "use an earlier checkpoint: downloading this one again will not bring its data back");
    add_fix(load->report, "look for the error in the log of the job that saved it, and mend that save");
    add_fix(load->report, SAVE_ATOMICALLY);
    return true;
}

bool explain_corrupt(const struct load *load)
{
    if (!state_is(load, "corrupt"))
        return false;
    set_load_cause(load, "corrupt-file", "%s", get_text(load->file, "damage"));
    if (contains(get_text(load->file, "damage"), "zipped anew")) {
        add_fix(load->report, "use the original file; or zip the unpacked folder itself, not its contents: "
                              "`zip -r0 model.pt FOLDER`");
        return true;
    }
    dismiss_weights_only(load);
    if (!advise_clearing_cache(load))
        add_fix(load->report,
                "copy it again in binary mode and compare checksums, or use an earlier checkpoint");
    add_fix(load->report, "if several processes save to this name at once, let only one do so");
    add_fix(load->report, "`serialdiag inspect --verify` checks every record, which PyTorch does not");
    return true;
}

static void advise_unpacking(const struct load *load)
{
    static const struct {
        const char *format, *module, *command;
    } compressors[] = {{"gzip", "gzip", "gunzip"}, {"bzip2", "bz2", "bunzip2"}, {"xz", "lzma", "unxz"},
                       {"zstd", NULL, "unzstd"},   {"lz4", NULL, "unlz4"},      {"zlib", NULL, "pigz -dz"}};
    const char *path = *load->path ? load->path : "FILE";
    size_t i = 0;
    while (i < COUNT_OF(compressors) && !format_is(load, compressors[i].format))
        i++;
    if (i == COUNT_OF(compressors) || text_is(load->file, "inside.format", "tar")) {
        add_fix(load->report, "unpack it with `%s %s`, and load the file that comes out",
                i == COUNT_OF(compressors) ? get_text(load->file, "unpacker") : "tar -xf", shell_word(path));
        return;
    }
    /* These tools refuse a name without their own ending, so they read it as a stream. */
    add_fix(load->report, "unpack it first: `%s < %s > unpacked.pt`", compressors[i].command,
            shell_word(path));
    if (compressors[i].module && *load->path && text_is(load->file, "inside.loader", load->api))
        add_fix(load->report, "or unpack it in memory: %s(io.BytesIO(%s.open(%s).read()))", load->api,
                compressors[i].module, python_literal(path));
}

bool explain_wrapped(const struct load *load)
{
    if (!text_is(load->file, "kind", "wrapper"))
        return false;
    const json_t *inside = get(load->file, "inside");
    if (text_is(inside, "kind", "wrapper") && get(inside, "inside"))
        inside = get(inside, "inside");
    bool holds_model = text_is(inside, "kind", "model");
    const char *member = has_text(inside, "name") ? phrase(" (%s)", get_text(inside, "name")) : "";
    set_load_cause(load, "compressed-file", "it is %s%s", get_text(load->file, "title"),
                   holds_model ? phrase(" with %s%s inside", get_text(inside, "title"), member) : "");
    dismiss_weights_only(load);
    if (holds_model && text_is(inside, "format", "joblib"))
        add_fix(load->report, "read it with joblib.load, which unpacks it");
    advise_unpacking(load);
    if (holds_model && load->in_python && !text_is(inside, "loader", load->api))
        advise_loader(load, inside, "unpacked");
    return true;
}

bool explain_no_model(const struct load *load)
{
    /* A program may read a header of its own from an open file before the pickle that follows it. */
    bool has_header = get_bool(load->facts, "load.stream") && is_unpickler(load) &&
                      (is_import_error(load) || error_is(load, "AttributeError"));
    if (!text_is(load->file, "kind", "other") || !state_is(load, "whole") || has_header)
        return false;
    bool is_text = !format_is(load, "unknown");
    set_load_cause(load, is_text ? "wrong-loader" : "unknown", "it is %s (%s), not a model",
                   get_text(load->file, "title"), size_phrase(get_int(load->file, "size")));
    dismiss_weights_only(load);
    if (is_text)
        add_fix(load->report,
                "pass the file with the weights: this may be a configuration or an index that "
                "lies beside it%s",
                format_is(load, "json") ? ", which json.load reads" : "");
    else if (!advise_clearing_cache(load))
        add_fix(load->report, "check the path, and ask what wrote the file: it may be encrypted, or a later "
                              "part of a split download");
    return true;
}
