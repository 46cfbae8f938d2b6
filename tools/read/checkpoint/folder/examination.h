/*
 * One examination of one folder: what the rules for its kinds share, and how they add to its description
 * (folder.h). A subfolder that is part of the checkpoint is examined into the same description.
 * Private to this folder.
 */
#ifndef TOOLS_READ_CHECKPOINT_FOLDER_EXAMINATION_H
#define TOOLS_READ_CHECKPOINT_FOLDER_EXAMINATION_H

#include <inttypes.h>

#include "tools/read/checkpoint/folder/folder.h"
#include "tools/read/checkpoint/folder/listing.h"

struct examination {
    struct inspection inspection;
    json_t *description;
    json_t *files, *globals; /* the members of those lists, by name */
    size_t folder_count;
    uint64_t path_bytes;
};

struct folder {
    struct examination *examination;
    const char *path;
    const char *prefix; /* what comes before a file's name in the description: "" or "optimizer_0/" */
    unsigned depth;
    struct listing listing;
    /* The checkpoint before this one in its series; or, if this is the first, the one after it. */
    char *neighbour_name;
    struct listing neighbour;
    bool neighbour_is_earlier;
};

void examination_init(struct examination *examination, const struct inspection *inspection);
void examination_deinit(struct examination *examination);
#define AUTO_EXAMINATION AUTO(examination_deinit)

void folder_deinit(struct folder *folder);
#define AUTO_FOLDER AUTO(folder_deinit)

PRINTF(2) void examination_limit(struct examination *examination, const char *format, ...);
PRINTF(2) void folder_note(struct folder *folder, const char *format, ...);
/* Whether to examine one more file. If not, the limit is noted. */
bool folder_goes_on(struct folder *folder);

/* A member of `files`, borrowed. The first gives NULL if it is not there yet; the second adds it as whole. */
json_t *folder_find_file(const struct folder *folder, const char *name);
json_t *folder_file(struct folder *folder, const char *name, const char *role);

bool file_is_whole(const json_t *file);
/* Records damage, unless the file has some already. */
PRINTF(3) void file_damage(json_t *file, const char *state, const char *format, ...);

/* Adds the file as missing. `why` says what shows that it should be there. */
PRINTF(4)
json_t *folder_lacks(struct folder *folder, const char *name, const char *role, const char *why, ...);
/* Returns whether the name stays within the folder. If not, the file that gave it is to blame. */
bool folder_may_follow(struct folder *folder, const char *name, const char *index_name);

/* Sets the file's size, or else its damage and then returns false. The caller closes the descriptor. */
bool folder_open(struct folder *folder, const char *name, json_t *file, struct source *source);
/* Sets the damage of a file that has no bytes, or that is a pointer or a page. Returns whether it did. */
bool file_is_placeholder(json_t *file, const struct source *source);
/* Adds the checksums that were compared in a file, or in a piece of one, to the folder's count. */
void folder_count_verified(struct folder *folder, const json_t *description);

/* Checks a file of tensors or pickled state. Returns the member of `files`. */
json_t *folder_check_file(struct folder *folder, const char *name, const char *role);
/* The same for a file that is open, or for a part of it. */
void folder_check_source(struct folder *folder, json_t *file, const struct source *source);

/* Checks a file of weights, and adds its tensors to the folder's. `visitor` gets each key, unless NULL. */
json_t *folder_add_weights(struct folder *folder, const char *name, const struct key_visitor *visitor);

/* How many more tensors the description should list. */
size_t examination_room(struct examination *examination);

#endif
