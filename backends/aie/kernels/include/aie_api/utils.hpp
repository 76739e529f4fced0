// Stands in for the vendor's header of the same name.
#pragma once
#include <sf_aie/builtins.h>

namespace aie {

// The body may take the index, as a constant.
template <class Index, Index Start, Index End, Index Step = 1, class Body> void unroll_for(Body &&body)
{
    if constexpr (Step > 0 ? Start < End : Start > End) {
        if constexpr (std::is_invocable_v<Body>)
            body();
        else
            body(std::integral_constant<Index, Start>());
        unroll_for<Index, Start + Step, End, Step>(body);
    }
}

template <unsigned Times, class Body> void unroll_times(Body &&body) { unroll_for<unsigned, 0, Times>(body); }

} // namespace aie
