/*
 * Writes the call of add_safe_globals that lets a file's globals past weights_only.
 */
#include <ctype.h>

#include "tools/checkpoint/checkpoint.h"

/* From then on an object can be allowed under another name than its own. */
enum { FIRST_WITH_ALIASES = VERSION(2, 6) };

bool is_dotted_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!isalnum((uint8_t)*c) && *c != '_' && *c != '.' && !(*c & 0x80))
            return false;
    return *name;
}

/* NULL unless the name is from the part of NumPy that version 2 renamed. */
static const char *within_numpy_core(const char *name)
{
    bool is_core = starts_with(name, "numpy.core.") || starts_with(name, "numpy._core.");
    return is_core ? strchr(name + strlen("numpy."), '.') : NULL;
}

/* weights_only goes by the name in the file, and NumPy and Python have each moved some. */
static bool may_have_moved(const char *name, struct reader_versions reader)
{
    if (within_numpy_core(name))
        return !reader.numpy || starts_with(name, "numpy._core.") != (reader.numpy >= VERSION(2, 0));
    if (starts_with(name, "pathlib."))
        return !reader.python || starts_with(name, "pathlib._local.") != (reader.python == VERSION(3, 13));
    return false;
}

static bool needs_alias(const char *name, struct reader_versions reader)
{
    return may_have_moved(name, reader) && (reader.python || reader.torch >= FIRST_WITH_ALIASES);
}

bool checkpoint_can_allow(const json_t *global, struct reader_versions reader)
{
    const char *name = get_text(global, "name");
    return !get_bool(global, "never") && is_dotted_name(name) &&
           (reader.torch >= FIRST_WITH_ALIASES || !needs_alias(name, reader));
}

/* torch.optim deletes the names of the modules that its optimizers come from. */
static bool is_optimizer_module(const char *module)
{
    return starts_with(module, "torch.optim.") && !ends_with(module, ".lr_scheduler") &&
           !ends_with(module, ".swa_utils");
}

static void append_expression(struct text *code, const json_t *global, struct reader_versions reader)
{
    const char *name = get_text(global, "name"), *module = get_text(global, "module");
    const char *inner = strlen(name) > strlen(module) ? name + strlen(module) + 1 : name;
    if (equal(module, "__main__") || equal(module, "builtins"))
        text_append(code, inner);
    else if (is_optimizer_module(module))
        text_printf(code, "torch.optim.%s", inner);
    else if (starts_with(name, "pathlib."))
        text_printf(code, "pathlib.%s", inner);
    else if (within_numpy_core(name) && reader.numpy)
        text_printf(code, "numpy.%s%s", reader.numpy >= VERSION(2, 0) ? "_core" : "core",
                    within_numpy_core(name));
    else
        text_append(code, name);
}

/* NULL if the module needs no import of its own. */
static const char *import_for(const char *module)
{
    if (equal(module, "__main__") || equal(module, "builtins") || equal(module, "torch") ||
        starts_with(module, "torch.nn.modules.") || starts_with(module, "torch.optim.") ||
        starts_with(module, "torch._C"))
        return NULL;
    if (starts_with(module, "pathlib."))
        return "pathlib";
    return within_numpy_core(module) || equal(module, "numpy.dtypes") ? "numpy" : module;
}

char *checkpoint_allowing_code(const json_t *blocked, struct reader_versions reader)
{
    AUTO_JSON json_t *imported = new_object();
    AUTO_TEXT struct text imports = {0}, names = {0};
    for_each_item(global, blocked) {
        const char *name = get_text(global, "name"), *module = import_for(get_text(global, "module"));
        if (!checkpoint_can_allow(global, reader))
            return NULL;
        if (module && !json_object_get(imported, module)) {
            text_printf(&imports, "%s%s", imports.length ? ", " : "import ", module);
            put_bool(imported, module, true);
        }
        text_printf(&names, "%s%s", global_index ? ", " : "", needs_alias(name, reader) ? "(" : "");
        append_expression(&names, global, reader);
        if (needs_alias(name, reader))
            text_printf(&names, ", '%s')", name);
    }
    if (!names.length)
        return NULL;
    return format_string("%s%storch.serialization.add_safe_globals([%s])", text_string(&imports),
                         imports.length ? "; " : "", text_string(&names));
}
