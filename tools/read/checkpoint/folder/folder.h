/*
 * Checkpoints by their path, which may be that of a folder.
 *
 * A folder is judged as its loader would read it: the names of its files say which kind it is, its index
 * or .metadata says what it should hold, and each file is checked by its bytes. Nothing is run or written.
 * The folder beside it is listed where only that can tell what is missing. Callers own what is returned,
 * and long loops stop at the deadline.
 *
 * A folder's description has these members of a file's (../checkpoint.h), so that most readers need not
 * tell the two apart: title, writer, loader, limits, keys, tensors, tensor_bytes and globals. The last four
 * are those of the weights that the loader takes. These differ or are new:
 *
 *   format       hf-model, peft-adapter, trainer-checkpoint, accelerate-state, torch-distributed;
 *                files: checkpoint files that no known loader ties together; folder: it is no checkpoint
 *   kind         model, or other for the last
 *   size         of all the files that are listed
 *   state        whole; incomplete if a file that the loader needs is at fault; unknown if a limit came first
 *   damage       if it is incomplete, a clause that names the first such files: "optimizer.pt is missing"
 *   files[]      each file that was examined or expected; only a folder has this member
 *     name       relative to the folder: "optimizer_0/__1_0.distcp"
 *     role       weights, index (.metadata too), config, state (of the training), tokenizer or other
 *     state      whole; missing; empty, truncated, unfinished or corrupt; replaced (by a Git LFS pointer,
 *                a web page or the like); stale (it belongs to another save); outside (the index points
 *                out of the folder, and was not followed); unreadable; unknown if a limit came first
 *     damage     unless it is whole or unknown, a clause that says what is wrong
 *     unused     if the loader does not read it, a clause that says why. Its damage then does not count.
 *     hides      of a stale file: the index in whose place it is read
 *     size, format, title, truncation, pointer, text, altered, corrupt_records   as in its own description
 *   notes[]      sentences about what could not be decided: a file that only some programs need is absent
 *   checkpoints[]  the names of the numbered checkpoints that lie in it, which are not examined
 *   snapshot     for a model's folder in Hugging Face's cache, the one that was examined: "snapshots/ID"
 *   variant      "fp16", if the weights exist only as a variant
 *   base_model   the model that an adapter was trained on
 *   step         a Trainer's global_step
 *   only_model   true if a Trainer left out the optimizer on purpose (save_only_model)
 *   tensor_format  safetensors, if a distributed checkpoint's writer was told so; it then has `obstacles`
 *   other_keys[] the entries of a distributed checkpoint that are no tensors; they are in `keys` too
 *
 * Each tensor has `file`, the name of the file that holds it. In a distributed checkpoint its `shape` is
 * that of the whole, and it has these instead:
 *
 *   key          its flattened name, as dcp.load's errors give it: "model.fc.weight"
 *   pieces[]     {file, at, size: where its torch.save archive lies in that file; offsets[], shape[]: which
 *                 part of the tensor that holds; lost?: true}
 *
 * A file's description gains two things from its path. A .distcp file, which is many archives end to end,
 * gets the format torch-distcp, with the tensors and pieces that it holds; they have names only if the
 * .metadata beside it is whole. And a file that is one of several gets
 *
 *   part_of      {folder: its path, title, shard?, shards?: "model-00002-of-00004" gives 2 and 4}
 */
#ifndef TOOLS_READ_CHECKPOINT_FOLDER_FOLDER_H
#define TOOLS_READ_CHECKPOINT_FOLDER_FOLDER_H

#include "tools/read/checkpoint/checkpoint.h"

/* Describes a file or a folder. Fails only if the path itself cannot be read. `inspection` may be NULL. */
MUST_CHECK struct error *checkpoint_describe_path(const char *path, const struct inspection *inspection,
                                                  json_t **description);

/* Whether this one of a folder's `files` is a reason why the folder is incomplete. */
static inline bool file_is_at_fault(const json_t *file)
{
    return has_text(file, "damage") && !has_text(file, "unused");
}

/*
 * Finds the newest checkpoint under `top` in which nothing is wrong: a file, or a folder of any kind above.
 * Numbered names are ordered by epoch and step, and whatever those cannot order by time. `path` is NULL if
 * there is none. `remarks` gains {path, text, passed_over?: true} for each newer one, and for the one that
 * was found if a limit kept part of it from being examined.
 */
MUST_CHECK struct error *checkpoint_latest(const char *top, json_t *remarks, char **path);

/*
 * The path of the newest whole checkpoint beside this broken one, and of its series: "run/checkpoint-400"
 * for "run/checkpoint-500", and for a file in that folder. It need not exist. NULL if there is none.
 */
char *checkpoint_whole_sibling(const char *path);

#endif
