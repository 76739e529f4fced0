# mypy: ignore-errors
"""Has Triton's autotuner take a drawn configuration, and time none. Reproducers hold a copy of what follows."""

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError


class Tuning:
    def __init__(self, also_skipped=()):
        #: Each kernel takes its configuration of this number, counted round those that are not pruned.
        self.number = 0
        #: The tuner has not seen these sizes yet, and so runs a trial on the real arguments first.
        self.is_first_call = False
        #: The latest configuration of each kernel that has several.
        self.taken = {}
        self._skipped = (OutOfResources, CompileTimeAssertionFailure, PTXASError, *also_skipped)
        Autotuner.run = lambda tuner, *arguments, **keywords: self._run(tuner, arguments, keywords)
        Autotuner.__init_subclass__ = classmethod(_drop_own_search)

    def _run(self, tuner, arguments, keywords):
        tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
        configs = list(tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs)
        start = self.number % len(configs)
        for left, config in zip(range(len(configs))[::-1], configs[start:] + configs[:start], strict=True):
            tuner.best_config = config
            if len(configs) > 1:
                self.taken[tuner.base_fn.__name__] = config
            try:
                if self.is_first_call and len(configs) > 1:
                    _try_out(tuner, config, arguments, keywords)
                return _launch(tuner, config, arguments, keywords)
            except self._skipped:
                if not left:
                    raise
        return None


def _drop_own_search(kind):
    """A library's tuner that does not go through Triton's would time the configurations, and store the best."""
    if "run" in vars(kind) and not {"super", "Autotuner"} & set(kind.run.__code__.co_names):
        del kind.run


def _launch(tuner, config, arguments, keywords, before=lambda values: None):
    values = tuner.nargs | keywords | config.all_kwargs()
    if config.pre_hook:
        config.pre_hook(values)
    before(values)
    return tuner.fn.run(*arguments, **keywords, **config.all_kwargs())


def _try_out(tuner, config, arguments, keywords):
    """A kernel that changes what it reads needs `restore_value` or `reset_to_zero`, which these hooks serve."""
    values = tuner.nargs | keywords | config.all_kwargs()
    _launch(tuner, config, arguments, keywords, tuner.pre_hook)
    tuner.post_hook(values, exception=None)
    tuner.pre_hook(values, reset_only=True)
