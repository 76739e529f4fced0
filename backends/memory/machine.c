/* What machine.py calls. It follows runtime.c. */

/* An entry whose words are a function, the address of its result, and four arguments. */
void sf_apply(uint64_t *words)
{
    *(uint64_t *)words[1] = ((uint64_t(*)(uint64_t, uint64_t, uint64_t, uint64_t))words[0])(words[2], words[3],
                                                                                            words[4], words[5]);
}

/* A library's constructors may fault, so this is for a protected call. */
void *sf_open(const char *path, int flags)
{
    void *library = dlopen(path, flags);
    if (!library)
        sf_give_up("the loader says", dlerror(), 0, 0);
    return library;
}
