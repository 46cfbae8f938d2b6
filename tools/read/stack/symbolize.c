#include "tools/read/stack/symbolize.h"

#include <gelf.h>

#include "tools/base/deadline.h"
#include "tools/read/stack/demangle.h"
#include "tools/read/stack/lines.h"

enum { BLOCK_BYTES = 4096, BLOCK_SLOTS = 1 << 14 };

/* The frames of one module, by rising offset. */
struct batch {
    struct entry {
        uint64_t offset;
        json_t *frame;
        const Elf64_Sym *symbol;
    } * entries;
    size_t count;
    struct image image;
    /* For each block of the module, modulo their count: whether a frame lies in it or in the next. */
    bool is_near[BLOCK_SLOTS];
};

bool frame_is_unnamed(const json_t *frame)
{
    return text_is(frame, "language", "native") && *get_text(frame, "function") == '<';
}

static bool lacks_line(const json_t *frame)
{
    return text_is(frame, "language", "native") && !get(frame, "line") && !get_bool(frame, "inlined");
}

static int by_offset(const void *a, const void *b)
{
    uint64_t left = ((const struct entry *)a)->offset, right = ((const struct entry *)b)->offset;
    return (left > right) - (left < right);
}

/* Moves the frames of the first one's module from `waiting` into the batch. */
static void batch_init(struct batch *batch, json_t *waiting, const struct image_search *search)
{
    const json_t *first = json_array_get(waiting, 0);
    const char *module = get_text(first, "module"), *build_id = get_text(first, "build_id");
    *batch = (struct batch){.entries = allocate(json_array_size(waiting), sizeof *batch->entries)};
    for (size_t i = json_array_size(waiting); i--;) {
        json_t *frame = json_array_get(waiting, i);
        if (text_is(frame, "module", module) && text_is(frame, "build_id", build_id)) {
            batch->entries[batch->count++] = (struct entry){get_int(frame, "offset"), frame, NULL};
            uint64_t block = (uint64_t)get_int(frame, "offset") / BLOCK_BYTES;
            batch->is_near[block % BLOCK_SLOTS] = batch->is_near[(block - 1) % BLOCK_SLOTS] = true;
            json_array_remove(waiting, i);
        }
    }
    qsort(batch->entries, batch->count, sizeof *batch->entries, by_offset);
    /* A report shows the home folder as ~. */
    const char *home = *module == '~' ? getenv("HOME") : NULL;
    AUTO_FREE char *path = format_string("%s%s", home ? home : "", module + (home != NULL));
    image_init(&batch->image, path, build_id, search);
}

static void batch_deinit(struct batch *batch)
{
    image_deinit(&batch->image);
    free(batch->entries);
}

static json_t *select_frames(const json_t *frames, size_t count, bool (*wanted)(const json_t *frame))
{
    json_t *selected = new_array();
    for_each_item(frame, frames)
        if (frame_index < count && wanted(frame))
            json_array_append(selected, frame);
    return selected;
}

/* A function that is written in assembly may have no size. The unwind tables then tell what belongs to it. */
static bool is_within(const struct entry *entry, const Elf64_Sym *symbol)
{
    return symbol->st_size ? entry->offset - symbol->st_value < symbol->st_size
                           : (uint64_t)get_int(entry->frame, "function_start") == symbol->st_value;
}

/* This spares nearly all symbols the search. */
static bool may_hold_frame(const struct batch *batch, const Elf64_Sym *symbol)
{
    return !symbol->st_size || symbol->st_size > BLOCK_BYTES ||
           batch->is_near[symbol->st_value / BLOCK_BYTES % BLOCK_SLOTS];
}

static void offer_symbol(struct batch *batch, const Elf64_Sym *symbol)
{
    size_t low = 0;
    for (size_t high = batch->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (batch->entries[middle].offset < symbol->st_value)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < batch->count && is_within(&batch->entries[low], symbol); low++) {
        const Elf64_Sym **best = &batch->entries[low].symbol;
        if (!*best || ELF64_ST_BIND((*best)->st_info) == STB_LOCAL)
            *best = symbol;
    }
}

/* libtorch has half a million symbols, and libdw would scan them once for each frame. */
static bool name_in_one_pass(struct batch *batch, Elf *elf, const char *table_name)
{
    Elf_Scn *table = elf_section_named(elf, table_name);
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    GElf_Shdr header;
    if (!data || !gelf_getshdr(table, &header))
        return false;
    const Elf64_Sym *symbols = data->d_buf;
    for (size_t i = 0; i < data->d_size / sizeof *symbols; i++)
        if (may_hold_frame(batch, &symbols[i]) && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            symbols[i].st_shndx != SHN_UNDEF)
            offer_symbol(batch, &symbols[i]);
    for (const struct entry *entry = batch->entries; entry < batch->entries + batch->count; entry++) {
        const char *symbol = entry->symbol ? elf_strptr(elf, header.sh_link, entry->symbol->st_name) : NULL;
        AUTO_FREE char *name = symbol && *symbol ? demangle_function(symbol) : NULL;
        put_text(entry->frame, "function", name);
    }
    return true;
}

void name_frames(json_t *frames, const struct image_search *search)
{
    AUTO_JSON json_t *waiting = select_frames(frames, SIZE_MAX, frame_is_unnamed);
    while (json_array_size(waiting) && !deadline_passed()) {
        AUTO(batch_deinit) struct batch batch;
        batch_init(&batch, waiting, search);
        if (!name_in_one_pass(&batch, batch.image.module, ".symtab") &&
            !name_in_one_pass(&batch, batch.image.debug, ".symtab"))
            name_in_one_pass(&batch, batch.image.module, ".dynsym");
    }
}

static void insert_before(json_t *frames, const json_t *frame, const json_t *inlined)
{
    size_t at = 0;
    while (json_array_get(frames, at) != frame)
        at++;
    for_each_item(call, inlined)
        json_array_insert(frames, at + call_index, call);
}

void locate_frames(json_t *frames, size_t count, const struct image_search *search)
{
    AUTO_JSON json_t *waiting = select_frames(frames, count, lacks_line);
    while (json_array_size(waiting) && !deadline_passed()) {
        AUTO(batch_deinit) struct batch batch;
        batch_init(&batch, waiting, search);
        Elf *elf = batch.image.debug ? batch.image.debug : batch.image.module;
        Dwarf *dwarf =
            elf_section_named(elf, ".debug_info") ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
        for (size_t i = 0; dwarf && i < batch.count && !deadline_passed(); i++) {
            AUTO_JSON json_t *inlined = locate_frame(dwarf, batch.entries[i].frame);
            insert_before(frames, batch.entries[i].frame, inlined);
        }
        dwarf_end(dwarf);
    }
}
