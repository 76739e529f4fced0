// A host model of the AI Engine's vector unit. This file has what the real compiler knows without any #include.
#pragma once
#include <assert.h>
#include <sf_aie/accumulators.h>
#include <sf_aie/nibbles.h>
#include <sf_aie/shuffles.h>
#include <sf_aie/tables.h>
#include <stddef.h>
#include <string.h>

#define restrict __restrict
#define __aie_dm_resource_a
#define __aie_dm_resource_b
#define __aie_dm_resource_c
#define __aie_dm_resource_d
#define __aie_inline __attribute__((always_inline))
// Its usual argument asks for a vector's alignment.
#define chess_storage(...) __attribute__((aligned(64)))

inline void event0() {}
inline void event1() {}
inline void set_sat() { aie::set_saturation(aie::saturation_mode::saturate); }
inline void clr_sat() { aie::set_saturation(aie::saturation_mode::none); }

// The built-in vector types are the API's, so that min, max, add and sub are found for them by their namespace.
#define SF_VECTOR(lanes, element)                                                                                      \
    using v##lanes##element = aie::vector<element, lanes>;                                                             \
    template <class Element = element> auto undef_v##lanes##element() { return aie::vector<Element, lanes>(); }        \
    template <class Value> auto broadcast_to_v##lanes##element(Value value)                                            \
    {                                                                                                                  \
        return aie::broadcast<element, lanes>(sf_aie::lane<element>(value, 0));                                        \
    }                                                                                                                  \
    template <class Element = element> auto broadcast_zero_to_v##lanes##element()                                      \
    {                                                                                                                  \
        return aie::zeros<Element, lanes>();                                                                           \
    }                                                                                                                  \
    template <class Whole> auto extract_v##lanes##element(Whole whole, int index)                                      \
    {                                                                                                                  \
        return whole.template extract<lanes>(index);                                                                   \
    }
#define SF_VECTORS(element, quarter, half, native, twice)                                                              \
    SF_VECTOR(quarter, element)                                                                                        \
    SF_VECTOR(half, element)                                                                                           \
    SF_VECTOR(native, element)                                                                                         \
    SF_VECTOR(twice, element)                                                                                          \
    template <class Element = element> auto broadcast_zero_##element() { return aie::zeros<Element>(); }
SF_VECTORS(int8, 16, 32, 64, 128)
SF_VECTORS(uint8, 16, 32, 64, 128)
SF_VECTORS(int16, 8, 16, 32, 64)
SF_VECTORS(uint16, 8, 16, 32, 64)
SF_VECTORS(bfloat16, 8, 16, 32, 64)
SF_VECTORS(int32, 4, 8, 16, 32)
SF_VECTORS(uint32, 4, 8, 16, 32)
SF_VECTORS(float, 4, 8, 16, 32)

using v16acc32 = aie::accum<acc32, 16>;
using v32acc32 = aie::accum<acc32, 32>;
using v64acc32 = aie::accum<acc32, 64>;
using v8acc64 = aie::accum<acc64, 8>;
using v16acc64 = aie::accum<acc64, 16>;
using v32acc64 = aie::accum<acc64, 32>;
using v8accfloat = aie::accum<accfloat, 8>;
using v16accfloat = aie::accum<accfloat, 16>;
using v32accfloat = aie::accum<accfloat, 32>;
using v64accfloat = aie::accum<accfloat, 64>;

template <sf_aie::Vector Vec> Vec band(Vec left, Vec right) { return aie::bit_and(left, right); }
template <sf_aie::Vector Vec> Vec bor(Vec left, Vec right) { return aie::bit_or(left, right); }
template <sf_aie::Vector Vec> Vec bxor(Vec left, Vec right) { return aie::bit_xor(left, right); }
template <sf_aie::Vector Vec> Vec bneg(Vec value) { return aie::bit_not(value); }
template <sf_aie::Vector Vec> auto extract_elem(Vec value, int index) { return value.get(index); }
template <sf_aie::Vector Vec> auto ext_elem(Vec value, int index) { return value.get(index); }
template <sf_aie::Vector Vec> Vec upd_elem(Vec value, int index, typename Vec::value_type element)
{
    return value.set(element, index), value;
}
template <sf_aie::Accumulator Acc> auto to_v16bfloat16(Acc sum) { return sum.template to_vector<bfloat16>(); }
template <sf_aie::Accumulator Acc> auto to_v32bfloat16(Acc sum) { return sum.template to_vector<bfloat16>(); }

template <sf_aie::Vector Vec, class Out = aie::vector<int32, Vec::count>> Out bfloat16_to_int(Vec value, int shift)
{
    SF_LANEWISE(Out, sf_aie::floor_to_int(value.lanes[i], shift));
}

// The bytes of `low` and then `high`, from byte `by` on.
template <sf_aie::Vector Vec> Vec shift_bytes(Vec low, Vec high, unsigned by)
{
    return Vec(aie::shuffle_down_fill(aie::vector_cast<uint8>(low), aie::vector_cast<uint8>(high), by));
}

namespace sf_aie {
// Transposes two vectors, or the first alone, as a matrix of this shape, and takes one half of the result.
struct Shuffle {
    unsigned element_bytes, rows, columns, half;
};
} // namespace sf_aie

#define SF_SHUFFLE(bits, rows, columns)                                                                                \
    constexpr sf_aie::Shuffle T##bits##_##rows##x##columns##_lo{bits / 8, rows, columns, 0},                           \
        T##bits##_##rows##x##columns##_hi{bits / 8, rows, columns, 1};
#define SF_SHUFFLES(bits, rows, columns)                                                                               \
    SF_SHUFFLE(bits, rows, columns)                                                                                    \
    SF_SHUFFLE(bits, columns, rows)
SF_SHUFFLES(8, 2, 64)
SF_SHUFFLES(16, 2, 32)
SF_SHUFFLES(32, 2, 16)
SF_SHUFFLES(64, 2, 8)
SF_SHUFFLES(128, 2, 4)
SF_SHUFFLES(16, 4, 16)
SF_SHUFFLES(32, 4, 8)
SF_SHUFFLE(256, 2, 2)
constexpr sf_aie::Shuffle T8_4x16{1, 4, 16}, T8_8x8{1, 8, 8}, T8_16x4{1, 16, 4}, T16_2x16{2, 2, 16}, T16_4x8{2, 4, 8},
    T16_8x4{2, 8, 4}, T16_16x2{2, 16, 2}, T32_2x8{4, 2, 8}, T32_4x4{4, 4, 4}, T32_8x2{4, 8, 2};

template <sf_aie::Vector Vec> requires(sizeof(Vec) == 64) SF_LOCAL Vec shuffle(Vec low, Vec high, sf_aie::Shuffle mode)
{
    auto both = aie::vector_cast<uint8>(aie::concat(low, high));
    decltype(aie::vector_cast<uint8>(low)) out;
    unsigned size = mode.element_bytes;
    SF_EACH(64) {
        unsigned element = (64 * mode.half + i) / size;
        out.lanes[i] = both.lanes[(element % mode.rows * mode.columns + element / mode.rows) * size + i % size];
    }
    return Vec(out);
}

template <sf_aie::Vector Vec> Vec shuffle(Vec value, sf_aie::Shuffle mode) { return shuffle(value, Vec(), mode); }
