"""The real runtimes, each in a process of its own, which may crash or hang."""

import os
import pickle
import select
import subprocess
import sys

PATIENCE = 60  # seconds; a graph takes milliseconds


class RuntimeFailure(Exception):
    """`symptom` is "error", "crash" or "hang"."""

    def __init__(self, symptom, message):
        super().__init__(message)
        self.symptom = symptom


class Worker:
    """Runs files in one runtime. Its process starts when it is needed, and again after a crash."""

    def __init__(self, runtime):
        self._runtime, self.process = runtime, None

    def run(self, path, calls, patience=PATIENCE, **settings):
        """The outputs of each call, in order. The calls share the model's state."""
        self.process = self.process or subprocess.Popen(
            [sys.executable, "-P", __file__, self._runtime],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"MALLOC_PERTURB_": "165"},  # unwritten memory is then not zeros
        )
        try:
            pickle.dump((str(path), calls, settings), self.process.stdin)
            self.process.stdin.flush()
            if not select.select([self.process.stdout], [], [], patience)[0]:
                self.stop()
                raise RuntimeFailure("hang", f"no answer in {patience} seconds")
            answer = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise RuntimeFailure("crash", f"the process ended with {self.stop()}") from None
        if isinstance(answer, str):
            raise RuntimeFailure("error", answer)
        return answer

    def stop(self):
        """Ends the process, and returns its exit status."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.kill()
        process.communicate()
        return process.returncode


def _onnxruntime():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    def run(path, calls, optimise):
        options = ort.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        if not optimise:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return [dict(zip(names, session.run(names, feeds), strict=True)) for feeds in calls]

    return run


def _openvino():
    from graphwright.formats.ir.runtime import OpenVino

    core = OpenVino.imported().Core()
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": 1,
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        "ENABLE_CPU_PINNING": False,
    }

    def start(path, shapes=None):
        model = core.read_model(path)
        if shapes:
            model.reshape(shapes)
        return core.compile_model(model, "CPU", settings).create_infer_request()

    def infer(request, feeds):
        results = request.infer(feeds)
        return {name: value for port, value in results.items() for name in port.get_names()}

    def run(path, calls, reshape):
        answers, request, shapes = [], None, None
        for feeds in calls:
            wanted = {name: list(value.shape) for name, value in feeds.items()} if reshape else None
            if request is None or wanted != shapes:
                request, shapes = start(path, wanted), wanted
            answers.append(infer(request, feeds))
        return answers

    return run


def _serve(runtime):
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a runtime prints is no answer
    run = {"onnxruntime": _onnxruntime, "openvino": _openvino}[runtime]()
    while sys.stdin.buffer.peek(1):
        path, calls, settings = pickle.load(sys.stdin.buffer)
        try:
            answer = run(path, calls, **settings)
        except Exception as error:
            answer = " ".join(str(error).split())
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
