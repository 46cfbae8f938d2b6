/* A distributed checkpoint's call failed, and no damaged file or refused write explains it. */
#include "tools/causes/load/load.h"
#include "tools/causes/state_dict/fit.h"

#define PARTIAL_LOAD "planner=DefaultLoadPlanner(allow_partial_load=True)"

static const char *entry_of(const char *key)
{
    return text_before(key, ".");
}

/* A load may leave saved keys unread, so they matter only beside one that was not found. */
static void drop_unasked(json_t *saved, const json_t *wanted)
{
    AUTO_JSON json_t *incomplete = new_object(), *all = json_copy(saved);
    const char *key;
    json_t *shape;
    json_object_foreach((json_t *)wanted, key, shape)
        if (!json_object_get(saved, key))
            put_bool(incomplete, entry_of(key), true);
    json_object_foreach(all, key, shape)
        if (!json_object_get(wanted, key) && !json_object_get(incomplete, entry_of(key)))
            json_object_del(saved, key);
}

static void drop_absent(json_t *wanted, const json_t *saved)
{
    const char *key;
    json_t *shape;
    AUTO_JSON json_t *all = json_copy(wanted);
    json_object_foreach(all, key, shape)
        if (!json_object_get(saved, key))
            json_object_del(wanted, key);
}

static bool lacks_only_optimizer_state(const json_t *saved, const json_t *wanted)
{
    const char *key;
    json_t *shape;
    json_object_foreach((json_t *)wanted, key, shape)
        if (!json_object_get(saved, key) && !contains(key, ".state.") && !starts_with(key, "state."))
            return false;
    return true;
}

/* A partial load suits new layers. Where saved keys are left over too, it would lose trained weights. */
static void advise_partial_load(const struct mismatch *mismatch)
{
    size_t common = mismatch->common;
    if (common == json_object_size(mismatch->wanted) || common < json_object_size(mismatch->keys) ||
        json_array_size(mismatch->renamings) || !have_same_shapes(mismatch->keys, mismatch->wanted))
        return;
    if (lacks_only_optimizer_state(mismatch->keys, mismatch->wanted))
        add_finding(mismatch->report, "why",
                    "an optimizer saves no state for a parameter without a gradient");
    json_array_clear(get(mismatch->report, "cause.fixes"));
    add_fix(mismatch->report, "if these are new and may keep their initial values, pass " PARTIAL_LOAD
                              ", after `from torch.distributed.checkpoint import DefaultLoadPlanner`");
    add_fix(mismatch->report, "otherwise " BUILD_AS_TRAINED);
}

static bool explain_keys(const json_t *facts, json_t *report)
{
    const json_t *state = get(facts, "state_dict");
    AUTO_JSON json_t *wanted = keys_of(get(state, "model")), *saved = keys_of(get(state, "saved"));
    if (get_bool(state, "lenient"))
        drop_absent(wanted, saved);
    bool has_all = count_common_keys(saved, wanted) == json_object_size(wanted);
    if (has_all && have_same_shapes(saved, wanted))
        return false;
    AUTO_JSON json_t *renamings = has_all ? new_array() : rename_keys(saved, wanted);
    AUTO_JSON json_t *clauses = new_array(), *sorts = new_object();
    const struct mismatch mismatch = {.facts = facts,
                                      .wanted = wanted,
                                      .keys = saved,
                                      .renamings = renamings,
                                      .common = count_common_keys(saved, wanted),
                                      .clauses = clauses,
                                      .sorts = sorts,
                                      .report = report};
    if (mismatch.common)
        drop_unasked(saved, wanted);
    explain_renamings(&mismatch);
    explain_leftovers(&mismatch);
    if (json_array_size(renamings))
        advise_saved_names(&mismatch);
    combine_advice(report, sorts);
    if (mismatch.common) {
        advise_partial_load(&mismatch);
    } else {
        json_array_clear(get(report, "cause.fixes"));
        add_fix(report, "check that this is the checkpoint of this model; a partial load would load nothing");
    }
    if (json_array_size(clauses))
        set_cause(report, MISMATCH, "%s cannot load %s: %s", get_text(report, "api"), checkpoint_name(facts),
                  as_text(json_array_get(clauses, 0)));
    return json_array_size(clauses);
}

static long long first_failed_rank(const json_t *facts)
{
    return json_integer_value(json_array_get(get(facts, "ranks.failed"), 0));
}

/* With pipeline stages, or a loader's state for each rank, the keys that do not fit are another rank's. */
static bool explain_keys_by_error(const json_t *facts, json_t *report)
{
    if (!has_sign(error_of(facts), SIGN_PLANNED_KEY_UNFIT))
        return false;
    set_cause(report, MISMATCH, "%s cannot load %s: it does not fit what rank %lld asks for",
              get_text(report, "api"), checkpoint_name(facts), first_failed_rank(facts));
    put_copy(object_at(report, "details"), "key", get(facts, "ranks.key"));
    add_finding(report, "key", "%s is absent from it, or has another size", get_text(facts, "ranks.key"));
    if (get_bool(facts, "state_dict.cut_short"))
        add_note(report, NOTE_LIMIT, "there are too many keys to compare them all");
    add_fix(report, "build the state as it was saved: the same model and, where ranks have entries of their "
                    "own, the same number of ranks");
    return true;
}

static bool explain_other_machine(const json_t *facts, json_t *report)
{
    bool is_absent = text_is(facts, "error.type", "FileNotFoundError");
    bool lacks_metadata =
        get(facts, "state_dict") && (is_absent || has_sign(error_of(facts), SIGN_METADATA_UNREAD));
    bool lacks_data = is_absent && text_is(facts, "ranks.step", "read") &&
                      text_is(facts, "checkpoint_folder.state", "whole");
    if (!lacks_metadata && !lacks_data)
        return false;
    set_cause(report, "incomplete-checkpoint",
              "%s cannot load %s: rank %lld cannot read %s that this rank has", get_text(report, "api"),
              checkpoint_name(facts), first_failed_rank(facts), lacks_metadata ? "the .metadata" : "a file");
    add_fix(report, "give every rank the same folder: one that their machines share, or on each machine a "
                    "copy with the files of all ranks and rank 0's .metadata");
    return true;
}

static bool explain_other_path(const json_t *facts, json_t *report)
{
    const json_t *path = get(facts, "not_distributed");
    const char *api = get_text(report, "api"), *name = checkpoint_name(facts);
    if (!path)
        return false;
    if (!has_text(path, "title")) {
        set_cause(report, "cannot-open", "%s cannot open %s: it does not exist", api, name);
        add_fix(report, "check the path, and that every rank's machine has that folder");
    } else if (has_text(path, "newest_whole")) {
        set_cause(report, "wrong-loader", "%s cannot load %s: the checkpoints lie inside it", api, name);
        add_fix(report, "load the newest whole checkpoint in its place: %s",
                python_literal(get_text(path, "newest_whole")));
    } else if (has_text(path, "folder")) {
        set_cause(report, "wrong-loader", "%s cannot load %s: it is one file of a checkpoint", api, name);
        add_fix(report, "give it the folder: %s", python_literal(get_text(path, "folder")));
    } else if (has_text(path, "loader")) {
        set_cause(report, "wrong-loader", "%s cannot load %s: it is %s", api, name, get_text(path, "title"));
        add_fix(report, "read it with %s", get_text(path, "loader"));
    } else {
        set_cause(report, "incomplete-checkpoint",
                  "%s cannot load %s: it holds no .metadata and no .distcp file", api, name);
        advise_newest_whole(facts, report);
        add_fix(report, "check the path, and look in the log of the job that was to save there");
    }
    return true;
}

/* FileSystemWriter can write this format, but FileSystemReader gives every piece to torch.load. */
static bool explain_tensor_format(const json_t *facts, json_t *report)
{
    if (!text_is(facts, "ranks.step", "read") || !has_text(facts, "checkpoint_folder.tensor_format"))
        return false;
    set_cause(report, "wrong-loader",
              "%s cannot load %s: its tensors were saved with SerializationFormat.SAFETENSORS",
              get_text(report, "api"), checkpoint_name(facts));
    add_fix(report, "for the tensors, run %s, and load that with safetensors.torch.load_file",
            extract_command(checkpoint_name(facts), ""));
    add_fix(report, "leave serialization_format out where you create the FileSystemWriter");
    return true;
}

static bool explain_entry_class(const json_t *facts, json_t *report)
{
    return text_is(facts, "ranks.step", "read") &&
           explain_missing_class(&(struct load){.facts = facts,
                                                .report = report,
                                                .error = error_of(facts),
                                                .api = get_text(facts, "api"),
                                                .path = "",
                                                .name = checkpoint_name(facts),
                                                .torch = torch_version(facts),
                                                .in_python = true});
}

static bool explain_distributed_call(const json_t *facts, json_t *report)
{
    if (!get(facts, "ranks"))
        return false;
    if (get_bool(facts, "ranks.reported")) {
        set_unrelated(report);
        return true;
    }
    put_copy(object_at(report, "details"), "failed_ranks", get(facts, "ranks.failed"));
    if (!text_is(facts, "operation", "load"))
        return false;
    if (has_text(facts, "restore.path"))
        put_text(object_at(report, "file"), "path", checkpoint_name(facts));
    return explain_other_machine(facts, report) || explain_keys(facts, report) ||
           explain_keys_by_error(facts, report) || explain_other_path(facts, report) ||
           explain_entry_class(facts, report) || explain_tensor_format(facts, report);
}

static const struct cause_family distributed_calls = {RANK_DISTRIBUTED, explain_distributed_call};
REGISTER(cause_family, distributed_calls);
