// Vectors of 4-bit integers, two to a byte with the lower half first. They are loaded, stored, cast and unpacked.
#pragma once
#include <sf_aie/vector.h>

namespace aie {

template <sf_aie::Nibble Element, unsigned Lanes> struct vector<Element, Lanes> : sf_aie::Parts<vector, Element, Lanes> {
    using value_type = Element;
    using Byte = std::conditional_t<std::is_same_v<Element, int4>, int8, uint8>;
    static constexpr bool is_vector = true;

    vector<uint8, Lanes / 2> pairs;

    vector() = default;
    SF_LOCAL vector(const vector &from, SF_CALLER) : pairs(from.pairs, file, line) {}
    vector &operator=(const vector &) = default;

    template <class Other, unsigned Others>
    requires(!std::is_same_v<Other, Element> && sf_aie::lane_bits<Other> * Others == 4 * Lanes)
    explicit vector(const vector<Other, Others> &from, SF_CALLER)
    {
        sf_aie::move(this, 1, &from, pairs.alignment, Lanes / 2, file, line);
    }

    SF_LOCAL Byte get(unsigned index) const
    {
        return Byte(pairs.lanes[index % Lanes / 2] << (index % 2 ? 0 : 4)) >> 4;
    }
    Byte operator[](unsigned index) const { return get(index); }

    SF_LOCAL void set(int value, unsigned index)
    {
        uint8 &pair = pairs.lanes[index % Lanes / 2];
        pair = index % 2 ? (pair & 0x0f) | (value & 0x0f) << 4 : (pair & 0xf0) | (value & 0x0f);
    }

    template <aie_dm_resource = aie_dm_resource::none> void load(const Element *from, SF_CALLER)
    {
        pairs.load((const uint8 *)from, file, line);
    }

    template <aie_dm_resource = aie_dm_resource::none> void store(Element *to, SF_CALLER) const
    {
        pairs.store((uint8 *)to, file, line);
    }

    template <aie_dm_resource = aie_dm_resource::none>
    void load_unaligned(const Element *from, unsigned aligned = 1, SF_CALLER)
    {
        pairs.load_unaligned((const uint8 *)from, (aligned + 1) / 2, file, line);
    }

    template <class Other> auto cast_to() const { return vector<Other, 4 * Lanes / sf_aie::lane_bits<Other>>(*this); }

    template <class Other = Byte> SF_LOCAL auto unpack() const
    {
        using Out = vector<Other, Lanes>;
        SF_LANEWISE(Out, get(i));
    }
};

} // namespace aie

using v32int4 = aie::vector<int4, 32>;
using v64int4 = aie::vector<int4, 64>;
using v128int4 = aie::vector<int4, 128>;
using v256int4 = aie::vector<int4, 256>;
using v32uint4 = aie::vector<uint4, 32>;
using v64uint4 = aie::vector<uint4, 64>;
using v128uint4 = aie::vector<uint4, 128>;
using v256uint4 = aie::vector<uint4, 256>;
