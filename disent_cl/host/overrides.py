"""Everything of dlib's that we replace, each with its reason."""

from disent_cl.compat.patching import Override
from disent_cl.host.metric_overrides import METRIC_OVERRIDES

STAGE = "stage entry point: checks first, resumes, and publishes only whole output"
STORE = "reads the memory-mapped store"

OVERRIDES: dict[str, dict[str, Override]] = {
    "methods.unsupervised.train": {
        "train_with_gin": Override("host.entries:train_with_gin", STAGE),
        "train": Override("stages.train:train", STAGE),
    },
    "postprocessing.postprocess": {
        "postprocess_with_gin": Override("host.entries:postprocess_with_gin", STAGE),
        "postprocess": Override("stages.postprocess:postprocess", STAGE),
    },
    "postprocessing.methods": {
        "mean_representation": Override(
            "stages.postprocess_configurables:mean_representation", "needs no TensorFlow"
        ),
    },
    "utils.results": {
        "gin_dict": Override("host.entries:gin_dict", "fault: loses values that gin wraps"),
    },
    "utils.convolute_hub": {
        "convolute_and_save": Override(
            "compat.hub:convolute_and_save", "Hub has no trainable modules"
        ),
    },
    "data.ground_truth.named_data": {
        "get_named_ground_truth_data": Override(
            "data.catalog:load_dataset", "fault: lacks names; " + STORE
        ),
    },
    "data.ground_truth.dsprites": {
        "DSprites.__init__": Override("data.dsprites:init_dlib_dsprites", STORE),
        "ScreamDSprites.__init__": Override(
            "data.dsprites:init_dlib_scream", "fault: old Pillow call"
        ),
    },
    "data.ground_truth.shapes3d": {
        "Shapes3D": Override("data.official:Shapes3D", "fault: unpublished file; " + STORE, True),
    },
    "data.ground_truth.cars3d": {
        "Cars3D": Override(
            "data.official:Cars3D", "fault: unsorted, black if missing; " + STORE, True
        ),
    },
    "data.ground_truth.norb": {"SmallNORB": Override("data.official:SmallNORB", STORE, True)},
    "data.ground_truth.mpi3d": {"MPI3D": Override("data.official:MPI3D", STORE, True)},
    "evaluation.evaluate": {
        "evaluate_with_gin": Override("host.entries:evaluate_with_gin", STAGE),
        "evaluate": Override("stages.evaluate:evaluate", STAGE),
    },
    **METRIC_OVERRIDES,
    "visualize.visualize_model": {"visualize": Override("host.entries:visualize_model", STAGE)},
    "visualize.visualize_dataset": {
        "visualize_dataset": Override("stages.visualize:visualize_dataset", "assumes a full grid"),
    },
    "evaluation.abstract_reasoning.reason": {
        "reason_with_gin": Override("host.entries:reason_with_gin", STAGE),
        "reason": Override("stages.reason:reason", f"fault: stepN is one iteration late; {STAGE}"),
    },
    "evaluation.abstract_reasoning.pgm_data": {
        "get_pgm_dataset": Override("host.puzzles:get_pgm_dataset", "takes only three data sets"),
        "PGMDataset.sample": Override(
            "host.puzzles:sample_instance", "fault: hard is easy; answers repeat"
        ),
        "Quantizer._sample_factor": Override(
            "host.puzzles:sample_quantized_factor", "fault: raises"
        ),
        "question_mark": Override(
            "host.puzzles:question_mark", "fault: its picture is not shipped"
        ),
    },
    "utils.aggregate_results": {
        "_get": Override(
            "compat.relics:load_results", "forks TensorFlow; takes a pattern without matches"
        ),
    },
}

# Modules that dlib's commands import and its wheel lacks, with ours for each of their names.
SUPPLIED: dict[str, dict[str, str]] = {
    "methods.weak": {},
    "methods.weak.train_weak_lib": {"train_with_gin": "host.entries:train_with_gin"},
    "evaluation.udr": {},
    "evaluation.udr.evaluate": {"evaluate": "study.udr:evaluate"},
}
