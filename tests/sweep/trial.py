"""One mutated call, and all that must be true of it."""

import ctypes
import hashlib
import random as randomness
from dataclasses import replace

import known
import tensorx as tx
import torch
from mutations import mutate, paths
from operands import SPARSE, Memory, Operand, Placed, as_torch, leaves, mapped

REFUSALS = (ValueError, IndexError, TypeError, NotImplementedError, MemoryError, OverflowError)
TOLERANCE = {torch.float64: 1e-7, torch.complex128: 1e-7, torch.float16: 2e-2, torch.bfloat16: 1e-1}
STEP, WIDEST = 1e-6, (torch.float64, torch.complex128)
LIBC = ctypes.CDLL(None)


class Fault(Exception):
    pass


def fill_new_memory(byte):
    """With another byte for each library, a result that is left unwritten shows as a mismatch."""
    perturb = -6
    LIBC.mallopt(perturb, byte)


def flat(results):
    if isinstance(results, list | tuple):
        return [item for result in results for item in flat(result)]
    return [] if results is None else [results]


def readable(results):
    return [as_torch(r) if isinstance(r, tx.Tensor | torch.Tensor) else r for r in flat(results)]


def is_close(ours, theirs, tolerance):
    if not (torch.is_tensor(ours) and torch.is_tensor(theirs)):
        if isinstance(ours, str) and isinstance(theirs, int):
            return torch.ops.prim.dtype(torch.empty(0, dtype=getattr(torch, ours))) == theirs
        if isinstance(theirs, torch.dtype | torch.device):
            return str(theirs).removeprefix("torch.") == str(ours)
        return ours == theirs or (ours != ours and theirs != theirs)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if ours.dtype.itemsize == 1 or not (ours.is_floating_point() or ours.is_complex()):
        return ours.tolist() == theirs.tolist()
    if ours.dtype != torch.complex32 and torch.equal(ours, theirs):
        return True
    tolerance = max(tolerance, TOLERANCE.get(ours.dtype, 2e-4))
    ours, theirs = (t.to(torch.complex128) for t in (ours, theirs))
    # Whether an overflow ends as NaN or as infinity depends on the order of a sum.
    finite = theirs.isfinite()
    if not torch.equal(ours.isfinite(), finite):
        return False
    ours, theirs = ours[finite], theirs[finite]
    return not finite.any() or (ours - theirs).abs().max() <= tolerance * (1 + theirs.abs().max())


def is_differentiable(operand):
    return operand.values.is_floating_point() or operand.values.is_complex()


def is_recorded(output):
    """An older PyTorch marks integers too, once it has filled them with a recorded value."""
    return output.requires_grad and ("float" in output.dtype or "complex" in output.dtype)


class Trial:
    def __init__(self, subject, seed, number):
        self.subject, self.phase = subject, lambda name: None
        self.random = randomness.Random(f"{seed} {subject.label} {number}")
        self.is_valid = number < 2
        self.arguments = subject.valid(number, self.random)
        count = 0 if self.is_valid else self.random.choice([1, 1, 1, 2, 2, 3])
        mutate(self.arguments, count, self.random, subject.draw)
        self.written = [name for name in self.arguments if name in subject.written]
        self.operands = leaves(self.arguments)
        self.seen = []

    def digest(self):
        """Stands for every bit of the results and the gradient, or for the kind of refusal."""
        if self.subject.is_in("UNSTEADY_BITS"):
            return None

        def bits(tensor):
            row = tensor.reshape(-1).clone(memory_format=torch.contiguous_format)
            return tensor.dtype, tensor.shape, row.view(torch.uint8).numpy().tobytes()

        return hashlib.sha1(repr(mapped(bits, self.seen, torch.Tensor)).encode()).hexdigest()[:12]

    def seeded(self, function, arguments):
        torch.default_generator.manual_seed(7)
        results = function(arguments)
        return [] if self.is_in_place() else results

    def is_in_place(self):
        name = self.subject.label.split("#")[0].split(".")[0]
        return name.endswith("_") or bool(self.subject.outs)

    def is_skipped(self):
        """Two written tensors on one memory have no one result."""
        if sum(bool(o.shared) for name in self.written for o in leaves(self.arguments[name])) > 1:
            return True
        numbers = leaves(self.arguments, int | float)
        if self.subject.is_in("AS_LONG_AS_ASKED"):
            tensors = [x for o in self.operands for x in o.values.flatten().tolist()]
            return any(not abs(number) < 1000 for number in numbers + tensors)
        return False

    def run(self):
        """Gives what came of it: "refused", "compared" or "differentiated"."""
        if self.is_skipped():
            return "skipped"
        memory = Memory(self.arguments)
        ours = memory.each(Placed.ours)
        witnesses = self.witnesses(memory, ours)
        fill_new_memory(0x5A)
        try:
            results = self.seeded(self.subject.ours, ours)
        except REFUSALS as refusal:
            self.seen.append(type(refusal).__name__)
            self.check_refusal(memory, refusal)
            return "refused"
        finally:
            fill_new_memory(0)
        self.phase("reading the results")
        results = mapped(torch.clone, readable(results), torch.Tensor)
        results += self.take_writes(memory, ours, witnesses)
        if not memory.is_unchanged():
            raise Fault("stray write: it changed memory that it does not declare")
        if self.subject.is_in("UNWRITTEN"):
            return "compared"
        self.seen.append(results)
        self.compare(results)
        self.phase("the gradient")
        return "differentiated" if self.differentiate() else "compared"

    def check_refusal(self, memory, refusal):
        for name in self.subject.outs:
            for place in leaves(memory.arguments[name], Placed):
                place.restore()
        if not memory.is_unchanged():
            raise Fault(f"half way: it wrote before it was refused: {refusal}")
        may_be_written = leaves([self.arguments[name] for name in self.written])
        is_justified = any(o.read_only or o.layout == "reversed" for o in may_be_written)
        if "read-only" in str(refusal) and not is_justified:
            raise Fault(f"read-only: it refused memory that it only reads: {refusal}")

    def witnesses(self, memory, ours):
        """For each tensor that it may write, a graph that has saved it."""
        found = {}
        for name in self.written:
            places, tensors = leaves(memory.arguments[name], Placed), leaves(ours[name], tx.Tensor)
            for place, tensor in zip(places, tensors, strict=True):
                if tensor.dtype in ("float32", "float64") and place.operand.layout == "plain":
                    found[place] = (tx.ones([], requires_grad=True) * tensor).sum()
        return found

    def take_writes(self, memory, ours, witnesses):
        """Gives the values of the written tensors, and puts the old ones back."""
        values = []
        for name in self.written:
            places, tensors = leaves(memory.arguments[name], Placed), leaves(ours[name], tx.Tensor)
            for place, tensor in zip(places, tensors, strict=True):
                is_sparse = place.operand.layout in SPARSE
                values.append(as_torch(tensor).clone() if is_sparse else as_torch(place.values()))
                if place in witnesses and not is_close(values[-1], place.operand.values, 0):
                    try:
                        witnesses[place].backward()
                    except ValueError:
                        continue
                    raise Fault(f"stale gradient: autograd missed the write to `{name}`")
        for name in self.written:
            for place in leaves(memory.arguments[name], Placed):
                place.restore()
        return values

    def compare(self, results):
        """PyTorch gets each tensor in plain memory of its own, unless the layout may matter."""
        if self.subject.is_in("OWN_ANSWER") and any(o.values.numel() == 0 for o in self.operands):
            return
        keeps_layout = self.subject.is_random or self.subject.is_in("BY_LAYOUT")
        if keeps_layout and any(o.layout == "reversed" or o.read_only for o in self.operands):
            return

        # Draws go to an `out=` tensor in the order of its elements, not of its memory.
        outs = leaves([self.arguments[name] for name in self.subject.outs])
        if self.subject.is_random and any(o.layout != "plain" for o in outs):
            return

        def tidy(operand):
            keep = keeps_layout or operand.layout in SPARSE
            return Operand(operand.values, operand.layout if keep else "plain")

        theirs = Memory(mapped(tidy, self.arguments)).each(Placed.theirs)
        self.phase("PyTorch")
        fill_new_memory(0xC3)
        try:
            expected = self.seeded(self.subject.theirs, theirs)
        except Exception as error:
            if self.subject.is_in("TAKES_MORE"):
                return
            raise Fault(f"accepted: PyTorch refuses it: {str(error)[:200]}") from None
        finally:
            fill_new_memory(0)
        expected = readable(expected)
        if self.subject.is_in("WITH_WORKSPACE"):
            results, expected = results[:1], expected[:1]
        else:
            expected += readable([theirs[name] for name in self.written])
        tolerance = max((TOLERANCE.get(o.values.dtype, 0) for o in self.operands), default=0)
        pairs = zip(results, expected, strict=False)
        if len(results) != len(expected) or not all(is_close(*p, tolerance) for p in pairs):
            raise Fault(f"wrong value: {str(results)[:300]}, not {str(expected)[:300]}")

    def outputs(self, ours):
        """The results of a call that leaves its arguments alone."""
        ours = ours | {n: mapped(tx.Tensor.copy, ours[n], tx.Tensor) for n in self.written}
        results = flat(self.seeded(self.subject.ours, ours))
        if self.is_in_place():
            results = flat([ours[name] for name in self.written])
        return [r for r in results if isinstance(r, tx.Tensor)]

    def has_a_domain(self):
        return not self.subject.names.isdisjoint(known.DOMAINS)

    def has_a_slope(self):
        """Whether finite differences can tell what the gradient must be."""
        numbers = [abs(number) for number in leaves(self.arguments, float | complex) if number]
        reals = [operand.values for operand in self.operands if is_differentiable(operand)]
        wholes = [operand.values for operand in self.operands if not is_differentiable(operand)]
        if self.subject.is_in("LAST_WRITE_WINS") and any(
            len(values.unique()) < values.numel() or (values < 0).any() for values in wholes
        ):
            return False
        return (
            not self.subject.is_in("NOT_THE_SLOPE")
            and not known.bends_the_gradient(self.arguments)
            and all(operand.layout not in SPARSE for operand in self.operands)
            and all(values.dtype in WIDEST for values in reals)
            and all((values.abs() < 1e5).all() for values in reals)
            and all(1e-13 < number < 1e5 for number in numbers)
        )

    def differentiate(self):
        """Runs a backward pass for one operand. Tells whether finite differences confirmed it."""
        arguments = mapped(lambda o: replace(o, shared=None), self.arguments)
        chosen = [(box, key) for box, key in paths(arguments) if isinstance(box[key], Operand)]
        chosen = [(box, key) for box, key in chosen if is_differentiable(box[key])]
        if not chosen or self.subject.outs:
            return False
        box, key = self.random.choice(chosen)
        generator = torch.Generator().manual_seed(self.random.randrange(1000))

        def noise(like):
            return torch.randn(like.shape, dtype=like.dtype, generator=generator)

        def project(values):
            name = next(iter(self.subject.names & known.DOMAINS.keys()), None)
            return known.DOMAINS[name](values, arguments) if name else values

        is_exact = self.has_a_slope() and (box[key].values.ndim > 1 or not self.has_a_domain())
        if is_exact:
            # Away from ties and zeros, where there is no one slope.
            values = project(box[key].values + 0.003 * noise(box[key].values)).contiguous()
            layout = "plain" if box[key].layout == "expanded" else box[key].layout
            box[key] = replace(box[key], values=values, layout=layout)
        if box[key].layout == "reversed":
            box[key] = replace(box[key], layout="gaps")
        operand, memory, leaf = box[key], Memory(arguments), []

        def as_leaf(place):
            if place.operand is not operand:
                return place.ours()
            leaf.append(place.ours().set_requires_grad())
            return leaf[0]

        try:
            outputs = self.outputs(memory.each(as_leaf))
            used = [i for i, output in enumerate(outputs) if is_recorded(output)]
            values = [as_torch(outputs[i]) for i in used]
            if not used or not all(map(torch.is_tensor, values)):
                return False
            weights = [noise(value) for value in values]
            seeds = [tx.from_dlpack(weight) for weight in weights]
            gradient = as_torch(tx.gradients([outputs[i] for i in used], leaf, seeds)[0])
        except REFUSALS:
            return False
        finally:
            if not memory.is_unchanged():
                raise Fault(f"stray write: by the gradient for `{key}`")
        self.seen.append(gradient)
        if not is_exact or any(v.dtype not in WIDEST for v in values):
            return False
        direction = noise(operand.values)
        points = {step: project(operand.values + step * direction) for step in (0, STEP, -STEP)}
        direction = (points[STEP] - points[-STEP]) / (2 * STEP)

        def loss(step):
            box[key] = replace(operand, values=points[step])
            outputs = self.outputs(Memory(arguments).each(Placed.ours))
            pairs = zip(used, weights, strict=True)
            return torch.cat([(w.conj() * as_torch(outputs[i])).real.flatten() for i, w in pairs])

        try:
            here = loss(0)
            above, below = ((loss(step) - here).sum().item() / step for step in (STEP, -STEP))
        except (*REFUSALS, RuntimeError):
            return False
        claimed = (gradient.conj() * direction).real.sum().item()
        rounding = 1e-5 + 1e-14 / STEP * here.abs().sum().item()
        size = abs(above) + abs(below)
        is_smooth = abs(above - below) <= 1e-3 * size + rounding and size < 1e8
        if not is_smooth or claimed != claimed:
            return False
        if abs(claimed - (above + below) / 2) > 2e-3 * size + rounding:
            raise Fault(f"wrong gradient: by `{key}` it is {claimed}, but the slope is {above}")
        return True
