"""What it means that a Python kernel raised an exception."""

from traceback import walk_tb

from stridefuzz.backends.call.python.refusals import is_refusal
from stridefuzz.backends.source_lines import source_line, users_frame
from stridefuzz.oracles.case.errors import Untested
from stridefuzz.oracles.case.exchange import Incident, Kind, Reason


def raise_if_gpu_is_missing(error: BaseException) -> None:
    """Raises `Untested` if the error came while Triton looked for a driver, or torch for a card."""
    for frame, _ in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__")
        if module == "triton.runtime.driver" or (module, frame.f_code.co_name) == ("torch.cuda", "_lazy_init"):
            raise Untested(
                "the function needs a GPU, and there is none. Give it to sf.Torch in place of sf.Python, "
                "which runs torch's tensors and Triton's launches without one"
            )


def raised(who: str, error: BaseException) -> Incident:
    frame = users_frame(error)
    return Incident(
        Kind.CRASH,
        f"{who} raised {type(error).__name__}: {error}",
        where=source_line(*frame) if frame else "",
        reason=Reason.ASSERTION if is_refusal(error) else Reason.OTHER,
    )
