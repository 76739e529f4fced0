/* See tests/support/scenarios.py. */
#define CASE(label) break; case __LINE__:
#define KEEP(pointer) ({ __asm__ volatile("" : : "r"(pointer) : "memory"); })

static inline void put(volatile char *at, char value) { *at = value; }
