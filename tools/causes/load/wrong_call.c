/* The file is good, but this call cannot read it, or not in the way in which it was made. */
#include <inttypes.h>

#include "tools/causes/load/load.h"

static bool wants_torchscript(const struct load *load)
{
    return contains(load->api, "jit");
}

static bool reads_format(const struct load *load)
{
    if (is_unpickler(load))
        return format_is(load, "pickle") || (format_is(load, "joblib") && equal(load->api, "joblib.load"));
    if (wants_torchscript(load))
        return format_is(load, "torchscript") || format_is(load, "flatbuffer");
    if (starts_with(load->api, "safetensors."))
        return format_is(load, "safetensors");
    return text_is(load->file, "loader", load->api);
}

static bool is_whole_model(const struct load *load)
{
    return text_is(load->file, "kind", "model") && !has_text(load->file, "damage");
}

bool explain_text_mode(const struct load *load)
{
    if (!get_bool(load->facts, "load.text_mode"))
        return false;
    set_load_cause(load, "text-mode", "it was opened as text");
    add_fix(load->report, "open it with 'rb'");
    return true;
}

/* The archive is whole, so a zip reader that finds none has looked in the wrong place. */
static bool lost_its_way(const struct load *load)
{
    static const char *const complaints[] = {"failed finding central directory", "not a ZIP archive",
                                             "istream reader failed", "Unrecognized data format"};
    for (size_t i = 0; i < COUNT_OF(complaints); i++)
        if (contains(load->message, complaints[i]))
            return true;
    return false;
}

/* Whether the loader started to read somewhere else than at the start of the model. */
static bool started_elsewhere(const struct load *load)
{
    const json_t *facts = load->facts;
    int64_t position = get_int(facts, "input.position"), size = get_int(load->file, "input_size");
    if (is_unpickler(load))
        return error_is(load, "EOFError") && position == size;
    if (lost_its_way(load))
        return true;
    if (!equal(load->api, "torch.load"))
        return get_int(load->file, "offset") > 0;
    if (!get_bool(facts, "load.legacy_route") || get_bool(facts, "load.past_header"))
        return false;
    if (!format_is(load, "torch-legacy"))
        return !format_is(load, "torch-tar");
    /* Where weights_only refuses the old format, it does so without reading. */
    return load->torch <= LAST_WITH_TORCHSCRIPT || position != get_int(load->file, "offset");
}

static bool explain_preamble(const struct load *load)
{
    int64_t offset = get_int(load->file, "offset");
    set_load_cause(load, "stream-position", "%s starts at byte %" PRId64 " of it, after other data",
                   get_text(load->file, "title"), offset);
    if (load->in_python)
        add_fix(load->report, "open it as f, call f.seek(%" PRId64 "), and load io.BytesIO(f.read())",
                offset);
    if (*load->path)
        add_fix(load->report, "cut off what comes first: `tail -c +%" PRId64 " %s > model.pt`", offset + 1,
                shell_word(load->path));
    return true;
}

bool explain_position(const struct load *load)
{
    const json_t *facts = load->facts;
    /* torch.jit.load hands libtorch only what lies after the position. */
    bool read_a_part = load->file && get(facts, "libtorch") && get_bool(facts, "load.stream") &&
                       get_int(load->file, "input_size") < get_int(facts, "input.size") &&
                       !text_is(load->file, "kind", "model");
    if (!read_a_part && !(is_whole_model(load) && reads_format(load) && started_elsewhere(load)))
        return false;
    if (get_int(load->file, "offset") && !is_unpickler(load) && !read_a_part) {
        dismiss_weights_only(load);
        return explain_preamble(load);
    }
    if (!get_bool(facts, "load.stream") || get_bool(facts, "load.text_mode"))
        return false;
    bool at_end = read_a_part ? !get_int(load->file, "size")
                              : get_int(facts, "input.position") == get_int(load->file, "input_size");
    set_load_cause(load, "stream-position", "its position was %s",
                   at_end ? "at the end, where writing or an earlier read left it" : "not at the start");
    if (read_a_part)
        json_object_del(get(load->report, "file"), "state");
    else
        add_finding(load->report, "file", "it holds %s of %s, whole", get_text(load->file, "title"),
                    size_phrase(get_int(load->file, "size")));
    dismiss_weights_only(load);
    add_fix(load->report, "call seek(0) on it before loading");
    if (is_unpickler(load))
        add_fix(load->report, "if it is read one pickle after another, there are no more: stop at EOFError");
    return true;
}

static void advise_without_torchscript(const struct load *load)
{
    add_fix(load->report, "read it with torch.jit.load on PyTorch 2.15, the last that has TorchScript: "
                          "pip install 'torch<2.16'");
    add_fix(load->report, "for 2.16 and later, export the original model with torch.export.export and "
                          "torch.export.save, and read that with torch.export.load");
}

bool explain_torchscript_removed(const struct load *load)
{
    if (!format_is(load, "torchscript") || load->torch <= LAST_WITH_TORCHSCRIPT || wants_torchscript(load))
        return false;
    set_load_cause(load, "torchscript-removed",
                   "it is a TorchScript archive, which no public call of PyTorch %s reads",
                   get_text(load->facts, "environment.torch"));
    advise_without_torchscript(load);
    return true;
}

void advise_loader(const struct load *load, const json_t *format, const char *name)
{
    const char *loader = get_text(format, "loader"), *argument = *name ? python_literal(name) : "buffer";
    if (text_is(format, "format", "torchscript") && load->torch > LAST_WITH_TORCHSCRIPT)
        advise_without_torchscript(load);
    else if (text_is(format, "format", "torch-export") && load->torch && load->torch < VERSION(2, 1))
        add_fix(load->report, "upgrade to the PyTorch that wrote it, and read it with torch.export.load");
    else if (text_is(format, "format", "pickle"))
        add_fix(load->report, "read it with pickle.load(%s), if you trust it: a pickle can run any code",
                *name ? phrase("open(%s, 'rb')", argument) : argument);
    else if (text_is(format, "format", "safetensors") && !*name)
        add_fix(load->report, "read it with safetensors.torch.load(data), or its file with load_file(path)");
    else if (*loader)
        add_fix(load->report, "read it with %s(%s)", loader, argument);
    else
        add_fix(load->report, "read it with the runtime that it was made for");
}

static void advise_making_torchscript(const struct load *load)
{
    bool is_weights = text_is(load->file, "loader", "torch.load") || format_is(load, "safetensors");
    add_fix(load->report,
            "to get TorchScript%s, %s, and save it with torch.jit.script(model).save(path) or "
            "torch.jit.trace(model, example).save(path)",
            load->torch > LAST_WITH_TORCHSCRIPT ? " (on PyTorch 2.15 or older)" : "",
            is_weights ? phrase("build the model in Python, fill it from %s", get_text(load->file, "loader"))
                       : "go back to the original model");
}

bool explain_wrong_loader(const struct load *load)
{
    /* torch.load runs a plain pickle before it notices, and the right call would stop at the same tensor. */
    if (!is_whole_model(load) || reads_format(load) || get_bool(load->facts, "load.placing"))
        return false;
    const char *writer = get_text(load->file, "writer");
    set_load_cause(load, "wrong-loader", "it is %s%s", get_text(load->file, "title"),
                   *writer ? phrase(", written by %s", writer) : "");
    add_finding(load->report, "file", "%s, with no sign of damage: the error is that of the wrong reader",
                size_phrase(get_int(load->file, "size")));
    /* Without weights_only, torch.load passes these on by itself. */
    if (!format_is(load, "torchscript"))
        dismiss_weights_only(load);
    if (load->in_python)
        advise_loader(load, load->file, load->path);
    if (wants_torchscript(load))
        advise_making_torchscript(load);
    return true;
}

static bool explain_mmap(const struct load *load)
{
    if (!format_is(load, "torch-legacy") || !starts_with(load->message, "mmap can only"))
        return false;
    set_load_cause(load, "legacy-format", "it is %s, which mmap cannot map", get_text(load->file, "title"));
    add_fix(load->report, "load it once without mmap=True, and save it again with torch.save");
    return true;
}

bool explain_legacy_format(const struct load *load)
{
    bool refused = false;
    for_each_item(problem, get(load->verdict, "problems"))
        refused |= text_is(problem, "cause", "legacy-format");
    if (!refused)
        return explain_mmap(load);
    set_load_cause(load, "legacy-format", "it is %s, which weights_only refuses in PyTorch %s",
                   get_text(load->file, "title"), get_text(load->facts, "environment.torch"));
    const json_t *others = get(load->verdict, "blocked");
    if (format_is(load, "torch-legacy"))
        add_finding(load->report, "file", "it is whole, and names %s",
                    json_array_size(others)
                        ? phrase("more than tensors: %s", list_phrase(others, "name", MAX_LINES))
                        : "nothing but tensors and plain containers");
    put_copy(object_at(load->report, "details"), "blocked", others);
    const char *argument = *load->path ? python_literal(load->path) : "buffer";
    add_fix(load->report,
            "if you trust its source, convert it once: torch.save(torch.load(%s, "
            "weights_only=False), 'converted.pt'); that load can run any code in the file",
            argument);
    if (format_is(load, "torch-legacy") && !json_array_size(others))
        add_fix(load->report,
                "or convert it without that risk on PyTorch 2.15, where weights_only still reads it");
    return true;
}
