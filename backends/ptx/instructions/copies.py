"""Asynchronous copies, mbarriers and tensor maps. `core/copies.c` does the work."""

from stridefuzz.backends.ptx.instructions.form import Effect, Flow, Form, Misfit, defines, each_lane
from stridefuzz.backends.ptx.routine import Role

_FIELDS = ("global_address", "rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode")
_FIELDS_BY_AXIS = {"global_stride": 4, "global_dim": 5, "box_dim": 5, "element_stride": 5}


def _for_each(code: str) -> Effect:
    return Effect(each_lane(code), writes=False)


@defines("cp")
def _copy(form: Form) -> Effect:
    form.need("async")
    form.drop_cache_hints()
    is_bulk = form.take("bulk")
    queues = (["BULK_READS"] if form.take("read") else ["BULK_READS", "BULK_WRITES"]) if is_bulk else ["COPIES"]
    if form.take("commit_group"):
        return Effect("".join(f"ptx_commit(warp, {queue}, lanes);" for queue in queues), writes=False)
    if way := form.take("wait_group", "wait_all"):
        kept = form.operands(1)[0].word if way == "wait_group" else "-1"
        waits = "".join(f"ptx_wait(warp, {queue}, lanes, {kept});" for queue in queues)
        return Effect(f"int lane = __builtin_ctz(lanes); {waits}", writes=False)
    if is_bulk:
        return _bulk_copy(form)
    if form.take("mbarrier") and form.need("arrive") and form.type(("b64",)):
        barrier, arrivals = form.operands(1)[0].address(form.space("shared")), int(bool(form.take("noinc")))
        arrive = each_lane(f"ptx_mbarrier_update(ACCESS(0), lane, {barrier}, {arrivals}, 0, 0);")
        return Effect(f"ptx_wait(warp, COPIES, lanes, -1); {arrive}", writes=False)
    return _small_copy(form)


def _small_copy(form: Form) -> Effect:
    form.need("ca", "cg")
    if not (form.space("shared") and form.take("global")):
        raise Misfit
    target, source, size, *limit = form.operands(3, 4)
    taken = (
        "size" if not limit else f"{limit[0].word} & 1 ? 0 : size" if limit[0].role is Role.PREDICATE else limit[0].word
    )
    copy = (
        f"u8 bytes[16] = {{0}}; u32 size = {size.word}, taken = {taken};\n"
        f"u64 from = {source.address('global')}, to = {target.address('shared')};\n"
        "if ((size != 4 && size != 8 && size != 16) || taken > size)\n"
        '    ptx_stop(reading, lane, FAULT, "cp.async cannot take %u bytes for a copy of %u", taken, size);\n'
        "ptx_require_alignment(reading, lane, to | (taken ? from : 0), size);\n"
        "ptx_read(reading, lane, from, taken, bytes); ptx_write(writing, lane, to, size, bytes);"
    )
    code = (
        "for (u32 left = lanes; left; left &= ~lanes) {\n"
        "Access *reading = ACCESS(0), *writing = ACCESS(0);\n"
        f"lanes = ptx_begin_flight(writing, COPIES, left); {each_lane(copy)} }}"
    )
    return Effect(code, writes=False)


def _bulk_copy(form: Form) -> Effect:
    rank = form.match(r"([1-5])d")[0] if form.take("tensor") else 0
    form.take("tile")
    if form.take("prefetch") and form.need("L2") and form.need("global"):
        form.operands(1, 2)
        return Effect(";", writes=False)
    is_load = form.need("mbarrier::complete_tx::bytes", "bulk_group") != "bulk_group"
    if not (form.space("shared") and form.take("global")):
        raise Misfit
    operands = form.operands(2 + (not rank) + is_load)
    shared, tensor = operands[:2] if is_load else operands[1::-1]
    coordinates = ", ".join(f"{array}[lane]" for array in tensor.arrays[2:])
    extent = f"(s32[]){{{coordinates}}}, {rank}" if rank else f"0, {operands[2].word}"
    given = f"ACCESS(0), lane, {shared.address('shared')}, {tensor.address('global', rank)}, {extent}"
    return _for_each(
        f"ptx_bulk_load({given}, {operands[-1].address('shared')});" if is_load else f"ptx_bulk_store({given});"
    )


@defines("mbarrier")
def _mbarrier(form: Form) -> Effect:
    form.type(("b64",))
    form.take("release", "acquire", "relaxed")
    form.take("cta", "cluster")
    space = form.space("shared")
    way = form.need("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "expect_tx", "complete_tx")
    if way == "inval":
        form.operands(1)[0].address(space)
        return Effect(";", writes=False)
    if way in ("init", "expect_tx", "complete_tx"):
        barrier, count = form.operands(2)
        given = f"ACCESS(0), lane, {barrier.address(space)}"
        if way == "init":
            return _for_each(f"ptx_mbarrier_init({given}, {count.word});")
        return _for_each(f"ptx_mbarrier_update({given}, 0, {'-' * (way == 'complete_tx')}{count.word}, 0);")
    if way.endswith("wait"):
        # The state that an arrival gives is the parity of its phase.
        form.take("parity")
        target, barrier, phase = form.operands(3, *[4] * (way == "try_wait"))[:3]
        return Effect(
            each_lane(f"{target.word} = ptx_mbarrier_test(ACCESS(0), lane, {barrier.address(space)}, {phase.word});")
        )
    form.take("noComplete")
    expects = form.take("expect_tx")
    target, barrier, *counts = form.operands(3) if expects else form.operands(2, 3)
    arrivals, expected = ("1", counts[0].word) if expects else (counts[0].word if counts else "1", "0")
    given = f"{barrier.address(space)}, {arrivals}, {expected}, {arrivals if way == 'arrive_drop' else 0}"
    return Effect(each_lane(f"{target.word} = ptx_mbarrier_update(ACCESS(0), lane, {given});"))


@defines("tensormap")
def _tensor_map(form: Form) -> Effect:
    if form.take("cp_fenceproxy"):
        for word in ("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"):
            form.need(word)
        form.need("cta", "cluster", "gpu", "sys")
        target, source, _ = form.operands(3)
        copy = (
            f"TensorMap map; ptx_read(ACCESS(0), lane, {source.address('shared')}, sizeof map, &map);\n"
            f"ptx_write(ACCESS(0), lane, {target.address('global')}, sizeof map, &map);"
        )
        return Effect(f"int lane = __builtin_ctz(lanes); {copy}", writes=False, flow=Flow.MEETING)
    for word in ("replace", "tile", "b1024"):
        form.need(word)
    form.need("b32", "b64")
    field, space = form.need(*_FIELDS, *_FIELDS_BY_AXIS), form.space("global", "shared")
    target, *axis, value = form.operands(2 + (field in _FIELDS_BY_AXIS))
    place = f"map.{field}" + "".join(f"[{each.word} % {_FIELDS_BY_AXIS[field]}]" for each in axis)
    start = f"{target.address(space)} + ((u8 *)&{place} - (u8 *)&map)"
    return _for_each(
        f"TensorMap map; {place} = {value.word}; ptx_write(ACCESS(0), lane, {start}, sizeof {place}, &{place});"
    )
