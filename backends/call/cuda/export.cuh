// Follows the user's source. Gives the types of a function's parameters, and calls a host function with given bytes.
#include <cstring>
#include <exception>
#include <type_traits>
#include <utility>

struct __half;
struct __nv_bfloat16;

namespace sf_export {

// parameters.py has the same order.
enum Form { POINTER, SIGNED, UNSIGNED, BOOL, FLOAT, BFLOAT, VOID, STRUCT };

template <class T, bool = std::is_enum<T>::value> struct Plain { using type = T; };
template <class T> struct Plain<T, true> : std::underlying_type<T> {};

template <class T> struct Code {
    using P = typename Plain<T>::type;
    static constexpr Form form = std::is_pointer<P>::value              ? POINTER
                                 : std::is_same<P, bool>::value         ? BOOL
                                 : std::is_same<P, __nv_bfloat16>::value ? BFLOAT
                                 : std::is_floating_point<P>::value || std::is_same<P, __half>::value ? FLOAT
                                 : !std::is_integral<P>::value          ? STRUCT
                                 : std::is_signed<P>::value             ? SIGNED
                                                                        : UNSIGNED;
    static constexpr unsigned value = sizeof(T) << 8 | form;
};
template <> struct Code<void> { static constexpr unsigned value = VOID; };

struct Types {
    unsigned count, result, parameters[256];
};

template <class F> struct Function;
template <class R, class... A> struct Function<R (*)(A...)> {
    static constexpr Types types = {sizeof...(A), Code<std::decay_t<R>>::value, {Code<std::decay_t<A>>::value...}};
    template <size_t... I> static R call(R (*function)(A...), void **given, std::index_sequence<I...>)
    {
        return function(*static_cast<std::decay_t<A> *>(given[I])...);
    }
};

// Drops noexcept.
template <class R, class... A> Function<R (*)(A...)> function_of(R (*)(A...));

// `words` has the address for the result, and then that of each parameter.
template <class... A> void invoke(void (*function)(A...), void **words)
{
    Function<void (*)(A...)>::call(function, words + 1, std::index_sequence_for<A...>());
}

template <class R, class... A> std::enable_if_t<!std::is_void<R>::value> invoke(R (*function)(A...), void **words)
{
    auto result = Function<R (*)(A...)>::call(function, words + 1, std::index_sequence_for<A...>());
    std::memcpy(words[0], (void *)&result, sizeof result < 8 ? sizeof result : 8);
}

} // namespace sf_export

#define SF_TYPES decltype(sf_export::function_of(&SF_SYMBOL))::types

#ifndef SF_HOST
extern "C" {
__device__ sf_export::Types sf_types = SF_TYPES;
__device__ void *sf_kernel = (void *)&SF_SYMBOL;
}
#else
extern "C" {
#pragma GCC visibility push(default)
void sf_give_up(const char *what, const char *text, const char *file, int line);
sf_export::Types sf_types = SF_TYPES;
void *sf_kernel = (void *)&SF_SYMBOL;

void sf_invoke(void **words)
{
    static char text[512] = "not a std::exception";
    try {
        return sf_export::invoke(&SF_SYMBOL, words);
    } catch (const std::exception &error) {
        std::strncpy(text, error.what(), sizeof text - 1);
    } catch (...) {
    }
    sf_give_up("the kernel threw an exception", text, 0, 0);
}
#pragma GCC visibility pop
}
#endif
