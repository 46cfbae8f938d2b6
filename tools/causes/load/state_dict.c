/* The few facts behind the many keys of a failed load_state_dict (agent/python/load/state_dict.c). */
#include "tools/causes/load/keys.h"
#include "tools/causes/load/load.h"

#define CAUSE "state-dict-mismatch"

enum { MAX_GROUPS = 6, MAX_SHAPES = 6, MAX_KEYS_IN_DETAILS = 200 };

/* How one table of the checkpoint fits the model, once its keys have been renamed. */
struct fit {
    const json_t *table;
    json_t *keys, *renamings;
    size_t common;
};

static void fit_deinit(struct fit *fit)
{
    json_decref(fit->keys);
    json_decref(fit->renamings);
}

static json_t *keys_of(const json_t *entries)
{
    json_t *keys = new_object();
    for_each_item(entry, entries)
        put(keys, get_text(entry, "key"),
            get(entry, "shape") ? json_incref(get(entry, "shape")) : json_null());
    return keys;
}

/* BatchNorm does without it, for the sake of old checkpoints. */
static bool is_optional(const char *key)
{
    return ends_with(key, "num_batches_tracked");
}

/* PyTorch's own lists decide, since some layers save what is neither a parameter nor a buffer. */
static json_t *wanted_keys(const json_t *facts)
{
    const json_t *state = get(facts, "state_dict");
    AUTO_JSON json_t *members = keys_of(get(state, "model"));
    if (!get(state, "missing") || !text_is(facts, "error.type", "RuntimeError"))
        return TAKE(members);
    AUTO_JSON json_t *accepted = keys_of(get(json_array_get(get(state, "tables"), 0), "entries"));
    for_each_item(key, get(state, "unexpected"))
        json_object_del(accepted, as_text(key));
    json_t *wanted = new_object(), *shape;
    const char *name;
    for_each_item(key, get(state, "missing"))
        put(wanted, as_text(key), json_null());
    json_object_foreach(accepted, name, shape)
        if (strchr(name, '.') || !json_is_null(shape))
            put(wanted, name, json_null());
    json_object_foreach(members, name, shape)
        if (json_object_get(wanted, name) || is_optional(name))
            json_object_set(wanted, name, shape);
    return wanted;
}

static struct fit best_fit(const json_t *state, const json_t *wanted, json_t *rivals)
{
    struct fit best = {0};
    for_each_item(table, get(state, "tables")) {
        struct fit fit = {table, .keys = keys_of(get(table, "entries"))};
        fit.renamings = rename_keys(fit.keys, wanted);
        fit.common = count_common_keys(fit.keys, wanted);
        if (best.table && fit.common && fit.common == best.common)
            list_add(rivals, get_text(table, "path"));
        if (best.table && fit.common <= best.common) {
            fit_deinit(&fit);
            continue;
        }
        json_array_clear(rivals);
        fit_deinit(&best);
        best = fit;
    }
    return best;
}

static const char *origin_of(const char *prefix)
{
    static const struct {
        const char *prefix, *origin;
    } origins[] = {
        {"_orig_mod.", "torch.compile"},
        {"module.", "DataParallel or DistributedDataParallel"},
        {"module._orig_mod.", "DistributedDataParallel and torch.compile"},
        {"_orig_mod.module.", "torch.compile and DistributedDataParallel"},
        {"_checkpoint_wrapped_module.", "activation checkpointing"},
        {"_fsdp_wrapped_module.", "FSDP"},
        {"_forward_module.", "Lightning's wrapper"},
        {"_module.", "Opacus"},
        {"base_model.model.", "PEFT"},
        {"base_layer.", "PEFT"},
    };
    for (size_t i = 0; i < COUNT_OF(origins); i++)
        if (equal(prefix, origins[i].prefix))
            return origins[i].origin;
    return NULL;
}

static const char *renaming_phrase(const json_t *renaming)
{
    const char *from = get_text(renaming, "from"), *to = get_text(renaming, "to");
    const char *keys = count_phrase(get_int(renaming, "count"), "key"),
               *origin = origin_of(*from ? from : to);
    const char *why = origin ? phrase(" (from %s)", origin) : "";
    if (*from && *to)
        return phrase("%s in the checkpoint is %s in the model (%s)", python_literal(from),
                      python_literal(to), keys);
    if (*from)
        return phrase("the checkpoint has %s %s %s%s", python_literal(from),
                      get_bool(renaming, "anywhere") ? "in" : "before", keys, why);
    return phrase("the model has %s before %s%s", python_literal(to), keys, why);
}

static const char *renaming_code(const json_t *renaming, const char *source, bool is_selection)
{
    const char *from = get_text(renaming, "from"), *to = get_text(renaming, "to");
    const char *old = python_literal(from), *new = python_literal(to);
    if (get_bool(renaming, "anywhere"))
        return phrase("{('.' + k).replace(%s, '.')[1:]: v for k, v in %s.items()}",
                      python_literal(phrase(".%s", from)), source);
    if (!*from)
        return is_selection ? phrase("{%s + k: v for k, v in %s.items()}", new, source)
                            : phrase("{k if k in wanted else %s + k: v for k, v in %s.items()}", new, source);
    const char *key = phrase("%sk[%zu:]", *to ? phrase("%s + ", new) : "", strlen(from));
    return is_selection
               ? phrase("{%s: v for k, v in %s.items() if k.startswith(%s)}", key, source, old)
               : phrase("{%s if k.startswith(%s) else k: v for k, v in %s.items()}", key, old, source);
}

/* The first parts of the key that no key of `others` has: the layer that is missing as a whole. */
static const char *group_of(const char *key, const json_t *other_prefixes)
{
    for (const char *dot = key; (dot = strchr(dot, '.')); dot++) {
        AUTO_FREE char *prefix = must(strndup(key, dot + 1 - key));
        if (!json_object_get(other_prefixes, prefix))
            return phrase("%s*", prefix);
    }
    return key;
}

static json_t *prefixes_of(const json_t *keys)
{
    json_t *prefixes = new_object(), *shape;
    const char *key;
    json_object_foreach((json_t *)keys, key, shape)
        for (const char *dot = key; !is_optional(key) && (dot = strchr(dot, '.')); dot++)
            json_object_setn_new(prefixes, key, dot + 1 - key, json_true());
    return prefixes;
}

/* The keys that only one side has. */
struct surplus {
    json_t *keys, *groups;
};

static void surplus_deinit(struct surplus *surplus)
{
    json_decref(surplus->keys);
    json_decref(surplus->groups);
}

static struct surplus surplus_of(const json_t *keys, const json_t *others)
{
    struct surplus surplus = {new_array(), new_array()};
    AUTO_JSON json_t *prefixes = prefixes_of(others);
    AUTO_JSON json_t *seen = new_object();
    const char *key;
    json_t *shape;
    json_object_foreach((json_t *)keys, key, shape) {
        if (json_object_get(others, key) || is_optional(key))
            continue;
        push(surplus.keys, new_text(key));
        const char *group = group_of(key, prefixes);
        if (!json_object_get(seen, group))
            push(surplus.groups, new_text(group));
        put_bool(seen, group, true);
    }
    return surplus;
}

static const char *shape_phrase(const json_t *shape)
{
    AUTO_TEXT struct text sizes = {0};
    for_each_item(size, shape)
        text_printf(&sizes, "%s%lld", size_index ? ", " : "", json_integer_value(size));
    return phrase("[%s]", text_string(&sizes));
}

/* One changed setting changes one size in many tensors. */
static const char *difference_phrase(const json_t *saved, const json_t *wanted)
{
    json_int_t from = -1, to = -1;
    bool is_one_size = json_array_size(saved) == json_array_size(wanted);
    for_each_item(size, saved) {
        json_int_t a = json_integer_value(size), b = json_integer_value(json_array_get(wanted, size_index));
        if (a == b)
            continue;
        is_one_size &= from < 0 || (from == a && to == b);
        from = a;
        to = b;
    }
    return is_one_size
               ? phrase("a size of %lld in the checkpoint is %lld in the model", from, to)
               : phrase("%s in the checkpoint is %s in the model", shape_phrase(saved), shape_phrase(wanted));
}

/* From each difference to the keys that have it. */
static json_t *shape_differences(const json_t *keys, const json_t *wanted)
{
    json_t *differences = new_object(), *shape;
    const char *key;
    json_object_foreach((json_t *)keys, key, shape)
        if (!same_shape(shape, json_object_get(wanted, key)))
            push(array_at(differences, difference_phrase(shape, json_object_get(wanted, key))),
                 new_text(key));
    return differences;
}

/* Some names give away the feature that only one side uses. */
static void explain_feature(const json_t *keys, const char *side, json_t *report)
{
    static const struct {
        const char *part, *feature;
    } features[] = {
        {"weight_g", "weight_norm"},
        {"weight_u", "spectral_norm"},
        {"_mask", "pruning or a mask buffer"},
        {"parametrizations.", "parametrizations"},
        {"lora_", "LoRA adapters"},
        {"_packed_params", "quantization"},
        {"position_ids", "a position_ids buffer, as transformers before 4.31 saved it"},
        {"total_ops", "thop's counters"},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        bool found = false;
        for_each_item(key, keys)
            found |= contains(as_text(key), features[i].part);
        if (found)
            add_finding(report, "why", "going by the names, only the %s has %s", side, features[i].feature);
    }
}

static void list_surplus(const struct surplus *surplus, const char *label, const char *side, json_t *clauses,
                         json_t *report)
{
    size_t count = json_array_size(surplus->keys);
    if (!count)
        return;
    const char *groups = list_phrase(surplus->groups, NULL, MAX_GROUPS);
    add_finding(report, label, "%s only in the %s: %s", count_phrase(count, "key"), side, groups);
    list_add(clauses, phrase("only the %s has %s", side, list_phrase(surplus->groups, NULL, 2)));
    explain_feature(surplus->keys, side, report);
    json_t *listed = array_at(object_at(report, "details"), label);
    for_each_item(key, surplus->keys)
        if (key_index < MAX_KEYS_IN_DETAILS)
            push(listed, json_incref(key));
}

static void list_differences(json_t *differences, json_t *clauses, json_t *report)
{
    size_t count = 0;
    const char *difference;
    json_t *keys;
    json_object_foreach(differences, difference, keys) {
        if (count == 0)
            list_add(clauses, difference);
        if (count++ < MAX_SHAPES)
            add_finding(report, "shape", "%s: %s", difference, list_phrase(keys, NULL, 3));
    }
    if (count > MAX_SHAPES)
        add_finding(report, "shape", "and %zu more differences", count - MAX_SHAPES);
}

/* Returns the expression for the table with its keys renamed. */
static const char *list_renamings(const struct fit *fit, const char *source, bool selects, json_t *clauses,
                                  json_t *report)
{
    for_each_item(renaming, fit->renamings) {
        if (json_array_size(clauses))
            add_finding(report, "keys", "%s", renaming_phrase(renaming));
        list_add(clauses, renaming_phrase(renaming));
        source = renaming_code(renaming, source, selects);
        if (has_text(renaming, "from") && has_text(renaming, "to"))
            add_note(report, NOTE_INFERRED, "that %s became %s is inferred from names and shapes",
                     get_text(renaming, "from"), get_text(renaming, "to"));
    }
    put_copy(object_at(report, "details"), "renamings", fit->renamings);
    return source;
}

static void advise_on_rest(bool has_surplus, const json_t *differences, bool unrelated, json_t *report)
{
    if (unrelated) {
        add_fix(report,
                "check that this is the checkpoint of this model; strict=False would load nothing, silently");
        return;
    }
    if (has_surplus || json_object_size(differences))
        add_fix(report, "build the model with the settings and the code that it was trained with");
    if (json_object_size(differences))
        add_fix(report,
                "to train the differing layers anew, delete their keys and pass strict=False, which alone "
                "does not excuse a shape");
    else if (has_surplus)
        add_fix(report,
                "if the difference is intended, pass strict=False: what the checkpoint lacks keeps its "
                "initial values");
}

static bool explain_fit(const json_t *facts, const json_t *wanted, json_t *report)
{
    const json_t *state = get(facts, "state_dict");
    AUTO_JSON json_t *rivals = new_array();
    AUTO_JSON json_t *clauses = new_array();
    AUTO(fit_deinit) struct fit fit = best_fit(state, wanted, rivals);
    const char *given = has_text(state, "given_name") ? get_text(state, "given_name") : "checkpoint";
    const char *path = get_text(fit.table, "path"), *model = root_name(facts, "model");
    bool is_module = get_bool(fit.table, "module");
    const char *source = phrase("%s%s%s", given, path, is_module ? ".state_dict()" : "");
    if (*path || is_module) {
        put_text(object_at(report, "details"), "path", path);
        list_add(clauses, *path ? phrase("the weights are nested in %s", path)
                                : "it was given a whole model and not its state_dict");
        add_finding(report, "weights", "they are in %s%s", source,
                    json_array_size(rivals)
                        ? phrase("; %s would fit too", list_phrase(rivals, NULL, MAX_GROUPS))
                        : "");
    }
    /* One renaming that yields every key of the model picks a part out of something larger. */
    const json_t *only = json_array_size(fit.renamings) == 1 ? json_array_get(fit.renamings, 0) : NULL;
    bool selects = only && !get_bool(only, "anywhere") && (size_t)get_int(only, "count") >= fit.common;
    const char *code = list_renamings(&fit, source, selects, clauses, report);
    if (json_array_size(clauses)) {
        const char *setup = contains(code, " in wanted ") ? phrase("wanted = %s.state_dict(); ", model) : "";
        put_format(object_at(report, "details"), "code", "%s%s.load_state_dict(%s)", setup, model, code);
        add_fix(report, "%s", get_text(report, "details.code"));
    }
    if (only && origin_of(get_text(only, "from")))
        add_fix(report, "when saving, take the state_dict of the model inside the wrapper");

    AUTO(surplus_deinit) struct surplus lacking = surplus_of(wanted, fit.keys);
    AUTO(surplus_deinit) struct surplus extra = surplus_of(fit.keys, wanted);
    AUTO_JSON json_t *differences = shape_differences(fit.keys, wanted);
    if (!fit.common)
        list_add(clauses, "they have no key in common");
    list_differences(differences, clauses, report);
    list_surplus(&lacking, "missing", "model", clauses, report);
    list_surplus(&extra, "extra", "checkpoint", clauses, report);
    if (!json_array_size(clauses))
        return false;
    bool dropped = selects && json_array_size(extra.keys) && (size_t)get_int(only, "count") == fit.common;
    advise_on_rest(json_array_size(lacking.keys) || (json_array_size(extra.keys) && !dropped), differences,
                   !fit.common, report);
    set_cause(report, CAUSE, "load_state_dict cannot fill `%s`: %s%s",
              root_name(facts, get_text(state, "model_type")), as_text(json_array_get(clauses, 0)),
              json_array_size(clauses) > 1 ? "; and more" : "");
    return true;
}

static bool explain_state_dict(const json_t *facts, json_t *report)
{
    const json_t *state = get(facts, "state_dict");
    if (!get(state, "tables"))
        return false;
    if (text_is(state, "given_type", "str") || ends_with(get_text(state, "given_type"), "Path")) {
        set_cause(report, CAUSE, "load_state_dict was given a path and not the weights in that file");
        add_fix(report, "%s.load_state_dict(torch.load(path))", root_name(facts, "model"));
        return true;
    }
    if (!get_count(state, "missing") && get_count(state, "tables") == 1 &&
        !get_count(json_array_get(get(state, "tables"), 0), "entries")) {
        set_cause(report, CAUSE, "load_state_dict was given a %s and not a state_dict",
                  get_text(state, "given_type"));
        add_fix(report, "pass the dict of tensors that state_dict() returned when the model was saved");
        return true;
    }
    if (get_bool(state, "cut_short"))
        add_note(report, NOTE_LIMIT, "there are too many keys to compare them all");
    AUTO_JSON json_t *wanted = wanted_keys(facts);
    return explain_fit(facts, wanted, report);
}

static const struct cause_family state_dicts = {RANK_VALUES, explain_state_dict};
REGISTER(cause_family, state_dicts);
