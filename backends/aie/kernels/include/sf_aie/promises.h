// What AI Engine code promises its compiler, and the checks of it.
#pragma once
#include <stdint.h>

// `text` is a format for the promised and the actual number.
extern "C" void sf_broken_promise(const char *text, int64_t promised, int64_t actual, const char *file, int line);

// As last parameters, these are the place of the call.
#define SF_CALLER const char *file = __builtin_FILE(), int line = __builtin_LINE()

// For code that touches only its own copies of values, where access checks would cost time and find nothing.
#ifdef __clang__
#define SF_LOCAL __attribute__((no_sanitize("address", "kernel-address")))
#else
#define SF_LOCAL __attribute__((no_sanitize_address))
#endif
#define SF_INLINE inline __attribute__((always_inline))

namespace sf_aie {

struct Bound {
    int64_t trips;
    // Null where nothing is promised.
    const char *file;
    int line;

    constexpr Bound() : trips(0), file(nullptr), line(0) {}
    template <class Count>
    SF_LOCAL constexpr Bound(Count trips, const char *file, int line) : trips(trips), file(file), line(line)
    {
    }
};

// Holds the braced list of a range-for, which would otherwise not outlive the call that counts it.
template <class Item, unsigned Count> struct List {
    Item items[Count];
    constexpr const Item *begin() const { return items; }
    constexpr const Item *end() const { return items + Count; }
};
template <class Item, class... Others> List(Item, Others...) -> List<Item, 1 + sizeof...(Others)>;

// Counts one run of a loop. A loop that is left by break, return or goto is not held to its minimum.
class Trips {
    Bound least, most;
    int64_t made;
    bool has_ended = false;

    template <class Iterator> struct Counted {
        Iterator at;
        Trips *trips;
        constexpr decltype(auto) operator*() { return *at; }
        constexpr void operator++() { ++at; }
        template <class End> constexpr bool operator!=(const End &end) { return trips->again(at != end); }
    };

    // `Held` is a reference, unless the range is a temporary that must be kept alive.
    template <class Held> struct Range {
        Held range;
        Trips *trips;
        constexpr auto begin()
        {
            if constexpr (requires { range.begin(); })
                return Counted<decltype(range.begin())>{range.begin(), trips};
            else
                return Counted<decltype(+range)>{range, trips};
        }
        constexpr auto end()
        {
            if constexpr (requires { range.end(); })
                return range.end();
            else
                return range + sizeof range / sizeof *range;
        }
    };

public:
    SF_LOCAL constexpr Trips(Bound least, Bound most, int made) : least(least), most(most), made(made) {}

    SF_LOCAL constexpr bool again(bool condition)
    {
        made += condition;
        has_ended = !condition;
        return condition;
    }

    // For a condition that declares a variable: its initial value.
    template <class Value> constexpr Value tested(Value &&value)
    {
        again(bool(value));
        return static_cast<Value &&>(value);
    }

    template <class Held> constexpr Range<Held> over(Held &&range) { return {static_cast<Held &&>(range), this}; }

    SF_LOCAL constexpr ~Trips()
    {
        if (least.file && has_ended && made < least.trips)
            sf_broken_promise("a loop promises at least %d trips, but makes %d", least.trips, made, least.file,
                              least.line);
        if (most.file && made > most.trips)
            sf_broken_promise("a loop promises at most %d trips, but makes %d", most.trips, made, most.file, most.line);
    }
};

// What a vector load or store needs, from vector_ldst_align in the vendor's aie_api/detail/ld_st.hpp.
constexpr unsigned widest_alignment = __AIE_ARCH__ == 20 ? 32 : 64;
constexpr unsigned alignment_for(unsigned bytes) { return bytes < widest_alignment ? bytes : widest_alignment; }

// One load and one store, each of which the access checks see whole. An alignment of 1 promises nothing.
SF_LOCAL inline void move(void *to, unsigned to_alignment, const void *from, unsigned from_alignment, uintptr_t size,
                          const char *file, int line)
{
    // The compiler must not take the alignment from the types, nor split the copy.
    asm("" : "+r"(to), "+r"(from), "+r"(size));
    uintptr_t source = (uintptr_t)from, target = (uintptr_t)to;
    if (source & (from_alignment - 1))
        sf_broken_promise("a vector load needs an address aligned to %d bytes, but gets one aligned to only %d",
                          from_alignment, source & -source, file, line);
    if (target & (to_alignment - 1))
        sf_broken_promise("a vector store needs an address aligned to %d bytes, but gets one aligned to only %d",
                          to_alignment, target & -target, file, line);
    __builtin_memmove(to, from, size);
}

} // namespace sf_aie

// What these expand to is turned into `Trips` before it is compiled, and so are the pragmas of the real compiler.
// The SF_ names are for sources that define the usual ones as nothing.
#define SF_AIE_LOOP_MIN_ITERATION_COUNT(...) [[chess::min_loop_count(__VA_ARGS__)]]
#define SF_AIE_LOOP_MAX_ITERATION_COUNT(...) [[chess::max_loop_count(__VA_ARGS__)]]
#define SF_AIE_LOOP_RANGE(least, ...)                                                                                  \
    SF_AIE_LOOP_MIN_ITERATION_COUNT(least) __VA_OPT__(SF_AIE_LOOP_MAX_ITERATION_COUNT(__VA_ARGS__))
#define SF_chess_loop_range(...) sf_loop_range(__VA_ARGS__)
#define AIE_LOOP_MIN_ITERATION_COUNT(...) SF_AIE_LOOP_MIN_ITERATION_COUNT(__VA_ARGS__)
#define AIE_LOOP_MAX_ITERATION_COUNT(...) SF_AIE_LOOP_MAX_ITERATION_COUNT(__VA_ARGS__)
#define AIE_LOOP_RANGE(...) SF_AIE_LOOP_RANGE(__VA_ARGS__)
#define chess_loop_range(...) SF_chess_loop_range(__VA_ARGS__)

// Hints that promise nothing.
#define AIE_LOOP_UNROLL(...)
#define AIE_LOOP_UNROLL_FULL
#define AIE_LOOP_NO_UNROLL
#define AIE_LOOP_FLATTEN
#define AIE_PREPARE_FOR_PIPELINING
#define AIE_NO_PREPARE_FOR_PIPELINING
#define AIE_PREPARE_FOR_POSTPIPELINING
#define AIE_TRY_INITIATION_INTERVAL(...)
#define AIE_MODULO_SCHEDULING_BUDGET_RATIO(...)
#define AIE_PEEL_PIPELINED_LOOP(...)
#define AIE_KEEP_FREE_FOR_PIPELINING(...)
#define AIE_ALLOCATE(...)
#define AIE_KEEP_SW_LOOP
#define AIE_NO_HW_LOOP
#define chess_prepare_for_pipelining
#define chess_flatten_loop
#define chess_no_hw_loop
#define chess_unroll_loop(...)
#define chess_peel_pipelined_loop(...)
#define chess_modulo_scheduling_budget_ratio(...)
#define chess_separator(...)
#define chess_separator_scheduler(...)
#define chess_memory_fence(...)
