// Arithmetic, comparisons and reductions whose results are vectors, masks or scalars.
#pragma once
#include <sf_aie/vector.h>

namespace sf_aie {

// Two vectors of one type, or a vector and a scalar in either order.
template <class Left, class Right>
concept Operands = (Vector<Left> && (std::is_same_v<Left, Right> || Scalar<Right>)) || (Scalar<Left> && Vector<Right>);
template <class Left, class Right> using VectorOf = std::conditional_t<Vector<Left>, Left, Right>;

// Lane i of an operand. A scalar is the same in all lanes.
template <class Element, class Operand> SF_LOCAL SF_INLINE auto lane(const Operand &operand, unsigned i)
{
    if constexpr (Scalar<Operand>)
        return Element(operand);
    else
        return operand.lanes[i];
}

// For min and max, which the documentation leaves open: as in IEEE 754, -0.0 is below 0.0 and a NaN is passed on.
template <class Element> SF_LOCAL SF_INLINE bool is_nan(Element x) { return number(x) != number(x); }
template <class Element> SF_LOCAL SF_INLINE bool precedes(Element x, Element y)
{
    if constexpr (is_real<Element>) {
        uses_unchecked_arithmetic();
        if (number(x) == number(y))
            return __builtin_signbit(number(x));
    }
    return number(x) < number(y);
}

} // namespace sf_aie

namespace aie {

// In the expression, x and y are the two operands' lanes.
#define SF_BINARY(Result, name, ...)                                                                                   \
    template <class Left, class Right> requires sf_aie::Operands<Left, Right>                                          \
    SF_LOCAL auto name(Left left, Right right)                                                                         \
    {                                                                                                                  \
        using namespace sf_aie;                                                                                        \
        using Vec = VectorOf<Left, Right>;                                                                             \
        using Element = typename Vec::value_type;                                                                      \
        Result out;                                                                                                    \
        SF_EACH(Vec::count) {                                                                                          \
            Element x = lane<Element>(left, i), y = lane<Element>(right, i);                                           \
            out.lanes[i] = (__VA_ARGS__);                                                                              \
        }                                                                                                              \
        return out;                                                                                                    \
    }
SF_BINARY(Vec, add, narrow<Element>(wide(x) + wide(y)))
SF_BINARY(Vec, sub, narrow<Element>(wide(x) - wide(y)))
SF_BINARY(Vec, saturating_add, saturated<Element>(number(x) + number(y), get_saturation()))
SF_BINARY(Vec, saturating_sub, saturated<Element>(number(x) - number(y), get_saturation()))
SF_BINARY(Vec, maxdiff, narrow<Element>(number(x) > number(y) ? wide(x) - wide(y) : 0))
SF_BINARY(Vec, min, precedes(x, y) || is_nan(x) ? x : y)
SF_BINARY(Vec, max, precedes(y, x) || is_nan(x) ? x : y)
SF_BINARY(Vec, bit_and, x & y)
SF_BINARY(Vec, bit_or, x | y)
SF_BINARY(Vec, bit_xor, x ^ y)
SF_BINARY(mask<Vec::count>, lt, number(x) < number(y))
SF_BINARY(mask<Vec::count>, le, number(x) <= number(y))
SF_BINARY(mask<Vec::count>, gt, number(x) > number(y))
SF_BINARY(mask<Vec::count>, ge, number(x) >= number(y))
SF_BINARY(mask<Vec::count>, eq, number(x) == number(y))
SF_BINARY(mask<Vec::count>, neq, number(x) != number(y))

template <sf_aie::Scalar Element> SF_LOCAL Element min(Element x, Element y)
{
    return sf_aie::precedes(x, y) || sf_aie::is_nan(x) ? x : y;
}
template <sf_aie::Scalar Element> SF_LOCAL Element max(Element x, Element y)
{
    return sf_aie::precedes(y, x) || sf_aie::is_nan(x) ? x : y;
}
template <sf_aie::Scalar Element> constexpr Element abs(Element x) { return x < 0 ? Element(-x) : x; }

template <sf_aie::Vector Vec, class Low, class High> Vec clamp(Vec value, Low low, High high)
{
    return min(max(value, low), high);
}
template <sf_aie::Vector Vec> bool equal(Vec left, Vec right) { return eq(left, right).full(); }
template <sf_aie::Vector Vec> bool not_equal(Vec left, Vec right) { return !equal(left, right); }

// A set lane of `chosen` takes the second operand.
template <class Left, class Right, unsigned Lanes> requires sf_aie::Operands<Left, Right>
SF_LOCAL auto select(Left left, Right right, mask<Lanes> chosen)
{
    using Vec = sf_aie::VectorOf<Left, Right>;
    using Element = typename Vec::value_type;
    SF_LANEWISE(Vec, chosen.lanes[i] ? sf_aie::lane<Element>(right, i) : sf_aie::lane<Element>(left, i));
}

template <sf_aie::Scalar Element, unsigned Lanes> auto select(Element left, Element right, mask<Lanes> chosen)
{
    return select(broadcast<Element, Lanes>(left), right, chosen);
}

template <class Element, unsigned Lanes, class Vec = vector<Element, Lanes>>
SF_LOCAL Vec neg(vector<Element, Lanes> value)
{
    SF_LANEWISE(Vec, sf_aie::narrow<Element>(-sf_aie::wide(value.lanes[i])));
}

template <class Element, unsigned Lanes, class Vec = vector<Element, Lanes>>
SF_LOCAL Vec abs(vector<Element, Lanes> value)
{
    if constexpr (sf_aie::is_real<Element>)
        SF_LANEWISE(Vec, sf_aie::narrow<Element>(__builtin_fabsf(sf_aie::number(value.lanes[i]))));
    else
        return select(value, neg(value), lt(value, 0));
}

template <sf_aie::Vector Vec> SF_LOCAL Vec bit_not(Vec value) { SF_LANEWISE(Vec, ~value.lanes[i]); }
template <sf_aie::Vector Vec> SF_LOCAL Vec upshift(Vec value, unsigned by)
{
    SF_LANEWISE(Vec, sf_aie::wide(value.lanes[i]) << by);
}
template <sf_aie::Vector Vec> SF_LOCAL Vec downshift(Vec value, unsigned by)
{
    SF_LANEWISE(Vec, sf_aie::number(value.lanes[i]) >> by);
}
template <sf_aie::Vector Vec> SF_LOCAL Vec logical_downshift(Vec value, unsigned by)
{
    SF_LANEWISE(Vec, uint64_t(std::make_unsigned_t<typename Vec::value_type>(value.lanes[i])) >> by);
}

template <class Element, unsigned Lanes> SF_LOCAL Element reduce_add(vector<Element, Lanes> value)
{
    auto sum = sf_aie::wide(Element());
    SF_EACH(Lanes) sum += sf_aie::wide(value.lanes[i]);
    return sf_aie::narrow<Element>(sum);
}

template <class Element, unsigned Lanes> SF_LOCAL Element reduce_min(vector<Element, Lanes> value)
{
    SF_EACH(Lanes) value.lanes[0] = min(value.lanes[0], value.lanes[i]);
    return value.lanes[0];
}

template <class Element, unsigned Lanes> SF_LOCAL Element reduce_max(vector<Element, Lanes> value)
{
    SF_EACH(Lanes) value.lanes[0] = max(value.lanes[0], value.lanes[i]);
    return value.lanes[0];
}

// The hardware approximates these. Here they are as exact as a float, and x is a lane.
#define SF_FUNCTION(name, Default, ...)                                                                                \
    template <sf_aie::Scalar Element> Element name(Element value)                                                      \
    {                                                                                                                  \
        float x = value;                                                                                               \
        return sf_aie::narrow<Element>(__VA_ARGS__);                                                                   \
    }                                                                                                                  \
    template <class Asked = void, class Element, unsigned Lanes> SF_LOCAL auto name(vector<Element, Lanes> value)      \
    {                                                                                                                  \
        using Out = vector<std::conditional_t<std::is_void_v<Asked>, Default, Asked>, Lanes>;                          \
        SF_LANEWISE(Out, sf_aie::narrow<typename Out::value_type>(aie::name(sf_aie::number(value.lanes[i]))));         \
    }
SF_FUNCTION(inv, Element, 1 / x)
SF_FUNCTION(sqrt, Element, __builtin_sqrtf(x))
SF_FUNCTION(invsqrt, Element, 1 / __builtin_sqrtf(x))
SF_FUNCTION(exp2, bfloat16, __builtin_exp2f(x))
SF_FUNCTION(tanh, bfloat16, __builtin_tanhf(x))

template <class Real = float> Real to_float(int32 value, int shift = 0)
{
    return sf_aie::narrow<Real>(__builtin_ldexpf(value, -shift));
}

template <class Real = float, class Integer, unsigned Lanes, class Out = vector<Real, Lanes>>
SF_LOCAL Out to_float(vector<Integer, Lanes> value, int shift = 0)
{
    SF_LANEWISE(Out, sf_aie::narrow<Real>(__builtin_ldexpf(value.lanes[i], -shift)));
}

} // namespace aie
