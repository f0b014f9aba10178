"""Makes trainers save when they are warned, carry on from there, and not pass for done before.

sitecustomize.py calls install(). Under `framework`, Transformers and Lightning get one more
callback, which has the ranks agree after each step: they hear the warning at different steps, and
Lightning listens only in a job, and then requeues all of that job. Every checkpoint is noted in
$STINT_SAVES_FILE, so that a run never takes another run's, wherever the program puts them.
"""

import contextlib
import functools
import importlib
import inspect
import itertools
import json
import os
import re
import signal
import sys
import threading
import zipfile
import zlib
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

RUN = os.environ.get("STINT_RUN_DIR", "")
ATTEMPT = os.environ.get("STINT_ATTEMPT", "")
SAVES = os.environ.get("STINT_SAVES_FILE", "")
FRAMEWORK = os.environ.get("STINT_FRAMEWORK", "")
SIGNALS = (signal.SIGTERM, signal.SIGUSR1)
EXIT_CONTINUE = 75

numbers = itertools.count()


def say(text: str) -> None:
    print("\nstint: " + text, file=sys.stderr, flush=True)


def as_noted(path: str) -> str:
    """From the run's folder, if it lies there, since that may be moved."""
    path = os.path.abspath(path)
    return os.path.relpath(path, RUN) if (path + "/").startswith(RUN + "/") else path


def read_notes() -> List[Dict[str, Any]]:
    notes = []
    with open(SAVES, errors="replace") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):
                notes.append(json.loads(line))
    return notes


def command_line() -> str:
    """Stands for the program and its arguments, alike on every rank and in Lightning's children."""
    words = re.sub(r"\S*(local|node|machine)[-_]rank[= ]\d+", "", " ".join(sys.argv))
    return os.environ.setdefault("STINT_TRAINER", str(zlib.crc32(os.fsencode(words))))


class Training:
    """One call of train() or fit(). A run may make several, in one program or in many."""

    def __init__(self, folder: str, is_whole: Callable[[str], bool]) -> None:
        self.number = next(numbers)
        self.owner = "%s %s" % (command_line(), as_noted(folder))
        self.signalled = False
        self.saved_it = False  # The checkpoint is this run's, and not one that it began with.
        self.checkpoint = self.find_checkpoint(is_whole)

    def find_checkpoint(self, is_whole: Callable[[str], bool]) -> Optional[str]:
        notes = read_notes()
        # Folders and arguments may hold the time, so they count only where there is a choice.
        owners = {(note["attempt"], note["owner"]) for note in notes}
        several = len(owners) > len(dict(owners)) or any("finished" in note for note in notes)
        for note in reversed(notes):
            is_own = note["training"] == self.number and (
                note["owner"] == self.owner or not several
            )
            if is_own and note["attempt"] != ATTEMPT and "checkpoint" in note:
                path = os.path.join(RUN, note["checkpoint"])
                with contextlib.suppress(OSError):
                    os.listdir(os.path.dirname(path))  # Or an NFS client may call it absent.
                if is_whole(path):
                    self.saved_it = note["attempt"].isdigit()
                    return str(path)
        given = os.environ.get("STINT_CHECKPOINT", "")
        return given if self.number == 0 and not several and is_whole(given) else None

    def note(self, **facts: Any) -> None:
        facts.update(attempt=ATTEMPT, training=self.number, owner=self.owner)
        try:
            with open(SAVES, "a") as file:
                # The first newline ends a line that a dying node has left unfinished.
                file.write("\n" + json.dumps(facts) + "\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            say("the next attempt may miss this checkpoint: %s" % error)

    def begin(self) -> None:
        self.note()
        if self.checkpoint:
            say("continuing from " + self.checkpoint)

    def listen(self) -> None:
        owner = os.getpid()

        def hear(number: int, _frame: Any) -> None:
            self.signalled = True
            if os.getpid() != owner:  # A forked helper must still die of it.
                signal.signal(number, signal.SIG_DFL)
                os.kill(os.getpid(), number)

        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                signal.signal(number, hear)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        earlier = {number: signal.getsignal(number) for number in SIGNALS}
        self.listen()
        try:
            yield
        finally:
            for number, handler in earlier.items():
                with contextlib.suppress(ValueError, TypeError):
                    signal.signal(number, handler)

    def is_warned(self) -> bool:
        return self.signalled or os.path.exists(os.environ["STINT_STOP_FILE"])

    def announce(self, step: int) -> None:
        say("saved at step %d; leaving, to continue in the next attempt" % step)
        # A launcher such as torchrun hides the exit status.
        open(os.environ["STINT_CONTINUE_FILE"], "a").close()


def around(owner: Any, name: str) -> Callable[[Any], None]:
    """A decorator: the function is called in place of that one, which it gets first."""

    def replace(function: Any) -> None:
        original = getattr(owner, name, None)

        def call(*arguments: Any, **keywords: Any) -> Any:
            return function(original, *arguments, **keywords)

        if original:
            setattr(owner, name, functools.wraps(original)(call))

    return replace


def with_argument(
    method: Any, arguments: Tuple[Any, ...], keywords: Dict[str, Any], **changes: Any
) -> Any:
    """Calls it with some arguments replaced, of those that this version has."""
    signature = inspect.signature(method)
    bound = signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    bound.arguments.update({key: changes[key] for key in changes if key in signature.parameters})
    return method(*bound.args, **bound.kwargs)


def is_whole_for_transformers(path: str) -> bool:
    state = os.path.join(path, "trainer_state.json")
    is_marked = os.path.exists(os.path.join(path, "checkpoint-is-incomplete.txt"))
    return bool(path) and not is_marked and os.path.isfile(state) and os.path.getsize(state) > 0


def hook_transformers(module: Any) -> None:
    import torch
    from transformers.trainer_callback import TrainerCallback

    # On CPUs, several ranks load the optimizer's state to a device that torch does not know.
    torch.serialization.register_package(
        1000, lambda _: None, lambda storage, place: storage if place == "cpu:0" else None
    )

    def any_rank(flag: bool, device: Any) -> bool:
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            return flag
        votes = torch.tensor([int(flag)], device=device)
        torch.distributed.all_reduce(votes)
        return bool(votes.item())

    class SaveWhenWarned(TrainerCallback):
        def __init__(self, training: Training) -> None:
            self.training = training
            self.is_leaving = False

        def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.is_world_process_zero:
                self.training.begin()

        def note_checkpoint(self, args: Any, state: Any) -> None:
            if state.is_world_process_zero and not args.save_only_model:
                path = os.path.join(args.output_dir, "checkpoint-%d" % state.global_step)
                self.training.note(checkpoint=as_noted(path))

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            self.is_leaving = any_rank(self.training.is_warned(), args.device)
            if self.is_leaving:
                control.should_save = True
                args.save_only_model = False
            self.on_epoch_end(args, state, control)

        def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            # Beforehand as well, because the save ends by deleting older checkpoints.
            if control.should_save:
                self.note_checkpoint(args, state)

        def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            self.note_checkpoint(args, state)
            if self.is_leaving and not control.should_training_stop:
                any_rank(True, args.device)
                if state.is_world_process_zero:
                    self.training.announce(state.global_step)
                any_rank(True, args.device)
                # To return would let the program publish a model that is half trained.
                sys.exit(EXIT_CONTINUE)

    @around(module.Trainer, "train")
    def train(original: Any, trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        if getattr(trainer, "hp_search_backend", None):
            return original(trainer, *arguments, **keywords)
        training = Training(trainer.args.output_dir, is_whole_for_transformers)
        changes = {"resume_from_checkpoint": training.checkpoint} if training.checkpoint else {}
        trainer.add_callback(SaveWhenWarned(training))
        try:
            with training.listening():
                result = with_argument(original, (trainer, *arguments), keywords, **changes)
        finally:
            trainer.remove_callback(SaveWhenWarned)
        if trainer.is_world_process_zero():
            training.note(finished=True)
        return result


def is_whole_for_lightning(path: str) -> bool:
    """Sharded strategies write a folder."""
    return os.path.isdir(path) or zipfile.is_zipfile(path)


@functools.lru_cache(maxsize=None)
def lightning_callback_class(package: str) -> Any:
    class SaveWhenWarned(importlib.import_module(package + ".callbacks").Callback):  # type: ignore
        def __init__(self, training: Training) -> None:
            self.training = training
            self.step = 0
            self.is_warned = False
            self.is_leaving = False

        def __reduce__(self) -> Any:
            return lightning_callback, (package, self.training)

        def on_load_checkpoint(self, trainer: Any, model: Any, checkpoint: Any) -> None:
            """In another folder, as each start has by default, it would forget its best model."""
            for saver in trainer.checkpoint_callbacks:
                folder = checkpoint.get("callbacks", {}).get(saver.state_key, {}).get("dirpath")
                if self.training.saved_it and folder and os.path.isdir(folder):
                    saver.dirpath = folder

        def on_sanity_check_start(self, trainer: Any, model: Any) -> None:
            self.training.listen()  # By now Lightning has put its own handler for TERM in place.

        def on_train_start(self, trainer: Any, model: Any) -> None:
            self.training.listen()
            self.step = trainer.global_step
            if trainer.is_global_zero:
                self.training.begin()

        def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
            # Gradients that are still being accumulated are not part of a checkpoint.
            has_stepped, self.step = trainer.global_step != self.step, trainer.global_step
            agree = trainer.strategy.reduce_boolean_decision
            self.is_warned = has_stepped and agree(self.training.is_warned(), all=False)
            # From a checkpoint of an epoch's last batch, Lightning miscounts the epochs.
            if self.is_warned and not trainer.is_last_batch:
                self.save(trainer)

        def on_train_epoch_end(self, trainer: Any, model: Any) -> None:
            if self.is_warned and not self.is_leaving:
                self.save(trainer)

        def save(self, trainer: Any) -> None:
            folder = checkpoint_folder(trainer)
            prefix = "warned-%s-" % os.environ["STINT_RUN_ID"]
            name = "%s%d.ckpt" % (prefix, trainer.global_step)
            path = trainer.strategy.broadcast(os.path.join(folder, name))
            trainer.save_checkpoint(path)
            self.is_leaving = True
            earlier = self.training.checkpoint or ""
            is_ours = os.path.basename(earlier).startswith(prefix)
            if is_ours and is_whole_for_lightning(path) and os.path.basename(earlier) != name:
                trainer.strategy.remove_checkpoint(earlier)

        def on_train_batch_start(self, trainer: Any, *_: Any, **__: Any) -> None:
            """Leaves only now, when the last step has been logged and there is more to do."""
            if not self.is_leaving:
                return
            for logger in trainer.loggers:
                logger.save()
            if trainer.is_global_zero:
                self.training.announce(trainer.global_step)
            trainer.strategy.barrier()
            sys.exit(EXIT_CONTINUE)

        on_validation_start = on_train_batch_start

        def on_train_end(self, trainer: Any, model: Any) -> None:
            if trainer.is_global_zero:
                self.training.note(finished=True)

    return SaveWhenWarned


def lightning_callback(package: str, training: Training) -> Any:
    return lightning_callback_class(package)(training)


def checkpoint_folder(trainer: Any) -> str:
    folder = str(getattr(trainer.checkpoint_callback, "dirpath", None) or trainer.default_root_dir)
    return RUN if "://" in folder else folder


def hook_lightning(module: Any) -> None:
    package = module.__name__.rsplit(".", 2)[0]

    def is_ours(callback: Any) -> bool:
        return isinstance(callback, lightning_callback_class(package))

    @around(module.Trainer, "fit")
    def fit(original: Any, trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        if any(getattr(callback, "_early_exit", False) for callback in trainer.callbacks):
            return original(trainer, *arguments, **keywords)  # The Tuner's trial.
        training = Training(checkpoint_folder(trainer), is_whole_for_lightning)
        changes: Dict[str, Any] = {}
        if training.checkpoint:
            # Its own checkpoint may hold any object, such as Hydra's configuration.
            changes = {"ckpt_path": training.checkpoint, "weights_only": False}
        for callback in trainer.callbacks:
            # LightningCLI would abort at the config.yaml of the attempt before.
            if hasattr(callback, "config_filename") and (ATTEMPT != "1" or training.checkpoint):
                callback.overwrite = True
        trainer.callbacks.append(lightning_callback(package, training))
        try:
            with training.listening():
                return with_argument(original, (trainer, *arguments), keywords, **changes)
        finally:
            trainer.callbacks[:] = itertools.filterfalse(is_ours, trainer.callbacks)

    @around(module.Trainer, "save_checkpoint")
    def save(original: Any, trainer: Any, filepath: Any, *arguments: Any, **keywords: Any) -> None:
        original(trainer, filepath, *arguments, **keywords)
        weights_only = arguments[0] if arguments else keywords.get("weights_only")
        for callback in filter(is_ours, trainer.callbacks):
            if trainer.is_global_zero and not weights_only:
                callback.training.note(checkpoint=as_noted(str(filepath)))


def is_whole_for_megatron(path: str) -> bool:
    return bool(path) and os.path.isfile(os.path.join(path, "latest_checkpointed_iteration.txt"))


@functools.lru_cache(maxsize=None)
def megatron_training(folder: str) -> Training:
    open(SAVES, "a").close()
    return Training(folder, is_whole_for_megatron)


def hook_megatron_arguments(module: Any) -> None:
    """Here, since a shell script usually stands between stint and the command line."""

    @around(module, "parse_args")
    def parse_args(original: Any, *arguments: Any, **keywords: Any) -> Any:
        args = original(*arguments, **keywords)
        require_one_world()
        if FRAMEWORK == "megatron":
            args.exit_signal_handler = True
        checkpoint = args.save and megatron_training(args.save).checkpoint
        if checkpoint:  # The rest was meant for the weights that the run began with.
            args.load, args.finetune, args.ckpt_step = checkpoint, False, None
            args.no_load_optim, args.no_load_rng = args.no_save_optim, args.no_save_rng
        return args


def hook_megatron(module: Any) -> None:
    """It exits 0 when it leaves early, and when it cannot load a checkpoint."""
    if not hasattr(module, "train") or not hasattr(module, "get_args"):
        return
    saved = [0]

    def note(**facts: Any) -> None:
        if module.get_args().save and module.get_args().rank == 0:
            megatron_training(module.get_args().save).note(**facts)

    @around(module, "load_checkpoint")
    def load_checkpoint(original: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return original(*arguments, **keywords)
        except SystemExit as leaving:
            sys.exit(leaving.code or "Megatron could not load its checkpoint")

    @around(module, "save_checkpoint")
    def save_checkpoint(original: Any, iteration: int, *arguments: Any, **keywords: Any) -> Any:
        result = original(iteration, *arguments, **keywords)
        saved[0] = iteration
        note(checkpoint=as_noted(module.get_args().save or ""))
        return result

    @around(module, "train")
    def train(original: Any, *arguments: Any, **keywords: Any) -> Any:
        args = module.get_args()
        try:
            result = original(*arguments, **keywords)
        except SystemExit as leaving:
            # Short trials are made with --exit-interval, so only `framework` goes past that.
            is_chosen = not FRAMEWORK and args.exit_interval and saved[0] % args.exit_interval == 0
            if leaving.code or not args.save or is_chosen or saved[0] >= args.train_iters:
                raise
            if args.rank == 0:
                megatron_training(args.save).announce(saved[0])
            if module.torch.distributed.is_initialized():
                module.torch.distributed.barrier()
            sys.exit(EXIT_CONTINUE)
        note(finished=True)
        return result


def require_one_world(problem: str = "") -> None:
    """Ranks that never meet would each train a model, write the same files, and exit 0."""
    # A later training may be meant for one rank, and a child is not one of stint's.
    ranks = int(os.environ.pop("STINT_RANKS", 0))
    is_alone = os.environ.get("WORLD_SIZE") == os.environ.get("LOCAL_WORLD_SIZE")
    if ranks > 1 and is_alone and "TORCHELASTIC_RUN_ID" in os.environ:
        problem = (
            "each torchrun would train a model of its own; give it --nnodes $STINT_NODES"
            " --node-rank $NODE_RANK --master-addr $MASTER_ADDR --master-port $MASTER_PORT"
        )
    if ranks and problem:
        sys.exit("%s, or give stint `framework: none` if this is meant" % problem)


def check_lightning(original: Any, trainer: Any, *arguments: Any, **keywords: Any) -> Any:
    """It checks nothing itself with one device, or without a scheduler or torchrun."""
    ranks, here = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    strategy = trainer.strategy
    would_wait = (
        "LOCAL_RANK" in os.environ
        and "Subprocess" in type(getattr(strategy, "launcher", None)).__name__
        and type(strategy.cluster_environment).__name__ == "LightningEnvironment"
        and (trainer.world_size, strategy.num_processes) != (ranks, here)
    )
    problem = "Lightning is set up for a world of %d, and the run has %d node(s) of %d rank(s); "
    problem += "give it num_nodes=%d and devices=%d"
    problem %= (trainer.world_size, *(ranks // here, here) * 2)
    require_one_world(problem if trainer.world_size < ranks or would_wait else "")
    return original(trainer, *arguments, **keywords)


def guard_lightning(module: Any) -> None:
    around(module.Trainer, "fit")(check_lightning)
    errors = sys.modules.get(module.__name__.rsplit(".", 2)[0] + ".utilities.exceptions")
    if errors and hasattr(errors, "SIGTERMException"):
        errors.SIGTERMException.code = 128 + signal.SIGTERM  # Its own is 0.


def guard_fabric(module: Any) -> None:
    for name in ("launch", "setup"):
        around(module.Fabric, name)(check_lightning)


def guard_transformers(module: Any) -> None:
    @around(module.Trainer, "train")
    def train(original: Any, trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        require_one_world()
        return original(trainer, *arguments, **keywords)


def show_gpus_to_ray(module: Any) -> None:
    """For Ray alone: HIP's list would override a script that picks a GPU by ROCR's or CUDA's."""
    shown = os.environ.get("ROCR_VISIBLE_DEVICES")
    if shown is not None and hasattr(module, "HIP_VISIBLE_DEVICES_ENV_VAR"):
        # HIP counts among those that ROCR shows, and goes by CUDA's list if it has none.
        every = ",".join(str(number) for number, name in enumerate(shown.split(",")) if name)
        os.environ.setdefault("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES", every))


Hooks = List[Tuple[str, Callable[[Any], None]]]
LIGHTNINGS = ("lightning.pytorch.trainer.trainer", "pytorch_lightning.trainer.trainer")
HOOKS: Dict[str, Hooks] = {
    "transformers": [("transformers.trainer", hook_transformers)],
    "lightning": [(name, hook_lightning) for name in LIGHTNINGS],
}
# Against a false `completed`, so these need no `framework`.
GUARDS: Hooks = [
    *((name, guard_lightning) for name in LIGHTNINGS),
    ("lightning.fabric.fabric", guard_fabric),
    ("transformers.trainer", guard_transformers),
    ("torchtitan.distributed", lambda _: require_one_world()),
    ("megatron.training.arguments", hook_megatron_arguments),
    ("megatron.training.training", hook_megatron),
    ("megatron.arguments", hook_megatron_arguments),  # The layout that many forks have kept.
    ("megatron.training", hook_megatron),
]


class HookFinder:
    """Runs a hook once its module has been imported, so that nothing is imported early."""

    def __init__(self, hooks: Hooks) -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
        for finder in others if name in dict(self.hooks) else []:
            spec = None if finder is self else finder.find_spec(name, path, target)
            if spec and spec.loader:
                execute = functools.partial(self.execute, spec.loader.exec_module)
                setattr(spec.loader, "exec_module", execute)
                return spec
        return None

    def execute(self, original: Callable[[Any], None], module: Any) -> None:
        original(module)
        if module.__name__ in dict(HOOKS.get(FRAMEWORK, [])):
            open(SAVES, "a").close()  # By which stint knows that it may rely on the notes.
        for name, hook in self.hooks:
            if name == module.__name__:
                hook(module)


def install(framework: str) -> None:
    hooks = HOOKS.get(framework, []) + (GUARDS if SAVES else [])
    hooks.append(("ray._private.accelerators.amd_gpu", show_gpus_to_ray))
    sys.meta_path.insert(0, HookFinder(hooks))
