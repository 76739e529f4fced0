// Look-up tables in the layout for four parallel reads, where every 16 bytes are stored twice in a row.
#pragma once
#include <sf_aie/accumulators.h>

namespace aie {

enum class lut_oor_policy { saturate, truncate };

template <unsigned Parallel, class Offset, class Slope = Offset> struct lut {
    static_assert(Parallel == 4, "the host model has aie::lut only for four parallel reads");
    using value_type = Offset;

    int entries;
    // The second table is a copy of this one.
    const void *table;

    lut(unsigned entries, const void *table, const void *) : entries(entries), table(table) {}

    int64_t clamped(int64_t index) const { return min<int64_t>(max<int64_t>(index, 0), entries - 1); }

    template <class Entry> Entry at(unsigned index) const
    {
        constexpr unsigned row = 16 / sizeof(Entry);
        sf_aie::uses_unchecked_arithmetic();
        return ((const Entry *)table)[index + index / row * row];
    }
};

template <class Index, class Table, lut_oor_policy Policy = lut_oor_policy::saturate> struct parallel_lookup {
    using Entry = typename Table::value_type;
    static_assert(sizeof(Entry) > 1, "the host model has no aie::parallel_lookup of 8-bit entries");

    Table table;
    int step_bits, bias;

    parallel_lookup(Table table, int step_bits = 0, int bias = 0) : table(table), step_bits(step_bits), bias(bias) {}

    template <unsigned Lanes, class Out = vector<Entry, Lanes>> Out fetch(vector<Index, Lanes> indices) const
    {
        SF_LANEWISE(Out, entry((sf_aie::number(indices.lanes[i]) >> step_bits) + bias));
    }

private:
    Entry entry(int64_t index) const
    {
        return table.template at<Entry>(Policy == lut_oor_policy::saturate ? table.clamped(index)
                                                                           : index & (table.entries - 1));
    }
};

template <class Element, class Table> struct linear_approx {
    static_assert(sf_aie::is_bfloat16<Element>, "the host model has aie::linear_approx only for bfloat16");

    Table table;
    int step_bits, bias;

    linear_approx(Table table, int step_bits, int bias = 0, int = 0) : table(table), step_bits(step_bits), bias(bias) {}

    template <unsigned Lanes, class Out = accum<accfloat, Lanes>> Out compute(vector<bfloat16, Lanes> values) const
    {
        SF_LANEWISE(Out, approximate(values.lanes[i]));
    }

private:
    struct Piece {
        uint16_t unused;
        bfloat16 slope;
        float offset;
    };

    float approximate(float x) const
    {
        Piece piece = table.template at<Piece>(table.clamped(int64_t(sf_aie::floor_to_int(x, -step_bits)) + bias));
        return piece.offset + piece.slope * x;
    }
};

} // namespace aie
