/* One launch, with the addresses that the kernel saw. The bytes of its areas lie elsewhere. */
typedef struct Replay {
    Kernel *kernel;
    /* Where each instruction comes from, or null if from the same line as the one before. */
    const char *const *lines;
    Shape shape;
    u64 most_shared;
    u8 *parameters;
    u64 seed, options;
    /* The result was seen to change with the order of the warps, so that a suspected race is one. */
    int order_matters;
    /* The first of the areas are pieces of buffers, and the others are allocations. */
    int buffer_count, area_count;
    Area *areas;
    /* For each piece, the address of its buffer. */
    const u64 *origins;
} Replay;

/* Returns whether an access was at fault, and exits if the launch could not go on. */
int replay_launch(const Replay *replay);
