// Stands in for the vendor's header of the same name.
#pragma once
#include <sf_aie/builtins.h>

namespace aie::operators {

#define SF_OPERATOR(symbol, name)                                                                                      \
    template <class Left, class Right> requires(sf_aie::Operands<Left, Right> || sf_aie::Accumulator<Left>)            \
    auto operator symbol(Left left, Right right)                                                                       \
    {                                                                                                                  \
        return name(left, right);                                                                                      \
    }
#define SF_UPDATING(symbol, name)                                                                                      \
    SF_OPERATOR(symbol, name)                                                                                          \
    template <class Left, class Right> requires(sf_aie::Vector<Left> || sf_aie::Accumulator<Left>)                     \
    Left &operator symbol## = (Left & left, Right right)                                                               \
    {                                                                                                                  \
        return left = name(left, right);                                                                               \
    }
SF_UPDATING(+, add)
SF_UPDATING(-, sub)
SF_UPDATING(&, bit_and)
SF_UPDATING(|, bit_or)
SF_UPDATING(^, bit_xor)
SF_UPDATING(<<, upshift)
SF_UPDATING(>>, downshift)
SF_OPERATOR(<, lt)
SF_OPERATOR(<=, le)
SF_OPERATOR(>, gt)
SF_OPERATOR(>=, ge)
SF_OPERATOR(==, eq)
SF_OPERATOR(!=, neq)

template <sf_aie::Vector Vec> Vec operator-(Vec value) { return neg(value); }
template <sf_aie::Vector Vec> Vec operator~(Vec value) { return bit_not(value); }

} // namespace aie::operators
