"""Running a GraphDef, MetaGraph or SavedModel in a TensorFlow session, for `verify`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.runtime import Native, Refusal, Settings
from graphwright.formats.tensorflow.files import open_source
from graphwright.formats.tensorflow.interface import Signature
from graphwright.formats.tensorflow.recognition import kind_of
from graphwright.graph import Model


class TensorFlow(Native):
    package = "tensorflow"
    needs_every_input = False

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
        tensorflow = self.imported()
        tensorflow.get_logger().setLevel("ERROR")
        self.label, self._tf = f"TensorFlow {tensorflow.__version__}", tensorflow.compat.v1
        source = open_source(ModelFile(path), model.format_options, is_cut=True)
        kind = kind_of(ModelFile(path))
        if "checkpoint" in model.format_options and kind and kind.message != "MetaGraphDef":
            raise Refusal(f"{self.label} restores a named checkpoint only into a .meta graph")
        signature = Signature(source.signature)
        self._keys = signature.inputs | {
            op.outputs[0]: op.inputs[0] for op in signature.output_aliases
        }
        on_cpu = self._tf.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
        self._session = self._tf.Session(graph=self._tf.Graph(), config=on_cpu)
        with self.refusing(), self._session.graph.as_default():
            self._load(path, model.format_options.get("tags", ()), source.checkpoint)

    def _load(self, file: Path, tags: Sequence[str], checkpoint: Path | None) -> None:
        from google.protobuf import text_format

        kind, tf = kind_of(ModelFile(file)), self._tf
        if kind is None or kind.message == "SavedModel":
            loader = import_module("tensorflow.python.saved_model.loader_impl")
            graphs = loader.parse_saved_model(str(file.parent)).meta_graphs
            tags = tags or (graphs[0].meta_info_def.tags if len(graphs) == 1 else ["serve"])
            tf.saved_model.load(self._session, list(tags), str(file.parent), clear_devices=True)
            return
        proto = getattr(tf, kind.message)()
        if kind.is_text:
            text_format.Parse(file.read_text(), proto)
        else:
            proto.ParseFromString(file.read_bytes())
        if kind.message == "GraphDef":
            tf.import_graph_def(proto, name="")
        elif saver := tf.train.import_meta_graph(proto, clear_devices=True):
            saver.restore(self._session, str(checkpoint))

    def exposes(self, name: str) -> bool:
        """Whether a tensor can be fetched. Those inside a function or a loop cannot."""
        graph = self._session.graph
        try:
            return bool(graph.is_fetchable(graph.get_tensor_by_name(self._keys.get(name, name))))
        except (KeyError, ValueError):
            return False

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        feeds = {self._keys.get(name, name): value for name, value in inputs.items()}
        values: list[Any] = self._session.run([self._keys.get(n, n) for n in names], feeds)
        return values
