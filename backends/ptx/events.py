"""What the core's records of a call say of the kernel."""

from collections.abc import Callable, Sequence

from stridefuzz.backends.memory.host import GuardedMemory
from stridefuzz.backends.ptx.library import Manner, Party, Record, Sort
from stridefuzz.backends.ptx.module import KERNELS
from stridefuzz.oracles.case.exchange import Access, Incident, Kind, Reason

#: Gives the line and the site of a return address in the host's code.
HostPlace = Callable[[int], tuple[str, str]]

_KINDS = {Sort.FAULT: Kind.CRASH, Sort.TRAP: Kind.CRASH, Sort.PROMISE: Kind.PROMISE, Sort.DEADLOCK: Kind.HANG}
_NULL_PAGES = 1 << 16


def place_of(party: Party, host: HostPlace | None = None) -> tuple[str, str]:
    """The line, and the site as in an `Access`."""
    if not party.kernel:
        return host(party.pc) if host and party.pc else ("", "")
    return KERNELS[party.kernel].place_of(party.pc)


def events_of(records: Sequence[Record], memory: GuardedMemory, host: HostPlace | None) -> list[Access | Incident]:
    """The first of each sort for each site and piece of memory."""
    firsts: dict[object, Access | Incident] = {}
    seen = set()
    for record in records:
        where, site = place_of(record.party, host)
        # Unrolled code has many records for one line.
        area = record.area.start, record.address < record.area.start
        if (gist := (record.sort, where, site, area, record.party.is_write, place_of(record.other))) in seen:
            continue
        seen.add(gist)
        if record.sort == Sort.STRAY:
            event = _stray(record, memory, where, site)
        elif record.sort in (Sort.RACE, Sort.SUSPECTED_RACE):
            event = _race(record, memory, where, site)
        else:
            event = _stop(record, where, site)
        side = isinstance(event, Access) and event.offset < 0
        sort = event.is_write if isinstance(event, Access) else event.kind
        firsts.setdefault((sort, side, event.buffer, event.site or event.where), event)
    return list(firsts.values())


def _stop(record: Record, where: str, site: str) -> Incident:
    text = record.text.decode(errors="replace")
    if record.sort == Sort.ASSERTION:
        text = f"an assertion failed: {text}".removesuffix(": ")
        return Incident(Kind.CRASH, text, where=where, reason=Reason.ASSERTION)
    reason = Reason.ABORT if record.sort == Sort.TRAP else Reason.OTHER
    return Incident(_KINDS[Sort(record.sort)], text, "", where, site, reason)


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def _stray(record: Record, memory: GuardedMemory, where: str, site: str) -> Access | Incident:
    area, is_write = record.area, bool(record.party.is_write)
    if record.address < _NULL_PAGES:
        return Incident(Kind.CRASH, "the kernel followed a null pointer", where=where)
    if not area.name:
        return Access(*memory.locate(record.address), is_write, record.size, where, site)
    name, offset = area.name.decode(), record.address - area.start
    if offset < 0:
        place = f"starts {_bytes(-offset)} before the start of {name}"
    elif offset + record.size > area.size:
        place = f"ends {_bytes(offset + record.size - area.size)} past the end of {name} ({_bytes(area.size)} long)"
    else:
        place = f"goes to {name}"
    text = f"a {'write' if is_write else 'read'} of {_bytes(record.size)} {place}"
    return Incident(Kind.OVERRUN if is_write else Kind.OVERREAD, text, "", where, site)


def _race(record: Record, memory: GuardedMemory, where: str, site: str) -> Incident:
    area, party, other = record.area, record.party, record.other
    buffer, offset = ("", record.address - area.start) if area.name else memory.locate(record.address)
    other_where, other_site = place_of(other)
    byte = f"byte {offset} of {buffer or area.name.decode()}"
    earlier = other_where.partition(": ")[0]
    if other.manner & Manner.ASYNCHRONOUS:
        text = f"{_verb(party)} of {byte} does not wait for the asynchronous {_noun(other)} in {earlier}"
    else:
        scope = "block" if other.block[:] != party.block[:] else "thread"
        text = f"nothing orders another {scope}'s {_noun(other)} of {byte}, in {earlier}, and {_verb(party)} of it"
    sides = [f"  {_noun(each)} by {_thread(each)}, at {at}" for each, at in ((other, other_where), (party, where))]
    # Which side comes first depends on the order of the warps. Outside loops, a Python kernel is one site.
    sites = sorted({each or at.partition(":")[0] for each, at in ((site, where), (other_site, other_where))})
    sites += [area.name.decode()] if area.name else []
    return Incident(Kind.RACE, "\n".join([text, *sides]), buffer, where, " and ".join(sites))


def _noun(party: Party) -> str:
    if party.manner & Manner.UPDATE:
        return "atomic update"
    return "write" if party.is_write else "read"


def _verb(party: Party) -> str:
    return f"an {_noun(party)}" if party.manner & Manner.UPDATE else f"a {_noun(party)}"


def _thread(party: Party) -> str:
    return f"thread {tuple(party.thread)} of block {tuple(party.block)}"
