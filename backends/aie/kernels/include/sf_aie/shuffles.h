// Operations that move lanes and compute nothing.
#pragma once
#include <sf_aie/vector.h>
#include <utility>

namespace aie {

template <class Part, class... Others>
auto concat(Part first, Others... others) -> typename Part::template resized<Part::count * (1 + sizeof...(others))>
{
    auto out = first.template grow<Part::count * (1 + sizeof...(others))>();
    unsigned index = 0;
    (out.insert(++index, others), ...);
    return out;
}

template <sf_aie::Vector Vec> SF_LOCAL Vec shuffle_down_fill(Vec value, Vec fill, unsigned by)
{
    SF_LANEWISE(Vec, (i + by < Vec::count ? value : fill).lanes[(i + by) % Vec::count]);
}

template <sf_aie::Vector Vec> SF_LOCAL Vec shuffle_up_fill(Vec value, Vec fill, unsigned by)
{
    SF_LANEWISE(Vec, (i >= by ? value : fill).lanes[(i - by) % Vec::count]);
}

template <sf_aie::Vector Vec> Vec shuffle_down(Vec value, unsigned by) { return shuffle_down_fill(value, Vec(), by); }
template <sf_aie::Vector Vec> Vec shuffle_up(Vec value, unsigned by) { return shuffle_up_fill(value, Vec(), by); }
template <sf_aie::Vector Vec> Vec shuffle_down_rotate(Vec value, unsigned by)
{
    return shuffle_down_fill(value, value, by);
}
template <sf_aie::Vector Vec> Vec shuffle_up_rotate(Vec value, unsigned by)
{
    return shuffle_up_fill(value, value, by);
}

template <sf_aie::Vector Vec> SF_LOCAL Vec shuffle_down_replicate(Vec value, unsigned by)
{
    SF_LANEWISE(Vec, value.lanes[i + by < Vec::count ? i + by : Vec::count - 1]);
}

template <sf_aie::Vector Vec> SF_LOCAL Vec shuffle_up_replicate(Vec value, unsigned by)
{
    SF_LANEWISE(Vec, value.lanes[i >= by ? i - by : 0]);
}

template <sf_aie::Vector Vec> SF_LOCAL Vec reverse(Vec value) { SF_LANEWISE(Vec, value.lanes[Vec::count - 1 - i]); }

// `value` is a row-major matrix of this shape.
template <sf_aie::Vector Vec> SF_LOCAL Vec transpose(Vec value, unsigned rows, unsigned columns)
{
    SF_LANEWISE(Vec, value.lanes[(i % rows * columns + i / rows) % Vec::count]);
}

template <sf_aie::Vector Vec, class Half = typename Vec::template resized<Vec::count / 2>>
SF_LOCAL Half filter_even(Vec value, unsigned chunk = 1)
{
    SF_LANEWISE(Half, value.lanes[i + i / chunk * chunk]);
}

template <sf_aie::Vector Vec> auto filter_odd(Vec value, unsigned chunk = 1)
{
    return filter_even(shuffle_down(value, chunk), chunk);
}

template <sf_aie::Vector Vec> std::pair<Vec, Vec> interleave_unzip(Vec left, Vec right, unsigned chunk)
{
    auto both = concat(left, right);
    return {filter_even(both, chunk), filter_odd(both, chunk)};
}

template <sf_aie::Vector Vec> SF_LOCAL std::pair<Vec, Vec> interleave_zip(Vec left, Vec right, unsigned chunk)
{
    typename Vec::template resized<2 * Vec::count> both;
    SF_EACH(2 * Vec::count) both.lanes[i] = (i / chunk % 2 ? right : left).lanes[i / chunk / 2 * chunk + i % chunk];
    return {both.template extract<Vec::count>(0), both.template extract<Vec::count>(1)};
}

} // namespace aie
