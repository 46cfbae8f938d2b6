#include "agent/libtorch/entries.h"

#include <string.h>

#include "agent/core/objects.h"
#include "include/libtorch.h"

#define TORCH "_ZN5torch"
#define JIT TORCH "3jit"

static const struct entry entries[] = {
    {JIT "12ExportModuleE", ENTRY_EXPORT, "torch::jit::Module::save"},
    {JIT "22ScriptModuleSerializer24serialize_unified", ENTRY_EXPORT, "torch::jit::Module::save"},
    {JIT "11pickle_saveE", ENTRY_PICKLE, "torch::pickle_save"},
    {JIT "6pickleE", ENTRY_PICKLE, "torch::jit::pickle"},
    {JIT "7Pickler10pushIValueE", ENTRY_PICKLE, "torch::jit::Pickler"},
    {"_ZN6caffe29serialize19PyTorchStreamWriter", ENTRY_WRITE, "PyTorchStreamWriter"},
    {JIT "4loadE", ENTRY_LOAD, "torch::jit::load"},
    {JIT "16import_ir_moduleE", ENTRY_LOAD, "torch::jit::load"},
    {JIT "16_load_for_mobileE", ENTRY_LOAD, "torch::jit::_load_for_mobile"},
    {TORCH "8inductor22AOTIModelPackageLoaderC", ENTRY_LOAD, "AOTIModelPackageLoader"},
};

enum { MAX_RANGES = 192, MAX_LIBRARIES = 4, PREFETCHED_AHEAD = 16 };

struct range {
    uintptr_t start, end;
    const struct entry *entry;
};

/* This only grows, so readers need no lock. libtorch is never unloaded. */
static struct range ranges[MAX_RANGES];
static _Atomic size_t range_count;

/* Guards the list of the libraries that have been scanned. */
static struct lock lock;
static uintptr_t libraries[MAX_LIBRARIES];
static size_t library_count;
static _Atomic uint64_t scanned_generation;

static const struct entry *entry_named(const char *name)
{
    if (strncmp(name, TORCH, strlen(TORCH)) != 0 && strncmp(name, "_ZN6caffe2", strlen("_ZN6caffe2")) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strncmp(name, entries[i].prefix, strlen(entries[i].prefix)) == 0)
            return &entries[i];
    return NULL;
}

static bool is_new_libtorch(const struct object *object)
{
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i] == object->start)
            return false;
    return object_symbol(object, LIBTORCH_LANDMARK) != NULL;
}

static void add_if_entry(const struct object *object, const ElfW(Sym) * symbol)
{
    const struct entry *entry = symbol->st_size ? entry_named(object->names + symbol->st_name) : NULL;
    if (!entry || range_count == COUNT_OF(ranges))
        return;
    uintptr_t start = object->base + symbol->st_value;
    ranges[range_count] = (struct range){start, start + symbol->st_size, entry};
    range_count++;
}

static bool scan_library(const struct object *object, void *context)
{
    (void)context;
    if (library_count == COUNT_OF(libraries) || !is_new_libtorch(object))
        return false;
    for (size_t i = 0, count = object_symbol_count(object); i < count; i++) {
        /* The names take megabytes, and lie in another order than the symbols. */
        if (i + PREFETCHED_AHEAD < count)
            __builtin_prefetch(object->names + object->symbols[i + PREFETCHED_AHEAD].st_name);
        add_if_entry(object, &object->symbols[i]);
    }
    libraries[library_count++] = object->start;
    return false;
}

static void refresh(void)
{
    uint64_t generation = objects_generation();
    if (generation == scanned_generation || !lock_acquire(&lock))
        return;
    objects_each(scan_library, NULL);
    scanned_generation = generation;
    lock_release(&lock);
}

bool entries_find(void)
{
    refresh();
    return range_count > 0;
}

const struct entry *entry_at(uintptr_t address)
{
    for (size_t i = 0, count = range_count; i < count; i++)
        if (address >= ranges[i].start && address < ranges[i].end)
            return ranges[i].entry;
    return NULL;
}
