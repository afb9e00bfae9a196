"""Reads and measures the tensors, and builds the backend from them."""

from dataclasses import dataclass

from defectgate_api.parsing import SpecError
from defectgate_runner.backends import choice
from defectgate_runner.backends.device import choose_device, environment
from defectgate_runner.backends.onnx_file import DamagedGraph, OnnxFile
from defectgate_runner.backends.onnx_runtime import OnnxBlueprint, OnnxRuntime
from defectgate_runner.backends.protocol import Backend, Blueprint
from defectgate_runner.checkpoint.digests import weights_digest
from defectgate_runner.checkpoint.pretrained import read_weights
from defectgate_runner.checkpoint.reading import Tensors, Unloadable
from defectgate_runner.checkpoint.statistics import tensor_stats, weight_stats
from defectgate_runner.digests import digest_of
from defectgate_runner.evidence.container import Evidence, provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.files import Files
from defectgate_runner.facts.absence import Unavailable
from defectgate_runner.facts.files import LoadFacts
from defectgate_runner.facts.provenance import Environment, WeightsDigest
from defectgate_runner.facts.trained_blocks import block_count
from defectgate_runner.facts.weights import Structure, TensorSurvey, WeightStats

NO_WEIGHTS = "the backend does not show its weights"


@dataclass(frozen=True)
class SavedTensors:
    checkpoint: Tensors
    backbone: Tensors | None
    facts: LoadFacts
    graph: OnnxRuntime | None = None
    """An ONNX checkpoint, which shows no tensors."""


@dataclass(frozen=True)
class Sibling:
    """For an ensemble's member, the main model."""

    blueprint: Blueprint


@provides("load")
def no_sibling() -> Sibling:
    raise Unavailable("this is the main model")


@provides("load")
def run_environment(context: Context) -> Environment:
    return Environment(environment(choose_device(context.request.device)))


@provides("load")
def saved_tensors(context: Context, files: Files, _: Environment) -> SavedTensors:
    """It asks for the environment so that a device which is not there ends the run before the long work."""
    context.progress("Reading the checkpoint")
    if isinstance(files.fetched[0], OnnxFile):
        return _saved_graph(context, files.fetched[0])
    read: list[Tensors] = []
    try:
        for file in files.fetched:
            read.append(read_weights(file))
    except Unloadable as error:
        problem = f"backboneWeights: {error.detail}" if read else error.detail
        return SavedTensors({}, None, LoadFacts(problem=problem, advice=error.advice))
    return SavedTensors(read[0], next(iter(read[1:]), None), LoadFacts(sum(map(len, read))))


def _saved_graph(context: Context, file: OnnxFile) -> SavedTensors:
    if context.spec.model.backbone_weights:
        raise SpecError("spec.model.backboneWeights: an ONNX checkpoint must hold the whole model, so leave this out")
    try:
        graph = OnnxRuntime(file)
    except DamagedGraph as damage:
        return SavedTensors({}, None, LoadFacts(problem=str(damage), advice=damage.advice))
    return SavedTensors({}, None, LoadFacts(graph.tensor_count), graph=graph)


@provides("load")
def load_facts(saved: SavedTensors) -> LoadFacts:
    return saved.facts


@provides("load")
def tensor_survey(saved: SavedTensors) -> TensorSurvey:
    if saved.graph:
        raise Unavailable(NO_WEIGHTS)
    return TensorSurvey(tensor_stats(saved.checkpoint) + tensor_stats(saved.backbone or {}))


@provides("load")
def blueprint(context: Context, saved: SavedTensors, sibling: Sibling | None) -> Blueprint:
    context.progress("Building the network")
    if saved.graph:
        return OnnxBlueprint(saved.graph, context.request, choice.cpu_preprocessor(context.spec.model))
    main = sibling.blueprint if sibling else None
    return choice.blueprint_for(context.request, saved.checkpoint, saved.backbone, main)


@provides("load")
def digest(blueprint: Blueprint, files: Files) -> WeightsDigest:
    if blueprint.weights is None:
        return WeightsDigest(files.fetched[0].sha256)
    return WeightsDigest(weights_digest(blueprint.backbone_digests, blueprint.weights.head))


@provides("load")
def structure(blueprint: Blueprint, _: WeightsDigest) -> Structure:
    """It asks for the digest so that the report of a model with the wrong structure has one."""
    if (found := blueprint.structure) is None:
        raise Unavailable(NO_WEIGHTS)
    return found


@provides("load")
def statistics(context: Context, survey: TensorSurvey, blueprint: Blueprint) -> WeightStats:
    if blueprint.weights is None:
        raise Unavailable(NO_WEIGHTS)
    excused = context.spec.dataset.excuse if context.spec.dataset else []
    return weight_stats(survey.tensors, blueprint.weights.head, context.spec.model.classes, excused)


@provides("load")
def backend(context: Context, blueprint: Blueprint, evidence: Evidence) -> Backend:
    trained, depth = context.spec.model.trained_blocks, block_count(blueprint.backbone_digests)
    if trained and blueprint.backbone_digests and trained > depth:
        raise SpecError(f"spec.model.trainedBlocks: it is {trained}, and the backbone has {depth} numbered blocks")
    built = blueprint.build(context.progress, context.store)
    if context.parts is None:
        return built
    is_main = evidence.optional(Sibling) is None
    return context.parts.behind(built, name_in_parts(evidence), context.spec.model.precision, is_main=is_main)


def name_in_parts(evidence: Evidence) -> str:
    return digest_of(evidence.get(WeightsDigest).sha256, evidence.get(Context).spec.model.model_dump(mode="json"))
