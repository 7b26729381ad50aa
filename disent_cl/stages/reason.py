"""The reasoning stage: from a representation to puzzle accuracy."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.errors import ConfigError, require
from disent_cl.reasoning import dlib_models
from disent_cl.reasoning.puzzles import PuzzleType
from disent_cl.reasoning.settings import Reasoner
from disent_cl.stages import common, config, limits
from disent_cl.stages.journal import Journal, Row
from disent_cl.stages.output import Output

if TYPE_CHECKING:
    from disent_cl.reasoning.training import Protocol, ReasonerTraining

PICTURED = 6


def reason(
    input_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    model: Any = gin.REQUIRED,
    num_iterations: int = gin.REQUIRED,
    training_steps_per_iteration: int = gin.REQUIRED,
    eval_steps_per_iteration: int = gin.REQUIRED,
    random_seed: int = gin.REQUIRED,
    batch_size: int = gin.REQUIRED,
    name: str = "",
    precision: str = "auto",
    checkpoint_seconds: float = 30,
) -> None:
    """`model` may be a list. Its reasoners see the same puzzles, and their scores are averaged."""
    from disentanglement_lib.evaluation.abstract_reasoning import pgm_data

    from disent_cl.reasoning.training import Protocol

    lengths = (num_iterations, training_steps_per_iteration, eval_steps_per_iteration, batch_size)
    reasoners = check(model, *lengths, random_seed, precision)
    limits.check("abstract_reasoning", checkpoint_seconds=checkpoint_seconds)
    source = None
    if input_dir is not None or (reasoners and reasoners[0].embedding == "representation"):
        module = config.bound("HubEmbedding.hub_path") if input_dir is None else None
        source = common.input_folder(
            Path(module).parent if module else input_dir, "postprocess", "--input_dir"
        )
        config.bind("HubEmbedding.hub_path", str(source.resolve() / "tfhub"))
    output = Output(output_dir, overwrite, "abstract_reasoning", source)
    data = common.open_data(output, "postprocess")
    dataset = pgm_data.get_pgm_dataset()
    sizes = [int(size) for size in dataset.ground_truth_data.factors_num_values]
    protocol = Protocol(dlib_models.puzzle_type_of(dataset), sizes, *lengths, random_seed)
    with output:
        provenance = common.announce(data)
        with Journal(output, checkpoint_seconds) as journal, contextlib.ExitStack() as stack:
            start, training = len(journal.rows), None
            if reasoners:
                training = _fast_training(reasoners, source, data, protocol, precision, stack)
                if journal.state:
                    training.set_state(journal.state)
                _follow(training.run(start), protocol, journal, training.get_state)
            else:
                folder = str(output.work / "tf_checkpoint")
                iterations = dlib_models.train_in_dlibs_loop(
                    model, dataset, protocol, folder, start
                )
                _follow(iterations, protocol, journal, None)
            _save_pictures(output.fresh("artifacts"), journal.rows, data, protocol, training)
        results = summarize(journal.rows, len(reasoners or [model])) | {
            "elapsed_time": journal.elapsed
        }
        provenance |= {f"reasoner{i}": repr(reasoner) for i, reasoner in enumerate(reasoners or [])}
        precision = training.precision if training else "float32"
        output.write_results(results, **provenance, seed=random_seed, precision=precision)
    accuracy = results["best.test.accuracy"]
    console.say(f"Test accuracy at the best validation step: {accuracy:.3f} (chance 0.167)")
    console.say(f"Saved the results in {output_dir}")


def revision(**settings: Any) -> int:
    """Raised when the same settings would give another result."""
    return 1


def check(
    model: Any = None,
    num_iterations: Any = None,
    training_steps_per_iteration: Any = None,
    eval_steps_per_iteration: Any = None,
    batch_size: Any = None,
    random_seed: Any = None,
    precision: Any = "auto",
    **_: Any,
) -> list[Reasoner] | None:
    """Refuses bad settings. Gives the reasoners, or None if the model needs dlib's own loop."""
    limits.check(
        "abstract_reasoning",
        num_iterations=num_iterations,
        training_steps_per_iteration=training_steps_per_iteration,
        eval_steps_per_iteration=eval_steps_per_iteration,
        batch_size=batch_size,
        random_seed=random_seed,
        precision=precision,
    )
    PuzzleType.named(config.bound("pgm.pgm_type"))
    several = isinstance(model, list | tuple)
    models = model if several else [model]
    valid = all(
        isinstance(m, Reasoner) or (hasattr(m, "model_fn") and not callable(m)) for m in models
    )
    require(
        valid and len(models) > 0,
        "abstract_reasoning.model",
        model,
        "@TwoStageModel(), or a list of them",
    )
    reasoners = [r for r in map(dlib_models.as_reasoner, models) if r]
    if several and (len(reasoners) < len(models) or len({r.embedding for r in reasoners}) > 1):
        raise ConfigError(
            "A list in abstract_reasoning.model takes only WReNs and Transformers with one and the "
            "same frozen embedding. Run the others one at a time."
        )
    return reasoners or None


def check_data(data: Any, **settings: Any) -> None:
    """Refuses puzzles that the data cannot serve."""
    from disentanglement_lib.evaluation.abstract_reasoning import pgm_data

    pgm_data.get_pgm_dataset()


def _fast_training(
    reasoners: list[Reasoner],
    source: Path | None,
    data: Any,
    protocol: "Protocol",
    precision: str,
    stack: contextlib.ExitStack,
) -> "ReasonerTraining":
    from disent_cl.reasoning.panels import FrozenCodes, Panels, TrueFactors
    from disent_cl.reasoning.training import ReasonerTraining
    from disent_cl.represent.representation import Representation

    panels: Panels
    if source and reasoners[0].embedding == "representation":
        lookup = Representation(source, protocol.seed).looked_up(data)
        panels = FrozenCodes(*stack.enter_context(lookup), protocol.sizes)
    else:
        panels = TrueFactors(protocol.sizes, reasoners[0].embedding)
    return ReasonerTraining(reasoners, panels, protocol, precision)


def _follow(
    iterations: Iterator[list[Row]],
    protocol: "Protocol",
    journal: Journal,
    state: Callable[[], dict[str, np.ndarray]] | None,
) -> None:
    """Keeps the mean curve, and each reasoner's own where there are several."""
    total = protocol.iterations * protocol.training_steps
    with console.progress("Reasoning", total=total, initial=journal.step, unit=" steps") as bar:
        for each in iterations:
            row = {"step": journal.step + protocol.training_steps} | _mean(each)
            for index, scores in enumerate(each if len(each) > 1 else []):
                row |= {f"reasoner{index}.{key}": value for key, value in scores.items()}
            journal.add(row)
            journal.checkpoint(state or dict, now=state is None)
            bar.set_postfix(validation=f"{row['val.accuracy']:.3f}", refresh=False)
            bar.update(protocol.training_steps)


def _mean(each: Sequence[Row]) -> Row:
    return {
        key: float(np.mean([scores[key] for scores in each if key in scores])) for key in each[0]
    }


def summarize(rows: Sequence[Row], count: int) -> Row:
    """dlib's keys: `stepN.*` after N steps, `best.*` at each reasoner's best validation step."""

    def curve(prefix: str) -> list[Row]:
        return [
            {
                k.removeprefix(prefix): v
                for k, v in row.items()
                if k.startswith((f"{prefix}val.", f"{prefix}test."))
            }
            | {"val.global_step": row["step"], "test.global_step": row["step"]}
            for row in rows
        ]

    def keyed(prefix: str, best: Row) -> Row:
        points = {f"step{point['val.global_step']}": point for point in curve(prefix)} | {
            "best": best
        }
        return {
            f"{prefix}{name}.{key}": value
            for name, point in points.items()
            for key, value in point.items()
        }

    prefixes = [f"reasoner{index}." for index in range(count)] if count > 1 else [""]
    bests = [max(curve(prefix), key=lambda point: point["val.accuracy"]) for prefix in prefixes]
    results = keyed("", _mean(bests))
    for prefix, best in zip(prefixes, bests, strict=True):
        results |= keyed(prefix, best)
    return results


def _save_pictures(
    folder: Path,
    rows: list[Row],
    data: Any,
    protocol: "Protocol",
    training: "ReasonerTraining | None",
) -> None:
    from scipy.special import softmax

    from disent_cl.reasoning import panels, pictures

    folder.mkdir()
    pictures.learning_curves(rows).savefig(folder / "learning_curves.png")
    if training:
        puzzles, batches = training.draw((protocol.iterations, 0, 0, protocol.eval_steps))
        chances = softmax(training.logits(batches)[0], axis=1)
    else:
        puzzles, chances = (
            protocol.puzzle_type.sample(protocol.sizes, PICTURED, np.random.default_rng(0)),
            None,
        )
    factors = panels.true_factors(puzzles.panels[:PICTURED], protocol.sizes, data)
    images = np.stack(
        [data.sample_observations_from_factors(f, np.random.RandomState(0)) for f in factors]
    )
    pictures.sample_puzzles(images, puzzles, chances, data.factor_names).savefig(
        folder / "puzzles.png"
    )
