"""Model Optimizer's flags: the supported, the ignored and the refused ones."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Flag(NamedTuple):
    """A flag's syntax. A `bool` takes an optional True or False, and a `switch` takes no value."""

    kind: Literal["text", "bool", "switch"]
    help: str = ""
    short: tuple[str, ...] = ()


SUPPORTED = {
    "input_model": Flag("text", "The model. For Caffe and MXNet, its weights.", ("-m", "-w")),
    "saved_model_dir": Flag("text", "A TensorFlow SavedModel."),
    "saved_model_tags": Flag("text", "Comma-separated tags of the SavedModel's meta graph."),
    "input_meta_graph": Flag("text", "A TensorFlow .meta file."),
    "input_checkpoint": Flag("text", "The checkpoint of an unfrozen TensorFlow graph."),
    "framework": Flag("text", "Such as onnx, tf or tflite. The content decides, though."),
    "model_name": Flag("text", "The name of the network and of its files.", ("-n",)),
    "output_dir": Flag("text", "The folder to write to.", ("-o",)),
    "input": Flag("text", "Inputs to cut at or change: 'ids[1,1..512]{i64},training->False'."),
    "output": Flag("text", "The tensors to use as outputs."),
    "input_shape": Flag("text", "Shapes in the order of --input, as in '[1,3,224,224],[1]'."),
    "batch": Flag("text", "The batch size of every input.", ("-b",)),
    "freeze_placeholder_with_value": Flag("text", "Inputs to freeze, as in 'training->False'."),
    "mean_values": Flag("text", "Means to subtract, as in 'image[124,116,104]'.", ("-ms",)),
    "scale_values": Flag("text", "Per-channel divisors, applied after the means."),
    "scale": Flag("text", "One divisor for all inputs.", ("-s",)),
    "reverse_input_channels": Flag("bool", "Swap RGB and BGR."),
    "layout": Flag("text", "Name or transpose axes, as in 'image(nchw->nhwc)'."),
    "source_layout": Flag("text", "Layouts of the source's inputs and outputs."),
    "target_layout": Flag("text", "Layouts of the result's inputs and outputs."),
    "compress_to_fp16": Flag("bool", "Store f32 weights as f16. True by default."),
    "data_type": Flag("text", "FP16 or FP32: the older form of --compress_to_fp16."),
    "static_shape": Flag("switch", "Fold sizes into constants. The result cannot be reshaped."),
    "transform": Flag("text", "Only MakeStateful[param_res_names={'in':'out'}]."),
    "extensions": Flag("text", "Python files of graphwright extensions."),
    "silent": Flag("bool", "False prints the options and a summary."),
    "progress": Flag("bool", "Show a progress bar."),
    "log_level": Flag("text", "DEBUG shows the traceback of an error."),
    "transformations_config": Flag("text", "A JSON file for the Object Detection API."),
    "tensorflow_use_custom_operations_config": Flag("text", "Its older name."),
    "tensorflow_object_detection_api_pipeline_config": Flag("text", "The pipeline.config."),
    "input_proto": Flag("text", "A Caffe model's .prototxt.", ("-d",)),
    "mean_file": Flag("text", "A Caffe mean image to subtract.", ("-mf",)),
    "mean_file_offsets": Flag("text", "Where to crop the mean image, as in '(0,0)'.", ("-mo",)),
    "input_symbol": Flag("text", "An MXNet model's symbol JSON."),
    "pretrained_model_name": Flag("text", "The MXNet .params file that .nd files update."),
    "nd_prefix_name": Flag("text", "PREFIX of the PREFIX_args.nd and PREFIX_auxs.nd beside it."),
    "save_params_from_nd": Flag("switch", "Save the merged weights beside the symbol."),
    "enable_ssd_gluoncv": Flag("switch", "Give a GluonCV detector one detection_output."),
    "counts": Flag("text", "Kaldi's class counts, whose log priors to subtract. '' for its own."),
    "remove_output_softmax": Flag("bool", "Drop a Kaldi model's final softmax."),
    "remove_memory": Flag("bool", "Make a Kaldi model's state inputs and outputs."),
}

FRAMEWORKS = "caffe", "kaldi", "mxnet", "onnx", "paddle", "pytorch", "tf", "tflite"

# These flags are accepted and ignored, since none can change the model's results.
_IGNORED_BOOLS = """share_weights stream_output input_model_is_text disable_omitting_optional
    enable_flattening_nested_params"""
IGNORED = dict.fromkeys(_IGNORED_BOOLS.split(), Flag("bool"))
IGNORED |= dict.fromkeys(["finegrain_fusing", "caffe_parser_path"], Flag("text"))
IGNORED["k"] = Flag("text", short=("-k",))
_IGNORED_SWITCHES = """use_new_frontend use_legacy_frontend disable_nhwc_to_nchw disable_fusing
    disable_gfusing disable_resnet_optimization enable_concat_optimization
    disable_weights_compression legacy_ir_generation keep_shape_ops generate_deprecated_IR_V7
    legacy_mxnet_model"""
IGNORED |= dict.fromkeys(_IGNORED_SWITCHES.split(), Flag("switch"))

_REFUSALS = {
    "the nodes that a replacement file names are never looked up": """
        tensorflow_custom_operations_config_update""",
    "TensorFlow is never loaded; write an extension for the op": """
        tensorflow_custom_layer_libraries""",
    "nothing is written for TensorBoard; try `graphwright view`": "tensorboard_logdir",
    "IR no longer has a preprocessing section; without it, means go into the graph": """
        move_to_preprocess""",
    "it is for a torch.nn.Module that is passed to convert_model": "example_input",
    "a Paddle model in memory is not read; save it with paddle.jit.save": "example_output",
}
REFUSED = {name: reason for reason, names in _REFUSALS.items() for name in names.split()}

EXCLUSIVE = [
    ("input_shape", "batch"),
    ("scale", "scale_values"),
    ("layout", "source_layout"),
    ("layout", "target_layout"),
    ("input_model", "saved_model_dir"),
    ("input_model", "input_meta_graph"),
    ("saved_model_dir", "input_meta_graph"),
    ("mean_file", "mean_values"),
    ("transformations_config", "tensorflow_use_custom_operations_config"),
    ("use_new_frontend", "use_legacy_frontend"),
]
