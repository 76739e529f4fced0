// Element types, and how results are rounded and saturated. From the documentation; not checked against hardware.
#pragma once
#include <limits>
#include <sf_aie/promises.h>
#include <type_traits>

using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;

// As on a core, a pointer to these steps by whole bytes, and so by two elements.
struct int4 {
    uint8_t pair;
};
struct uint4 {
    uint8_t pair;
};

// Counts the fuzzer's calls, so that each can start with the modes of a core that was just reset.
extern "C" __attribute__((weak)) int64_t sf_calls;

namespace aie {
enum class rounding_mode {
    floor,
    ceil,
    symmetric_floor,
    symmetric_ceil,
    negative_inf = 8,
    positive_inf,
    symmetric_zero,
    symmetric_inf,
    conv_even,
    conv_odd,
};
enum class saturation_mode { none, saturate, truncate = saturate, symmetric = 3 };
} // namespace aie

namespace sf_aie {

// Leaves a mark in the library, by which its findings are known to need a caveat.
inline void uses_unchecked_arithmetic()
{
    asm(".pushsection .rodata\n.string \"sf_aie: unchecked arithmetic\"\n.popsection");
}

struct Modes {
    int64_t call;
    aie::rounding_mode rounding;
    aie::saturation_mode saturation;
};

SF_LOCAL inline Modes &modes()
{
    static Modes current;
    uses_unchecked_arithmetic();
    if (&sf_calls && current.call != sf_calls)
        current = {sf_calls, aie::rounding_mode::floor, aie::saturation_mode::none};
    return current;
}

// `value` / 2^`shift`.
SF_LOCAL inline int64_t shifted_down(int64_t value, int shift, aie::rounding_mode mode)
{
    using rounding = aie::rounding_mode;
    if (shift <= 0)
        return (uint64_t)value << -shift;
    int64_t below = value >> shift;
    uint64_t half = uint64_t(1) << (shift - 1), rest = value & (2 * half - 1);
    if (!rest || (mode >= rounding::negative_inf && rest != half))
        return below + (rest > half);
    switch (mode) {
    case rounding::ceil:
    case rounding::positive_inf: return below + 1;
    case rounding::symmetric_floor:
    case rounding::symmetric_zero: return below + (value < 0);
    case rounding::symmetric_ceil:
    case rounding::symmetric_inf: return below + (value > 0);
    case rounding::conv_even: return below + (below & 1);
    case rounding::conv_odd: return below + !(below & 1);
    default: return below;
    }
}

template <class Integer> SF_LOCAL Integer saturated(int64_t value, aie::saturation_mode mode)
{
    constexpr int64_t highest = std::numeric_limits<Integer>::max(), least = std::numeric_limits<Integer>::min();
    int64_t lowest = mode == aie::saturation_mode::symmetric && least ? -highest : least;
    return mode == aie::saturation_mode::none ? value : value < lowest ? lowest : value > highest ? highest : value;
}

// `value` * 2^`shift`, rounded down, or the nearest number that fits.
inline int32_t floor_to_int(float value, int shift)
{
    uses_unchecked_arithmetic();
    float scaled = __builtin_floorf(__builtin_ldexpf(value, shift));
    return scaled >= 0x1p31f ? INT32_MAX : scaled > -0x1p31f ? int32_t(scaled) : INT32_MIN;
}

SF_LOCAL inline uint16_t bfloat16_bits(float value, aie::rounding_mode mode)
{
    uint32_t bits = __builtin_bit_cast(uint32_t, value);
    int64_t magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000)
        return bits >> 16 | 0x40;
    return bits >> 31 ? 0x8000 | -shifted_down(-magnitude, 16, mode) : shifted_down(magnitude, 16, mode);
}

} // namespace sf_aie

// Scalars round to nearest even, as C++ has it. Vectors follow the rounding mode.
struct bfloat16 {
    uint16_t bits;

    bfloat16() = default;
    template <class Number> requires std::is_arithmetic_v<Number>
    constexpr bfloat16(Number value) : bits(nearest(value))
    {
    }
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

    constexpr bfloat16 &operator+=(float other) { return *this = *this + other; }
    constexpr bfloat16 &operator-=(float other) { return *this = *this - other; }
    constexpr bfloat16 &operator*=(float other) { return *this = *this * other; }
    constexpr bfloat16 &operator/=(float other) { return *this = *this / other; }

private:
    SF_LOCAL static constexpr uint16_t nearest(float value)
    {
        if (!__builtin_is_constant_evaluated())
            sf_aie::uses_unchecked_arithmetic();
        uint32_t whole = __builtin_bit_cast(uint32_t, value);
        return (whole & 0x7fffffff) > 0x7f800000 ? whole >> 16 | 0x40 : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }
};

template <> struct std::numeric_limits<bfloat16> : std::numeric_limits<float> {
    static constexpr int digits = 8;
    static constexpr bfloat16 max() { return 0x1.fep127f; }
    static constexpr bfloat16 lowest() { return -0x1.fep127f; }
    static constexpr bfloat16 min() { return 0x1p-126f; }
    static constexpr bfloat16 epsilon() { return 0x1p-7f; }
    static constexpr bfloat16 infinity() { return __builtin_inff(); }
    static constexpr bfloat16 quiet_NaN() { return __builtin_nanf(""); }
};

namespace sf_aie {

template <class Element> constexpr bool is_bfloat16 = std::is_same_v<Element, bfloat16>;
template <class Element> constexpr bool is_real = is_bfloat16<Element> || std::is_floating_point_v<Element>;
template <class Type>
concept Scalar = std::is_arithmetic_v<Type> || is_bfloat16<Type>;

// An element as a built-in type that holds it exactly.
template <class Element> SF_LOCAL SF_INLINE auto number(Element element)
{
    if constexpr (is_bfloat16<Element>)
        return __builtin_bit_cast(float, uint32_t(element.bits) << 16);
    else if constexpr (is_real<Element>)
        return float(element);
    else
        return int64_t(element);
}

// An element as a type whose arithmetic wraps and is never undefined.
template <class Element> SF_LOCAL SF_INLINE auto wide(Element element)
{
    if constexpr (is_real<Element>)
        return number(element);
    else
        return uint64_t(element);
}

// A result as an element. Integers wrap.
template <class Element, class Result> SF_LOCAL SF_INLINE Element narrow(Result result)
{
    if constexpr (is_real<Element>)
        uses_unchecked_arithmetic();
    if constexpr (is_bfloat16<Element>)
        return __builtin_bit_cast(bfloat16, bfloat16_bits(result, modes().rounding));
    else
        return Element(result);
}

} // namespace sf_aie

namespace aie {
inline rounding_mode get_rounding() { return sf_aie::modes().rounding; }
inline saturation_mode get_saturation() { return sf_aie::modes().saturation; }
inline void set_rounding(rounding_mode mode) { sf_aie::modes().rounding = mode; }
inline void set_saturation(saturation_mode mode) { sf_aie::modes().saturation = mode; }

inline rounding_mode swap_rounding(rounding_mode mode)
{
    rounding_mode before = get_rounding();
    set_rounding(mode);
    return before;
}

inline saturation_mode swap_saturation(saturation_mode mode)
{
    saturation_mode before = get_saturation();
    set_saturation(mode);
    return before;
}

struct tile {
    static tile current() { return {}; }
    void set_rounding(rounding_mode mode) { aie::set_rounding(mode); }
    void set_saturation(saturation_mode mode) { aie::set_saturation(mode); }
};
} // namespace aie
