#include "agent/attach/redirect.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/core/hook.h"
#include "agent/core/kernel.h"

enum { PAGE_BYTES = 4096 };

struct linkage {
    uintptr_t base;
    /* The pages that the loader made read-only once it had filled them in. */
    uintptr_t sealed_start, sealed_end;
    uintptr_t tags[DT_NUM];
    size_t relative_count;
};

struct pass {
    size_t count, skipped;
    unsigned long long loads;
    unsigned missed;
};

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

static void read_linkage(const struct dl_phdr_info *object, struct linkage *linkage)
{
    *linkage = (struct linkage){.base = object->dlpi_addr};
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = linkage->base + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            linkage->sealed_start = page_of(start);
            linkage->sealed_end = page_of(start + segment->p_memsz);
        }
    }
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            linkage->tags[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            linkage->relative_count = entry->d_un.d_val;
    }
}

static const void *table_at(const struct linkage *linkage, int tag)
{
    uintptr_t value = linkage->tags[tag];
    return (const void *)(value < linkage->base ? value + linkage->base : value);
}

static void *stub_for(const char *name)
{
    for (const struct hook *hook = __start_hook_table; hook < __stop_hook_table; hook++)
        if (strcmp(hook->symbol, name) == 0)
            return hook->stub;
    return NULL;
}

static bool store(const struct linkage *linkage, uintptr_t address, void *stub)
{
    void *_Atomic *slot = (void *_Atomic *)address;
    /* A weak reference that found nothing must stay so. */
    if (!*slot || *slot == stub)
        return true;
    bool sealed = address >= linkage->sealed_start && address < linkage->sealed_end;
    if (sealed && KERNEL(SYS_mprotect, page_of(address), PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
        return false;
    *slot = stub;
    if (sealed)
        KERNEL(SYS_mprotect, page_of(address), PAGE_BYTES, PROT_READ);
    return true;
}

static unsigned redirect_table(const struct linkage *linkage, int table_tag, int size_tag, size_t first)
{
    const ElfW(Rela) *relocations = table_at(linkage, table_tag);
    const ElfW(Sym) *symbols = table_at(linkage, DT_SYMTAB);
    const char *names = table_at(linkage, DT_STRTAB);
    unsigned missed = 0;
    for (size_t i = first; i < linkage->tags[size_tag] / sizeof *relocations; i++) {
        uint64_t info = relocations[i].r_info;
        if (ELF64_R_TYPE(info) != R_X86_64_JUMP_SLOT && ELF64_R_TYPE(info) != R_X86_64_GLOB_DAT)
            continue;
        void *stub = stub_for(names + symbols[ELF64_R_SYM(info)].st_name);
        if (stub)
            missed += !store(linkage, linkage->base + relocations[i].r_offset, stub);
    }
    return missed;
}

static int redirect_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    if (pass->skipped) {
        pass->skipped--;
        return 0;
    }
    struct linkage linkage;
    read_linkage(object, &linkage);
    pass->missed += redirect_table(&linkage, DT_JMPREL, DT_PLTRELSZ, 0);
    /* The relative relocations come first, and libtorch has a million. */
    pass->missed += redirect_table(&linkage, DT_RELA, DT_RELASZ, linkage.relative_count);
    return 0;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    pass->count++;
    pass->loads = object->dlpi_adds;
    return 0;
}

/* The loader adds to the end of its list. */
unsigned redirect_new_objects(void)
{
    static unsigned long long loads_seen;
    struct pass pass = {0};
    dl_iterate_phdr(count_object, &pass);
    size_t fresh = pass.loads - loads_seen;
    loads_seen = pass.loads;
    pass.skipped = fresh < pass.count ? pass.count - fresh : 0;
    if (fresh)
        dl_iterate_phdr(redirect_object, &pass);
    return pass.missed;
}
