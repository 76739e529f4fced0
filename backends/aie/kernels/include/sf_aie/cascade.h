// The cascade streams between neighbouring cores. Only a kernel that runs within a design is built with these.
#pragma once
#include <sf_aie/builtins.h>

namespace sf_aie {
struct CascadePort {
    volatile unsigned char *bytes;
    size_t size, used;
};
} // namespace sf_aie

// What has arrived and then what is sent, as the simulator sets them before each call.
extern "C" {
__attribute__((weak, visibility("default"))) sf_aie::CascadePort *sf_cascade;
}

namespace sf_aie {

// A kernel that asks for more than has arrived gets zeros. The simulator drops that call, and makes it again later.
template <class Value> SF_LOCAL Value from_cascade(int enable)
{
    Value out;
    CascadePort &port = sf_cascade[0];
    SF_EACH(sizeof out) ((unsigned char *)&out)[i] = enable && port.used + i < port.size ? port.bytes[port.used + i] : 0;
    port.used += enable ? sizeof out : 0;
    return out;
}

} // namespace sf_aie

template <class Value> requires(sizeof(Value) % 64 == 0) SF_LOCAL void put_mcd(Value value, int enable = 1)
{
    sf_aie::CascadePort &port = sf_cascade[1];
    if (enable && port.used + sizeof value <= port.size)
        SF_EACH(sizeof value) port.bytes[port.used + i] = ((const unsigned char *)&value)[i];
    port.used += enable ? sizeof value : 0;
}

#define SF_CASCADE(type)                                                                                               \
    template <class Value = type> Value get_scd_##type(int enable = 1) { return sf_aie::from_cascade<Value>(enable); }
SF_CASCADE(v64int8)
SF_CASCADE(v64uint8)
SF_CASCADE(v32int16)
SF_CASCADE(v32uint16)
SF_CASCADE(v32bfloat16)
SF_CASCADE(v16int32)
SF_CASCADE(v16uint32)
SF_CASCADE(v32int32)
SF_CASCADE(v16acc32)
SF_CASCADE(v32acc32)
SF_CASCADE(v8acc64)
SF_CASCADE(v16acc64)
SF_CASCADE(v16accfloat)
SF_CASCADE(v32accfloat)
