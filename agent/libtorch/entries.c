#include "agent/libtorch/entries.h"

#include <string.h>

#include "agent/core/objects.h"

#define JIT "_ZN5torch3jit"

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
};

/* What each of these exports implies is the reporter's business (tools/ivalue/reader.c). */
static const struct {
    const char *fact, *symbol;
} landmarks[] = {
    {"int_type", "_ZN3c107IntType3getEv"},
    {"pyobject_type", "_ZN3c1012PyObjectType3getEv"},
    {"storage_type", "_ZN3c1011StorageType3getEv"},
    {"sparse_pickling", JIT "7Pickler23pushLiteralSparseTensorERKN2at6TensorE"},
};

struct range {
    uintptr_t start, end;
    const struct entry *entry;
};

/* Both only grow, so readers need no lock. libtorch is never unloaded. */
static struct range ranges[192];
static _Atomic size_t range_count;
static struct library {
    uintptr_t start;
    bool new_strings;
} libraries[4];
static _Atomic size_t library_count;

static struct lock lock;
static _Atomic uint64_t scanned_generation;

static const struct entry *entry_named(const char *name)
{
    if (strncmp(name, JIT, strlen(JIT)) != 0 && strncmp(name, "_ZN6caffe2", strlen("_ZN6caffe2")) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strncmp(name, entries[i].prefix, strlen(entries[i].prefix)) == 0)
            return &entries[i];
    return NULL;
}

static const struct library *library_of(const struct object *object)
{
    for (size_t i = 0; i < library_count; i++)
        if (libraries[i].start == object->start)
            return &libraries[i];
    return NULL;
}

/* Packagers rename libtorch, so it is known by what it defines. */
static bool is_libtorch(const struct object *object)
{
    return !object_is_agent(object) &&
           object_symbol(object, "_ZN6caffe29serialize19PyTorchStreamWriter14writeEndOfFileEv");
}

static bool scan_library(const struct object *object, void *context)
{
    (void)context;
    if (library_count == COUNT_OF(libraries) || !is_libtorch(object) || library_of(object))
        return false;
    struct library library = {object->start, false};
    for (size_t i = 0, count = object_symbol_count(object); i < count && range_count < COUNT_OF(ranges);
         i++) {
        const ElfW(Sym) *symbol = &object->symbols[i];
        const char *name = object->names + symbol->st_name;
        const struct entry *entry = symbol->st_size ? entry_named(name) : NULL;
        if (!entry)
            continue;
        uintptr_t start = object->base + symbol->st_value;
        ranges[range_count] = (struct range){start, start + symbol->st_size, entry};
        range_count++;
        library.new_strings |= strstr(name, "__cxx11") != NULL;
    }
    libraries[library_count] = library;
    library_count++;
    return false;
}

void entries_refresh(void)
{
    uint64_t generation = objects_generation();
    if (generation == scanned_generation || !lock_acquire(&lock))
        return;
    objects_each(scan_library, NULL);
    scanned_generation = generation;
    lock_release(&lock);
}

const struct entry *entry_at(uintptr_t address)
{
    for (size_t i = 0, count = range_count; i < count; i++)
        if (address >= ranges[i].start && address < ranges[i].end)
            return ranges[i].entry;
    return NULL;
}

void entries_state_build(struct capture *capture, uintptr_t address)
{
    struct object object;
    const struct library *library =
        object_containing((const void *)address, &object) ? library_of(&object) : NULL;
    if (!library)
        return;
    fact_object(capture, "libtorch");
    fact_object(capture, "build");
    fact_bool(capture, "new_strings", library->new_strings);
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        fact_bool(capture, landmarks[i].fact, object_symbol(&object, landmarks[i].symbol));
    fact_end(capture);
    fact_end(capture);
}
