// aie::vector and aie::mask, and the ways between them and memory.
// Functions take vectors by value, so that one which is really in the kernel's memory is loaded, with every check.
#pragma once
#include <sf_aie/numbers.h>

#define SF_EACH(count) for (unsigned i = 0; i < (count); i++)
// Returns a `Type` whose lane i is the expression.
#define SF_LANEWISE(Type, ...)                                                                                         \
    do {                                                                                                               \
        Type out;                                                                                                      \
        SF_EACH(Type::count) out.lanes[i] = (__VA_ARGS__);                                                             \
        return out;                                                                                                    \
    } while (0)

enum class aie_dm_resource { none, a, b, c, d, ab, ac, ad, bc, bd, cd, stack };

namespace sf_aie {

template <class Type>
concept Nibble = std::is_same_v<Type, int4> || std::is_same_v<Type, uint4>;
template <class Element> constexpr unsigned lane_bits = Nibble<Element> ? 4 : 8 * sizeof(Element);
template <class Element> constexpr unsigned native_lanes = 512 / lane_bits<Element>;

// Lanes that the hardware leaves undefined hold this, which is the same in every run and unlikely to be right.
SF_LOCAL SF_INLINE void leave_undefined(void *lanes, unsigned size)
{
    typedef uint16_t __attribute__((may_alias)) Pair;
    typedef uint64_t __attribute__((may_alias, aligned(2))) Word;
    SF_EACH(size / 8) ((Word *)lanes)[i] = 0xcdcdcdcdcdcdcdcd;
    SF_EACH(size % 8 / 2) ((Pair *)lanes)[i] = 0xcdcd;
}

template <class Type>
concept Vector = Type::is_vector;

// What vectors and accumulators share: taking them apart and putting them together.
template <template <class, unsigned> class Kind, class Tag, unsigned Lanes> struct Parts {
    using Whole = Kind<Tag, Lanes>;
    template <unsigned Others> using resized = Kind<Tag, Others>;
    static constexpr unsigned count = Lanes;
    static constexpr unsigned size() { return Lanes; }
    static constexpr unsigned bytes() { return sizeof(Whole); }
    static constexpr unsigned bits() { return 8 * bytes(); }

    template <unsigned Fewer> Kind<Tag, Fewer> extract(unsigned index) const
    {
        Kind<Tag, Fewer> out;
        move(&out, 1, (const char *)this + index % (Lanes / Fewer) * sizeof out, 1, sizeof out, nullptr, 0);
        return out;
    }

    template <unsigned Fewer> Whole &insert(unsigned index, Kind<Tag, Fewer> part)
    {
        move((char *)this + index % (Lanes / Fewer) * sizeof part, 1, &part, 1, sizeof part, nullptr, 0);
        return static_cast<Whole &>(*this);
    }

    template <unsigned More> Kind<Tag, More> grow(unsigned index = 0) const
    {
        return Kind<Tag, More>().insert(index, static_cast<const Whole &>(*this));
    }

    template <unsigned More> Kind<Tag, More> grow_replicate() const
    {
        Kind<Tag, More> out;
        SF_EACH(More / Lanes) out.insert(i, static_cast<const Whole &>(*this));
        return out;
    }

    Whole to_native() const { return static_cast<const Whole &>(*this); }
};

} // namespace sf_aie

namespace aie {

constexpr unsigned vector_decl_align = sf_aie::widest_alignment;

template <class Element, unsigned Lanes = sf_aie::native_lanes<Element>>
struct vector : sf_aie::Parts<vector, Element, Lanes> {
    using value_type = Element;
    static constexpr bool is_vector = true;
    static constexpr unsigned alignment = sf_aie::alignment_for(Lanes * sizeof(Element));

    alignas(alignment) Element lanes[Lanes];

    // The right side of an assignment. An operator has no default arguments, but a conversion can learn its line.
    struct Assigned {
        const vector *from;
        const char *file;
        int line;
        SF_LOCAL Assigned(const vector &from, SF_CALLER) : from(&from), file(file), line(line) {}

        // The spare lives as long as the statement.
        template <class Acc> requires(Acc::is_accumulator && std::is_convertible_v<Acc, vector>)
        Assigned(const Acc &sum, vector &&spare = vector(), SF_CALLER)
            : Assigned(spare = sum.template to_vector<Element>(), file, line)
        {
        }
    };

    SF_LOCAL vector() { sf_aie::leave_undefined(lanes, sizeof lanes); }
    SF_LOCAL vector(const vector &from, SF_CALLER)
    {
        sf_aie::move(this, 1, &from, alignment, sizeof lanes, file, line);
    }

    template <sf_aie::Scalar... Values> explicit vector(Element first, Element second, Values... others) : vector()
    {
        const Element given[] = {first, second, Element(others)...};
        SF_EACH(2 + sizeof...(others)) lanes[i] = given[i];
    }

    // A cast between built-in vector types keeps the bits.
    template <class Other, unsigned Others>
    requires(!std::is_same_v<Other, Element> && sf_aie::lane_bits<Other> * Others == 8 * sizeof lanes)
    explicit vector(const vector<Other, Others> &from, SF_CALLER)
    {
        sf_aie::move(this, 1, &from, alignment, sizeof lanes, file, line);
    }

    // Declared only to keep the compiler from making one that would be chosen before the next.
    void operator=(const vector &) && = delete;

    SF_LOCAL vector &operator=(Assigned value) &
    {
        sf_aie::move(this, alignment, value.from, alignment, sizeof lanes, value.file, value.line);
        return *this;
    }

    Element &operator[](unsigned index) { return lanes[index % Lanes]; }
    Element operator[](unsigned index) const { return get(index); }
    Element get(unsigned index) const { return lanes[index % Lanes]; }
    void set(Element value, unsigned index) { lanes[index % Lanes] = value; }

    template <aie_dm_resource = aie_dm_resource::none> void load(const Element *from, SF_CALLER)
    {
        sf_aie::move(this, 1, from, alignment, sizeof lanes, file, line);
    }

    template <aie_dm_resource = aie_dm_resource::none> void store(Element *to, SF_CALLER) const
    {
        sf_aie::move(to, alignment, this, 1, sizeof lanes, file, line);
    }

    template <aie_dm_resource = aie_dm_resource::none>
    void load_unaligned(const Element *from, unsigned aligned = 1, SF_CALLER)
    {
        sf_aie::move(this, 1, from, promised(aligned), sizeof lanes, file, line);
    }

    template <aie_dm_resource = aie_dm_resource::none>
    void store_unaligned(Element *to, unsigned aligned = 1, SF_CALLER) const
    {
        sf_aie::move(to, promised(aligned), this, 1, sizeof lanes, file, line);
    }

    template <class Other> auto cast_to() const
    {
        return vector<Other, 8 * sizeof lanes / sf_aie::lane_bits<Other>>(*this);
    }

    template <class Other> vector<Other, Lanes> converted() const
    {
        using Out = vector<Other, Lanes>;
        SF_LANEWISE(Out, sf_aie::saturated<Other>(lanes[i], sizeof(Other) < sizeof(Element) ? get_saturation()
                                                                                            : saturation_mode::none));
    }

    template <class Short, class Long> using by_width = std::conditional_t<sizeof(Element) == 2, Short, Long>;
    template <class Signed>
    using same_sign = std::conditional_t<std::is_signed_v<Element>, Signed, std::make_unsigned_t<Signed>>;
    template <class Other = same_sign<by_width<int32, int16>>> auto unpack() const { return converted<Other>(); }
    template <class Other = same_sign<by_width<int8, int16>>> auto pack() const { return converted<Other>(); }

private:
    // In bytes, when a pointer is said to be aligned to some elements.
    static unsigned promised(unsigned elements)
    {
        return sf_aie::alignment_for((elements & -elements) * sizeof(Element));
    }
};

template <unsigned Lanes> struct mask {
    static constexpr unsigned count = Lanes;
    bool lanes[Lanes];

    SF_LOCAL explicit mask(bool value = false)
    {
        SF_EACH(Lanes) lanes[i] = value;
    }

    template <class... Words> static mask from_uint32(Words... words)
    {
        const uint32_t all[(Lanes + 31) / 32] = {uint32_t(words)...};
        SF_LANEWISE(mask, all[i / 32] >> i % 32 & 1);
    }

    template <class... Words> static mask from_uint64(Words... words)
    {
        const uint64_t all[(Lanes + 63) / 64] = {uint64_t(words)...};
        SF_LANEWISE(mask, all[i / 64] >> i % 64 & 1);
    }

    uint64_t to_uint64(unsigned word = 0) const { return bits_from(64 * word); }
    uint32_t to_uint32(unsigned word = 0) const { return bits_from(32 * word); }
    static constexpr unsigned size() { return Lanes; }
    bool test(unsigned index) const { return lanes[index % Lanes]; }
    void set(unsigned index) { lanes[index % Lanes] = true; }
    void clear(unsigned index) { lanes[index % Lanes] = false; }
    bool empty() const { return *this == mask(false); }
    bool full() const { return *this == mask(true); }
    bool operator==(const mask &) const = default;
    mask operator~() const { SF_LANEWISE(mask, !lanes[i]); }
    mask operator&(mask other) const { SF_LANEWISE(mask, lanes[i] && other.lanes[i]); }
    mask operator|(mask other) const { SF_LANEWISE(mask, lanes[i] || other.lanes[i]); }
    mask operator<<(unsigned by) const { SF_LANEWISE(mask, i >= by && lanes[i - by]); }
    mask operator>>(unsigned by) const { SF_LANEWISE(mask, by < Lanes - i && lanes[i + by]); }
    mask &operator&=(mask other) { return *this = *this & other; }
    mask &operator|=(mask other) { return *this = *this | other; }

private:
    uint64_t bits_from(unsigned first) const
    {
        uint64_t word = 0;
        SF_EACH(64) word |= uint64_t(first + i < Lanes && lanes[first + i]) << i;
        return word;
    }
};

template <unsigned Lanes = 0, aie_dm_resource = aie_dm_resource::none, class Element>
SF_LOCAL auto load_v(const Element *from, SF_CALLER)
{
    vector<Element, Lanes ? Lanes : sf_aie::native_lanes<Element>> out;
    out.load(from, file, line);
    return out;
}

template <unsigned Lanes = 0, aie_dm_resource = aie_dm_resource::none, class Element>
SF_LOCAL auto load_unaligned_v(const Element *from, unsigned aligned = 1, SF_CALLER)
{
    vector<Element, Lanes ? Lanes : sf_aie::native_lanes<Element>> out;
    out.load_unaligned(from, aligned, file, line);
    return out;
}

template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element>
auto load_floor_v(const Element *from, unsigned aligned = Lanes, SF_CALLER)
{
    return load_v<Lanes>((const Element *)((uintptr_t)from & -(aligned * sizeof(Element))), file, line);
}

template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element>
Element *store_v(Element *to, vector<Element, Lanes> value, SF_CALLER)
{
    value.store(to, file, line);
    return to;
}

template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element>
Element *store_unaligned_v(Element *to, vector<Element, Lanes> value, unsigned aligned = 1, SF_CALLER)
{
    value.store_unaligned(to, aligned, file, line);
    return to;
}

// A pointer to vectors does all that their iterators do, and is checked in the same way.
#define SF_ITERATORS(begin, cbegin)                                                                                    \
    template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element> auto begin(Element *first)       \
    {                                                                                                                  \
        return (vector<Element, Lanes> *)first;                                                                        \
    }                                                                                                                  \
    template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element> auto begin(const Element *first) \
    {                                                                                                                  \
        return (const vector<Element, Lanes> *)first;                                                                  \
    }                                                                                                                  \
    template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class Element>                                  \
    auto cbegin(const Element *first)                                                                                  \
    {                                                                                                                  \
        return (const vector<Element, Lanes> *)first;                                                                  \
    }
SF_ITERATORS(begin_vector, cbegin_vector)
SF_ITERATORS(begin_restrict_vector, cbegin_restrict_vector)

template <class Element, unsigned Lanes = sf_aie::native_lanes<Element>> SF_LOCAL auto broadcast(Element value)
{
    using Out = vector<Element, Lanes>;
    SF_LANEWISE(Out, value);
}

template <sf_aie::Scalar Element, unsigned Lanes = sf_aie::native_lanes<Element>> auto zeros()
{
    return broadcast<Element, Lanes>(Element());
}

template <class Other, sf_aie::Vector Vec> auto vector_cast(Vec value) { return value.template cast_to<Other>(); }
template <sf_aie::Vector Vec> auto unpack(Vec value) { return value.unpack(); }
template <sf_aie::Vector Vec> auto pack(Vec value) { return value.pack(); }

} // namespace aie
