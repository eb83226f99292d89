"""Give a click command Kaldi's conventions for options, logging and exit status.

    @kaldi_command("apply-cmn")
    @click.option("--norm-vars", type=bool, default=False, help="...")   # type=bool, never is_flag
    @click.argument("feats_rspecifier")
    def main(norm_vars: bool, feats_rspecifier: str) -> None: ...

Log through `logging.getLogger(__name__)`: info prints as LOG, and debug as VLOG under `--verbose=1`.
"""

import atexit
import gc
import logging
import os
import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import click

from gsplit_enhance import __version__
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.option_files import Setting, parse_bool, parse_option, read_option_file
from gsplit_enhance.kaldi.processes import children_of, signal_tree

logger = logging.getLogger("gsplit_enhance")

EXIT_FAILED = 1  # wrong number of arguments, or some utterances failed
EXIT_FATAL = 255

_CLEAN_UP_SECONDS = 3
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU)
_LEVEL_NAMES = {"DEBUG": "VLOG", "INFO": "LOG"}


def kaldi_command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Use in place of `click.command`. Adds --config, --verbose, --print-args and --version."""
    return click.command(name, cls=KaldiCommand, context_settings={"show_default": True})


def threads_option(default: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--num-threads", type=click.IntRange(1, 256), default=default, help="The number of cores to use."
    )


def fail_on_exit() -> None:
    """Let the running command finish and write its outputs, then exit with `EXIT_FAILED`."""
    click.get_current_context().meta["exit_status"] = EXIT_FAILED


class KaldiCommand(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        standard: list[dict[str, Any]] = [
            {"param_decls": ["--config"], "metavar": "FILE", "help": "Read options from FILE, one a line."},
            {"param_decls": ["--verbose"], "default": 0, "help": "Log more detail if 1 or above."},
            {"param_decls": ["--print-args"], "type": bool, "default": True, "help": "Log the command line."},
            {"param_decls": ["--version"], "type": bool, "help": "Print the version and exit."},
            {"param_decls": ["--help"], "type": bool, "help": "Print this message and exit."},
        ]
        self.params += [click.Option(expose_value=False, **option) for option in standard]
        self.add_help_option = False
        self._options = {p.opts[0][2:]: p for p in self.params if isinstance(p, click.Option)}

    def main(self, args: Sequence[str] | None = None, *_: Any, **__: Any) -> NoReturn:
        gc.freeze()  # spares the collector the imported modules, during the run and at exit
        _start_logging(str(self.name))
        unwind = partial(_unwind, children_of(os.getpid()))
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:  # respect nohup
                signal.signal(number, unwind)
        try:
            status = self._run(list(sys.argv[1:] if args is None else args))
        except click.exceptions.Exit as stop:
            status = stop.exit_code
        except BrokenPipeError:
            status = 128 + signal.SIGPIPE
        except KeyboardInterrupt:
            status = 128 + signal.SIGINT
        except (InputError, OSError, MemoryError, ImportError, click.ClickException) as error:
            logger.error("%s", _describe(error))
            status = EXIT_FATAL
        sys.exit(status)

    def _run(self, arguments: list[str]) -> int:
        settings, positionals = _split_arguments(arguments)
        configs = [value or "" for name, value in settings if name == "config"]
        from_files = [self._check(s, f"{path}: ") for path in configs for s in read_option_file(path)]
        checked = [*from_files, *(self._check(setting) for setting in settings)]
        last = dict(checked)
        if last.get("help") == "True":
            return self._print_help(0)
        if last.get("version") == "True":
            click.echo(f"{self.name} (gsplit-enhance) {__version__}")
            return 0
        if last.get("print-args") != "False":
            _write_to_log(shlex.join([str(self.name), *arguments]))
        try:
            options = [f"--{name}={value}" for name, value in checked]
            context = self.make_context(self.name, [*options, "--", *positionals])
        except click.UsageError as error:
            if isinstance(error, click.BadParameter) and not isinstance(error, click.MissingParameter):
                raise
            self._print_help(0)
            late = [argument for argument in positionals if argument.startswith("--")]
            logger.error(
                "%s", f"options such as {late[0]} must come first" if late else error.format_message()
            )
            return EXIT_FAILED
        logger.setLevel(logging.DEBUG if int(last.get("verbose", 0)) > 0 else logging.INFO)
        with context:
            self.invoke(context)
        return int(context.meta.get("exit_status", 0))

    def _check(self, setting: Setting, source: str = "") -> tuple[str, str]:
        """Check an option's name, and spell its value as click expects."""
        name, value = setting
        if source and name == "config":
            raise InputError(f"{source}an option file cannot name another; repeat --config instead")
        if name not in self._options:
            raise InputError(f"{source}unknown option --{name}; see {self.name} --help")
        if isinstance(self._options[name].type, click.types.BoolParamType):
            with concerning(f"{source}--{name}"):
                return name, str(parse_bool(value))
        if value is None:
            raise InputError(f"{source}--{name} needs a value, written --{name}=VALUE")
        return name, value

    def _print_help(self, status: int) -> int:
        _write_to_log(self.get_help(click.Context(self, info_name=self.name, show_default=True)))
        return status

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Show `--name=VALUE`, the only form that is accepted, where click shows `--name VALUE`."""
        rows = []
        for usage, text in filter(None, (option.get_help_record(ctx) for option in self._options.values())):
            text = text.replace("default: True", "default: true").replace("default: False", "default: false")
            rows.append((usage.replace(" BOOLEAN", "[=BOOL]").replace(" ", "=", 1), text))
        with formatter.section("Options"):
            formatter.write_dl(rows)


def _describe(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"this needs the Python package {error.name}; install it for {sys.executable}"
    return str(error)


def _unwind(inherited_children: list[int], signal_number: int, _frame: object) -> NoReturn:
    """Exit by exception, so that temporary files are removed and input commands ended."""

    def kill_commands(*_: object) -> None:
        """Free a clean-up that waits on a command. If it still stalls, the next alarm ends us."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_CLEAN_UP_SECONDS)
        for child in set(children_of(os.getpid())).difference(inherited_children):
            signal_tree(child, signal.SIGKILL)

    for number in _ENDING_SIGNALS:  # `timeout` signals twice, which would cut the clean-up short
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGALRM, kill_commands)
    signal.alarm(_CLEAN_UP_SECONDS)
    atexit.register(kill_commands)  # a command that was just starting has no clean-up yet
    sys.exit(128 + signal_number)


def _split_arguments(arguments: list[str]) -> tuple[list[Setting], list[str]]:
    """Options end at `--` or at the first argument that does not begin with two dashes."""
    settings: list[Setting] = []
    for index, argument in enumerate(arguments):
        if argument == "--" or not argument.startswith("--"):
            return settings, arguments[index + (argument == "--") :]
        settings.append(parse_option(argument))
    return settings, []


class _KaldiLogHandler(logging.Handler):
    def __init__(self, program: str) -> None:
        super().__init__()
        self._program = program

    def emit(self, record: logging.LogRecord) -> None:
        level = _LEVEL_NAMES.get(record.levelname, record.levelname)
        origin = f"{self._program}[{__version__}]:{record.funcName}():{record.filename}:{record.lineno}"
        clear_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        _write_to_log(f"{clear_progress_bar}{level} ({origin}) {record.getMessage()}")


def _write_to_log(line: str) -> None:
    """A log that is full, or has lost its reader, must not cost the job its outputs."""
    try:
        sys.stderr.write(line + "\n")
        sys.stderr.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _start_logging(program: str) -> None:
    logger.handlers = [_KaldiLogHandler(program)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
