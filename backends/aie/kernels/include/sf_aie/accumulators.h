// aie::accum, and the multiplications that fill one.
#pragma once
#include <sf_aie/elementwise.h>

struct acc32 {
    using lane = int32_t;
};
struct acc64 {
    using lane = int64_t;
};
struct accfloat {
    using lane = float;
};
struct accauto;
// A tag asks for at least so many bits, and these cores have only two sizes.
using acc16 = acc32;
using acc24 = acc32;
using acc40 = acc64;
using acc48 = acc64;
using acc56 = acc64;

namespace sf_aie {

template <class Type>
concept Accumulator = Type::is_accumulator;

template <class Asked, class Left, class Right>
using TagFor =
    std::conditional_t<!std::is_same_v<Asked, accauto>, Asked,
                       std::conditional_t<is_real<Left> || is_real<Right>, accfloat,
                                          std::conditional_t<(sizeof(Left) > 2 || sizeof(Right) > 2), acc64, acc32>>>;

template <class Operand> struct ElementOf {
    using type = Operand;
};
template <Vector Operand> struct ElementOf<Operand> {
    using type = typename Operand::value_type;
};

// Lane i of a factor, which keeps its own type.
template <class Operand> SF_LOCAL SF_INLINE auto factor(const Operand &operand, unsigned i)
{
    return number(lane<Operand>(operand, i));
}

// Adds `left` times `right` to a lane. Integers wrap.
template <class Lane, class Left, class Right> SF_LOCAL SF_INLINE void add_product(Lane &sum, Left left, Right right)
{
    if constexpr (is_real<Lane>)
        sum += float(left) * float(right);
    else
        sum = uint64_t(sum) + uint64_t(left) * uint64_t(right);
}

} // namespace sf_aie

namespace aie {

template <class Tag, unsigned Lanes> struct accum : sf_aie::Parts<accum, Tag, Lanes> {
    using value_type = Tag;
    using Lane = typename Tag::lane;
    static constexpr bool is_accumulator = true, is_real = sf_aie::is_real<Lane>;

    Lane lanes[Lanes];

    SF_LOCAL accum() { sf_aie::uses_unchecked_arithmetic(), sf_aie::leave_undefined(lanes, sizeof lanes); }
    template <class Element> explicit accum(vector<Element, Lanes> value, int shift = 0) { from_vector(value, shift); }
    template <class Element> accum &operator=(vector<Element, Lanes> value) { return *this = accum(value); }

    // Floats pass through an integer accumulator as their bits.
    template <class Element> SF_LOCAL void from_vector(vector<Element, Lanes> value, int shift = 0)
    {
        SF_EACH(Lanes) {
            if constexpr (is_real)
                lanes[i] = sf_aie::number(value.lanes[i]);
            else if constexpr (sf_aie::is_real<Element>)
                lanes[i] = __builtin_bit_cast(Lane, value.lanes[i]);
            else
                lanes[i] = sf_aie::wide(value.lanes[i]) << shift;
        }
    }

    template <class Element> vector<Element, Lanes> to_vector(int shift = 0) const
    {
        return rounded<Element>(*this, shift);
    }
    template <class Element> requires(is_real && sf_aie::is_real<Element>) operator vector<Element, Lanes>() const
    {
        return to_vector<Element>();
    }

private:
    template <class Element, class Out = vector<Element, Lanes>> SF_LOCAL static Out rounded(accum value, int shift)
    {
        static_assert(!is_real || sf_aie::is_real<Element>, "a float accumulator converts only to float or bfloat16");
        sf_aie::Modes modes = sf_aie::modes();
        if constexpr (is_real)
            SF_LANEWISE(Out, sf_aie::narrow<Element>(value.lanes[i]));
        else if constexpr (sf_aie::is_real<Element>)
            SF_LANEWISE(Out, __builtin_bit_cast(Element, value.lanes[i]));
        else
            SF_LANEWISE(Out, sf_aie::saturated<Element>(sf_aie::shifted_down(value.lanes[i], shift, modes.rounding),
                                                        modes.saturation));
    }
};

template <class Tag, unsigned Lanes, class = typename Tag::lane, class Acc = accum<Tag, Lanes>> SF_LOCAL Acc zeros()
{
    SF_LANEWISE(Acc, 0);
}

template <sf_aie::Accumulator Acc, class Left, class Right> SF_LOCAL Acc mac(Acc sum, Left left, Right right)
{
    SF_EACH(Acc::count) sf_aie::add_product(sum.lanes[i], sf_aie::factor(left, i), sf_aie::factor(right, i));
    return sum;
}

template <sf_aie::Accumulator Acc, class Left, class Right> SF_LOCAL Acc msc(Acc sum, Left left, Right right)
{
    SF_EACH(Acc::count) sf_aie::add_product(sum.lanes[i], -sf_aie::factor(left, i), sf_aie::factor(right, i));
    return sum;
}

template <sf_aie::Accumulator Acc, class Operand> Acc add(Acc sum, Operand operand) { return mac(sum, operand, 1); }
template <sf_aie::Accumulator Acc, class Operand> Acc sub(Acc sum, Operand operand) { return msc(sum, operand, 1); }
template <sf_aie::Accumulator Acc> SF_LOCAL Acc neg(Acc value) { SF_LANEWISE(Acc, -sf_aie::wide(value.lanes[i])); }

template <class Tag = accauto, class Left, class Right> requires(sf_aie::Vector<Left> || sf_aie::Vector<Right>)
auto mul(Left left, Right right)
{
    using namespace sf_aie;
    using Chosen = TagFor<Tag, typename ElementOf<Left>::type, typename ElementOf<Right>::type>;
    // Starting from -0.0 keeps the sign of a product that is zero.
    return mac(neg(zeros<Chosen, VectorOf<Left, Right>::count>()), left, right);
}

template <class Tag = accauto, class Left, class Right> auto negmul(Left left, Right right)
{
    return neg(mul<Tag>(left, right));
}
template <class Tag = accauto, sf_aie::Vector Vec> auto mul_square(Vec value) { return mul<Tag>(value, value); }
template <sf_aie::Accumulator Acc, sf_aie::Vector Vec> Acc mac_square(Acc sum, Vec value)
{
    return mac(sum, value, value);
}
template <sf_aie::Accumulator Acc, sf_aie::Vector Vec> Acc msc_square(Acc sum, Vec value)
{
    return msc(sum, value, value);
}

inline float div(float dividend, float divisor) { return dividend * inv(divisor); }
template <sf_aie::Vector Vec, class Divisor> auto div(Vec dividend, Divisor divisor)
{
    return mul(dividend, inv(divisor));
}

// The sum of some vectors, each times the next of the weights.
template <unsigned Lanes, sf_aie::Accumulator Acc, sf_aie::Vector Weights, class... Data>
Acc accumulate(Acc sum, Weights weights, unsigned first, Data... data)
{
    ((sum = mac(sum, weights[first++], data)), ...);
    return sum;
}

template <unsigned Lanes, class Tag = accauto, sf_aie::Vector Weights, sf_aie::Vector Vec, class... Data>
auto accumulate(Weights weights, unsigned first, Vec data, Data... more)
{
    using Chosen = sf_aie::TagFor<Tag, typename Weights::value_type, typename Vec::value_type>;
    return accumulate<Lanes>(zeros<Chosen, Lanes>(), weights, first, data, more...);
}

// Lane i is the sum over the points p of weights[first + p * WeightStep] * data[start + i * LaneStep + p * DataStep].
template <unsigned Lanes, unsigned Points, int WeightStep, int DataStep, int LaneStep, class Weight, class Datum,
          class Tag = accauto>
struct sliding_mul_ops {
    using accum_type = accum<sf_aie::TagFor<Tag, Weight, Datum>, Lanes>;

    template <class Weights, class Data>
    SF_LOCAL static accum_type mac(accum_type sum, Weights weights, unsigned first, Data data, unsigned start)
    {
        for (unsigned point = 0; point < Points; point++)
            SF_EACH(Lanes)
                sf_aie::add_product(sum.lanes[i],
                                    sf_aie::factor(weights, (first + point * WeightStep) % Weights::count),
                                    sf_aie::factor(data, (start + i * LaneStep + point * DataStep) % Data::count));
        return sum;
    }

    template <class... Operands> static accum_type mul(Operands... operands)
    {
        return mac(zeros<typename accum_type::value_type, Lanes>(), operands...);
    }
};

template <unsigned Lanes, unsigned Points, int WeightStep, int Step, class Weight, class Datum, class Tag = accauto>
using sliding_mul_xy_ops = sliding_mul_ops<Lanes, Points, WeightStep, Step, Step, Weight, Datum, Tag>;

template <unsigned Lanes, unsigned Points, int WeightStep = 1, int DataStep = 1, int LaneStep = DataStep, class Acc,
          class Weights, class Data>
Acc sliding_mac(Acc sum, Weights weights, unsigned first, Data data, unsigned start)
{
    using Ops = sliding_mul_ops<Lanes, Points, WeightStep, DataStep, LaneStep, typename Weights::value_type,
                                typename Data::value_type, typename Acc::value_type>;
    return Ops::mac(sum, weights, first, data, start);
}

template <unsigned Lanes, unsigned Points, int WeightStep = 1, int DataStep = 1, int LaneStep = DataStep,
          class Tag = accauto, class Weights, class Data>
auto sliding_mul(Weights weights, unsigned first, Data data, unsigned start)
{
    using Ops = sliding_mul_ops<Lanes, Points, WeightStep, DataStep, LaneStep, typename Weights::value_type,
                                typename Data::value_type, Tag>;
    return Ops::mul(weights, first, data, start);
}

// A product of row-major matrices. Any shape is taken, though each core has only some.
template <unsigned Rows, unsigned Inner, unsigned Columns, class Left, class Right = Left, class Tag = accauto>
class mmul {
    using Chosen = sf_aie::TagFor<Tag, Left, Right>;

public:
    static constexpr unsigned size_A = Rows * Inner, size_B = Inner * Columns, size_C = Rows * Columns;
    using accum_type = accum<Chosen, size_C>;

    mmul() : sum(zeros<Chosen, size_C>()) {}
    mmul(accum_type start) : sum(start) {}
    template <class Element> mmul(vector<Element, size_C> start, int shift = 0) : sum(start, shift) {}

    SF_LOCAL void mac(vector<Left, size_A> left, vector<Right, size_B> right)
    {
        SF_EACH(size_C)
            for (unsigned k = 0; k < Inner; k++)
                sf_aie::add_product(sum.lanes[i], sf_aie::number(left.lanes[i / Columns * Inner + k]),
                                    sf_aie::number(right.lanes[k * Columns + i % Columns]));
    }

    void mul(vector<Left, size_A> left, vector<Right, size_B> right) { *this = mmul(), mac(left, right); }
    accum_type to_accum() const { return sum; }
    operator accum_type() const { return sum; }
    template <class Element> auto to_vector(int shift = 0) const { return sum.template to_vector<Element>(shift); }

private:
    accum_type sum;
};

} // namespace aie
