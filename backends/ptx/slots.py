"""Gives registers their places in a warp's file. The fewer places there are, the more of them stay in the cache."""

from collections.abc import Sequence

from stridefuzz.backends.ptx.instructions.form import Effect, Flow
from stridefuzz.backends.ptx.routine import Step


def registers_read(step: Step, effect: Effect) -> list[int]:
    operands = step.operands[effect.writes and not effect.accumulates :]
    parts = [part for operand in operands for part in operand.parts if part >= 0]
    return parts if step.guard is None else [*parts, step.guard]


def assign_slots(steps: Sequence[Step], effects: Sequence[Effect]) -> tuple[dict[int, int], int, int]:
    """The slot of each register, how many of the first slots need poison, and how many there are.

    A register that is written and then read within one run of steps without branches shares its slot with others.
    """
    targets = {step.target.step for step in steps if step.target}
    first_runs: dict[int, int] = {}
    last_steps: dict[int, int] = {}
    lasting: dict[int, int] = {}
    run, used = 0, []
    for number, (step, effect) in enumerate(zip(steps, effects, strict=True)):
        run += number in targets
        read, written = registers_read(step, effect), step.operands[0].parts if effect.writes else []
        for register in read if step.guard is None else read + written:
            if first_runs.get(register) != run:
                lasting.setdefault(register, len(lasting))
        for register in written:
            if first_runs.setdefault(register, run) != run:
                lasting.setdefault(register, len(lasting))
        used.append(dict.fromkeys(read + written, number))
        last_steps |= used[-1]
        run += effect.flow is Flow.BRANCH
    slots, free, count = dict(lasting), list[int](), len(lasting)
    for number, registers in enumerate(used):
        for register in registers:
            if register not in slots:
                slots[register], count = (free.pop(), count) if free else (count, count + 1)
        free += [slots[each] for each in registers if last_steps[each] == number and each not in lasting]
    return slots, len(lasting), count
