import traceback

from parity.models import MODELS, RELEASES, judge
from parity.models.exports import Export, PaddleError
from parity.oracle import SECONDS_TO_EXPORT
from parity.suite import Suite, Verdict


class Models(Suite):
    families = tuple(f"models/{name}" for name in MODELS)
    is_recorded = False  # they are too large, and stay in the cache
    releases = RELEASES
    measures = (
        *("outputs", "optimized", "other forms", "gradients", "statistics", "descent"),
        *("changed files", "saved model", "saved weights", "ONNX"),
    )
    legend = f"""\
Errors are shares of Paddle's largest value; for the OCR models' gradients, of its L2 norm.
Outputs, in float32 at two input sizes, must be within {judge.OUTPUTS:.0e}, and no tag, token or
label may differ. A quantised model's error is that of its median image.
The same holds after `optimize`, in the other forms (a pickle, TorchScript and source, for a model
with control flow), in onnxruntime, and in Paddle with a tuned model or tuned weights that we saved.
Saving an untouched model may change no file.
Gradients and running statistics, in float64, must be within {judge.FLOAT64:.0e}, or
{judge.FLOAT32_INSIDE:.0e} where Paddle computes or stores some part in float32. In float32 they
must be within {judge.OUTPUTS:.0e}.
The OCR models' gradients must be within {judge.TIMES_NOISE} times the difference between torch's
float32 and float64.
Where Paddle gives no gradient, a step's descent must leave at most {judge.DESCENT} of the loss."""
    seconds_to_answer = SECONDS_TO_EXPORT

    def cases(self, family):
        return [{"op": family.removeprefix("models/")}]

    def ask(self, number, case):
        """Paddle writes the model and its answers into the cache, where the judge reads them."""
        model = MODELS[case["op"]]
        if number in model.cannot_export:
            return {"status": "absent"}
        try:
            Export(model, number).make(self.paddles)
        except PaddleError as error:
            return {"status": "refused", "message": str(error)}
        return {"status": "ok"}

    def _figures(self, model, number):
        yield from judge.measure(model, number, self.paddles)
        yield "ONNX", judge.onnx(Export(model, number), self.paddles)

    def verdict(self, number, case, paddles):
        model = MODELS[case["op"]]
        if paddles["status"] == "absent":
            return Verdict("absent", notes=(f"no export: {model.cannot_export[number]}",))
        if paddles["status"] != "ok":
            return Verdict("failed", paddles["message"])
        errors, notes, problems = {}, [model.remark], []
        try:
            for measure, figure in self._figures(model, number):
                if figure.error is not None:
                    errors[measure] = figure.error
                notes.append(figure.note)
                if not figure.is_met:
                    problems.append(f"{measure}: {figure.error:.1e}, over {figure.target:.1e}")
        except Exception:
            problems.append(traceback.format_exc())
        kind = "failed" if problems else "compared"
        return Verdict(kind, "; ".join(problems), tuple(filter(None, notes)), errors)
