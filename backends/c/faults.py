"""The faults that can be planted in the `c` backend."""

from dataclasses import replace

from stridefuzz.backends.c.plan import Plan
from stridefuzz.backends.faults import Faults

fault = Faults[Plan]()


@fault("width")
def build_for_32_bits(plan: Plan) -> Plan:
    """Contiguous rows are copied as if each element had at least 32 bits (overrun)."""
    return replace(plan, row_element=max(plan.row_element, 4))


@fault("stride")
def take_strided_for_contiguous(plan: Plan) -> Plan:
    """A source row with a stride above 1 is loaded as one contiguous run (mismatch)."""
    return replace(plan, is_contiguous="src_stride[0] >= 1 && dst_stride[0] == 1")


@fault("promise")
def enter_loop_too_early(plan: Plan) -> Plan:
    """A loop that promises two trips is entered with one (promise)."""
    return replace(plan, enters_main_loop="trips >= 1")


@fault("align")
def assume_source_aligned(plan: Plan) -> Plan:
    """Once the destination is aligned, the source is taken to be aligned too (promise)."""
    return replace(plan, source_is_aligned="1")


@fault("clobber")
def mark_source(plan: Plan) -> Plan:
    """The first byte of each contiguous source row is inverted after the copy (clobber)."""
    return replace(plan, after_row="if (bytes) *(uint8_t *)src ^= 0xff;")


@fault("overread")
def prefetch_past_the_row(plan: Plan) -> Plan:
    """The byte after each contiguous source row is loaded and dropped (overread)."""
    return replace(plan, after_row="if (bytes) (void)((const volatile uint8_t *)src)[bytes];")


@fault("stage")
def read_the_other_slot(plan: Plan) -> Plan:
    """Staged elements are read from the slot that was not just filled (uninitialised)."""
    return replace(plan, stage_slot="~i & 1")


@fault("zero")
def lose_negative_zero(plan: Plan) -> Plan:
    """Strided 32-bit elements with the bits of -0.0 become 0.0, as in a float addition (mismatch)."""
    return replace(plan, moved="value == 0x80000000 ? 0 : value") if plan.kernel.bits == 32 else plan


@fault("tail")
def drop_the_tail(plan: Plan) -> Plan:
    """What is left of a row after its whole vectors is not copied (unwritten)."""
    return replace(plan, tail_end="done")


@fault("abort")
def assert_even_rows(plan: Plan) -> Plan:
    """The kernel aborts on rows of 5 elements more than a multiple of 8 (crash)."""
    return replace(plan, prologue="if (size[0] % 8 == 5) __builtin_abort();")


@fault("segfault")
def follow_null(plan: Plan) -> Plan:
    """The kernel stores through a null pointer when a source stride is negative (crash)."""
    return replace(plan, prologue="if (src_stride[0] < 0) { char *volatile null = 0; *null = 0; }")


@fault("hang")
def count_in_a_byte(plan: Plan) -> Plan:
    """Strided rows are counted in 8 bits, so one of 256 elements or more never ends (hang)."""
    return plan if plan.kernel.predicated else replace(plan, row_counter="volatile uint8_t")


@fault("refuse")
def reject_rank_three(plan: Plan) -> Plan:
    """Kernels with three modes or more do not compile (refused)."""
    return replace(plan, prologue=f'_Static_assert({plan.kernel.rank} < 3, "too many modes");')
