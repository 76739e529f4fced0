/* Points other libraries' imports of the allocator's functions at those of heap.c. */

/* A shared library among the sources serves both builds, so it gets our blocks only in a checked call. */
static void *shared_malloc(size_t size) { return is_checking() ? allocate(size, 0, CALLER) : malloc(size); }
static void *shared_calloc(size_t count, size_t size) { return (is_checking() ? __wrap_calloc : calloc)(count, size); }

static void *shared_aligned_alloc(size_t alignment, size_t size)
{
    return is_checking() ? allocate(size, alignment, CALLER) : memalign(alignment, size);
}

static int shared_posix_memalign(void **pointer, size_t alignment, size_t size)
{
    return (is_checking() ? __wrap_posix_memalign : posix_memalign)(pointer, alignment, size);
}

static void *our_allocator(const struct dl_phdr_info *library, const char *name)
{
    /* commands.py has such a library loaded by a path that starts so. */
    return strncmp(library->dlpi_name, "/./", 3)                         ? 0
           : !strcmp(name, "malloc")                                     ? (void *)shared_malloc
           : !strcmp(name, "calloc")                                     ? (void *)shared_calloc
           : !strcmp(name, "aligned_alloc") || !strcmp(name, "memalign") ? (void *)shared_aligned_alloc
           : !strcmp(name, "posix_memalign")                             ? (void *)shared_posix_memalign
                                                                         : 0;
}

/*
 * Other libraries free what the kernel has allocated, as getline and std::string do. So once it has allocated, their
 * imports of these functions are pointed at ours, which pass on all that is not ours.
 */
static void redirect_import(const struct dl_phdr_info *library, const char *name, void **slot)
{
    void *ours = !strcmp(name, "free")                 ? (void *)free_any
                 : !strcmp(name, "realloc")            ? (void *)realloc_any
                 : !strcmp(name, "malloc_usable_size") ? (void *)__wrap_malloc_usable_size
                                                       : our_allocator(library, name);
    if (!ours || *slot == ours)
        return;
    uintptr_t page_size = getpagesize(), page = (uintptr_t)slot & -page_size;
    int protection = PROT_READ | PROT_WRITE;
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        uintptr_t start = library->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_GNU_RELRO && (start & -page_size) <= page && page + page_size <= start + part->p_memsz)
            protection = PROT_READ;
    }
    if (protection == PROT_READ && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE))
        return;
    *slot = ours;
    if (protection == PROT_READ)
        mprotect((void *)page, page_size, PROT_READ);
}

#ifdef __riscv
#define IS_IMPORT(type) (type == R_RISCV_64 || type == R_RISCV_JUMP_SLOT)
#else
#define IS_IMPORT(type) \
    (type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT)
#endif

static int redirect_library(struct dl_phdr_info *library, size_t size, void *loads_seen)
{
    static unsigned long long loads_done;
    if (library->dlpi_adds == loads_done && !*(int *)loads_seen)
        return 1;
    loads_done = library->dlpi_adds, *(int *)loads_seen = 1;
    uintptr_t base = library->dlpi_addr, tags[DT_JMPREL + 1] = {0};
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++)
        if (part->p_type == PT_DYNAMIC && (void *)(base + part->p_vaddr) != _DYNAMIC)
            for (const ElfW(Dyn) *entry = (void *)(base + part->p_vaddr); entry->d_tag; entry++)
                if (entry->d_tag <= DT_JMPREL)
                    tags[entry->d_tag] = entry->d_un.d_ptr;
/* The loader has added the base to these already, unless they are in read-only memory. */
#define TABLE(tag) (void *)(tags[tag] < base ? base + tags[tag] : tags[tag])
    const ElfW(Sym) *symbols = TABLE(DT_SYMTAB);
    const ElfW(Rela) *tables[] = {TABLE(DT_RELA), TABLE(DT_JMPREL)};
    const uintptr_t counts[] = {tags[DT_RELASZ] / sizeof **tables, tags[DT_PLTRELSZ] / sizeof **tables};
    for (int i = 0; i < 2; i++)
        for (const ElfW(Rela) *entry = tables[i]; entry < tables[i] + counts[i]; entry++) {
            int type = ELF64_R_TYPE(entry->r_info);
            if (IS_IMPORT(type))
                redirect_import(library, (char *)TABLE(DT_STRTAB) + symbols[ELF64_R_SYM(entry->r_info)].st_name,
                                (void **)(base + entry->r_offset));
        }
    return 0;
}

void sf_redirect_imports(void) { dl_iterate_phdr(redirect_library, &(int){0}); }
