from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict

from numpy.typing import NDArray

__version__: str
MAX_DEGREE: int
MAX_LAYERS: int

# The aliases and typed dicts exist only here. At run time they are plain values and plain dicts.
Array: TypeAlias = NDArray[Any]
Table: TypeAlias = Array | tuple[Array, ...]
Names: TypeAlias = Sequence[str] | None

class RawTable(TypedDict):
    # A column of levels holds codes into them. NaN is a gap, and so is a negative code.
    values: Table
    # For each column: "number", "time", "text" or "category".
    kinds: tuple[str, ...]
    levels: tuple[list[str] | None, ...]
    # NumPy's letter for the type that each column's levels had. The core does not read it.
    level_types: tuple[str, ...]

class Context(TypedDict):
    threads: int | None
    names: Names
    progress: Callable[[float], None] | None

class Arrays(TypedDict):
    x: Table | RawTable
    y: Table
    weights: Array | None

class RemoteRows(TypedDict):
    width: int
    targets: int
    run_pass: Callable[[bytes, float, float], bytes]

class GroupedRows(TypedDict):
    arrays: Arrays
    # Each key column's position, and the type of its values.
    keys: list[tuple[int, str]]
    partition: Partition
    pooled: bool

Data: TypeAlias = Arrays | RemoteRows | GroupedRows
# For groups, the folds for each number of rows, or why there are none.
FoldPlan: TypeAlias = Folds | dict[int, Folds | str]

class Settings(TypedDict):
    ridge: float
    fit_intercept: bool
    scale: bool
    scale_y: bool
    normalize_latent: bool
    rcond: float | None
    bounded: bool

class SearchPlan(TypedDict):
    max_degree: int
    scoring: str
    folds: FoldPlan
    settings: Settings

class CombinationPlan(TypedDict):
    min_size: int
    max_size: int
    max_candidates: int
    top_k: int

class PursuitPlan(TypedDict):
    terms: int | None
    degree: int
    members: int
    max_steps: int
    tolerance: float
    loss: str
    seed: int
    bounded: bool

class BezierOptions(TypedDict):
    ridge: float
    smoothness: float
    rcond: float | None
    full_diagnostics: bool
    fixed: dict[int, Array]

class BezierPlan(TypedDict):
    bounds: list[list[float]] | None
    in_simplex: bool
    ridge: float
    smoothness: float
    bounded: bool

class MatrixReport(TypedDict):
    shape: tuple[int, int]
    rank: int | None
    rank_threshold: float | None
    singular_values: Array | None
    condition_number: float | None

class BezierReport(TypedDict):
    status: str
    metrics: dict[str, float]
    weight_sum: float
    system: MatrixReport
    data: MatrixReport
    output_success: list[bool]
    controls: Array

class Contributions(TypedDict):
    values: Prediction
    errors: Array
    base_values: Array
    cells: Array

class SobolIndices(TypedDict):
    first: Array
    total: Array
    pairs: list[tuple[list[int], Array]]

class Effects(TypedDict):
    base_values: Array
    # The values that were tried, and the effects there.
    columns: list[tuple[Array, Array]]

class RoundingMove(TypedDict):
    rows: int
    median: float
    largest: float

class QueryPlan(TypedDict):
    dialect: str
    table: Sequence[str]
    columns: Sequence[str]
    times: Sequence[int]
    kept: Sequence[str]

# Tensors go by their numbers.
class OnnxNode(TypedDict):
    operator: str
    inputs: list[int]
    output: int
    attributes: dict[str, Any]

class OnnxGraph(TypedDict):
    inputs: list[int]
    nodes: list[OnnxNode]
    outputs: list[int]

class OnnxModel(TypedDict):
    graph: OnnxGraph
    # Each one's number, shape and values.
    constants: list[tuple[int, list[int], Array]]

class FitOutcome:
    @property
    def model(self) -> Model: ...
    @property
    def out_of_fold(self) -> list[Array]: ...
    @property
    def underflowed(self) -> list[int]: ...

class Unexpected:
    @property
    def column(self) -> int: ...
    @property
    def gaps(self) -> int: ...
    @property
    def new_levels(self) -> int: ...

class Prediction:
    @property
    def unexpected(self) -> list[Unexpected]: ...
    @property
    def values(self) -> Array: ...
    @property
    def bounded(self) -> int: ...
    @property
    def underflowed(self) -> list[int]: ...

class TermCurve:
    @property
    def latent(self) -> list[float]: ...
    @property
    def values(self) -> list[float]: ...
    @property
    def weights(self) -> list[float]: ...

class SavedModel:
    @property
    def model(self) -> Model: ...
    @property
    def estimator(self) -> str: ...
    @property
    def parameters(self) -> str: ...
    @property
    def feature_names(self) -> list[str] | None: ...

class Errors:
    def __init__(self, *, mse: float, mae: float, weight: float) -> None: ...
    @property
    def mse(self) -> float: ...
    @property
    def mae(self) -> float: ...
    @property
    def weight(self) -> float: ...

class PooledErrors:
    @property
    def mean_mse(self) -> float: ...
    @property
    def std_mse(self) -> float: ...
    @property
    def pooled_mse(self) -> float: ...

class BezierFold:
    @property
    def fit(self) -> BezierReport: ...
    @property
    def errors(self) -> Errors: ...

class Accumulator:
    def __init__(self, request: bytes) -> None: ...
    def add(self, data: Arrays, offset: int, context: Context) -> int: ...
    def absorb(self, summary: bytes) -> None: ...
    def summary(self) -> bytes: ...

class Space:
    def __init__(self, dimensions: Sequence[int], degrees: Sequence[int]) -> None: ...
    @property
    def controls(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def edge_count(self) -> float: ...
    def control_index(self, index: Sequence[Sequence[int]]) -> int: ...
    def edges(self) -> Array: ...
    def basis(self, points: Table) -> Array: ...
    def model(self, outputs: int, members: Sequence[Array]) -> Model: ...
    def fit(self, data: Arrays, context: Context, options: BezierOptions) -> BezierReport: ...

class Folds:
    @staticmethod
    def contiguous(rows: int, count: int) -> Folds: ...
    @staticmethod
    def shuffled(order: Array, count: int) -> Folds: ...
    @staticmethod
    def hashed(count: int, seed: int) -> Folds: ...
    @staticmethod
    def k_fold(order: Array, count: int) -> list[list[Array]]: ...
    @staticmethod
    def training_weights(splits: Sequence[tuple[Array, Array]], weights: Array) -> list[float]: ...

class Partition:
    def __init__(self, x: Table | RawTable, keys: Sequence[int]) -> None: ...
    def sizes(self) -> list[int]: ...

class SplitCollector:
    def __init__(self, rows: int) -> None: ...
    def push(self, train: Array, test: Array) -> None: ...
    def finish(self) -> Folds: ...

class Model:
    @property
    def width(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def fold_count(self) -> int | None: ...
    @property
    def column_kinds(self) -> list[str] | None: ...
    def predict(self, x: Table | RawTable, context: Context) -> Prediction: ...
    def deviations(self, x: Table | RawTable, context: Context) -> Prediction: ...
    def gradient(self, x: Table | RawTable, context: Context) -> Prediction: ...
    def term_curves(self, points: int) -> list[TermCurve]: ...
    def latent(self, x: Table, context: Context) -> Array: ...
    def curve(self, latent: Array) -> list[float]: ...
    def levels(self, column: int) -> list[str] | None: ...
    def model_for(self, key: Sequence[str | None]) -> Model: ...
    def grouping(self) -> tuple[list[tuple[int, str]], str]: ...
    def check_coverage(self, coverage: float) -> None: ...
    def intervals(self, x: Table | RawTable, context: Context, coverage: float) -> Prediction: ...
    def attributes(self) -> dict[str, Any]: ...
    def ranking(self, names: Names) -> list[dict[str, Any]]: ...
    def spectra(self) -> dict[str, Any]: ...
    def to_json(self, estimator: str, parameters: str, feature_names: Names) -> str: ...
    @staticmethod
    def from_json(text: str) -> SavedModel: ...

class R2Summary:
    @staticmethod
    def measure(data: Arrays, context: Context) -> R2Summary | None: ...
    @staticmethod
    def merged(parts: Sequence[bytes]) -> R2Summary: ...
    def to_bytes(self) -> bytes: ...
    def r2(self) -> float: ...

def set_lapack_folder(folder: str) -> None: ...
def load_lapack() -> None: ...
def instruction_set() -> str: ...
def check_finite(table: Table, what: str, context: Context) -> None: ...
def encode_rows(data: Arrays, context: Context) -> int: ...
def fit_regressor(data: Data, context: Context, degree: int, settings: Settings) -> FitOutcome: ...
def fit_regressor_search(data: Data, context: Context, plan: SearchPlan) -> FitOutcome: ...
def fit_cascade(data: Data, context: Context, degrees: Sequence[int], settings: Settings) -> FitOutcome: ...
def fit_cascade_search(data: Data, context: Context, layers: int, plan: SearchPlan) -> FitOutcome: ...
def fit_stack(
    data: Data, context: Context, combinations: CombinationPlan, plan: SearchPlan
) -> FitOutcome: ...
def check_weights(weights: Array) -> None: ...
def errors(targets: Array, predictions: Array, weights: Array) -> Errors: ...
def pooled_errors(folds: Sequence[Errors]) -> PooledErrors: ...
def cross_validate_bezier(
    spaces: Sequence[Space], data: Arrays, splits: Sequence[tuple[Array, Array]], options: BezierOptions
) -> list[list[BezierFold]]: ...
def barycentric(x: Table, bounds: list[list[float]] | None, context: Context) -> Array: ...
def fit_bezier(data: Data, context: Context, space: Space, plan: BezierPlan) -> FitOutcome: ...
def fit_pursuit(data: Data, context: Context, plan: PursuitPlan) -> FitOutcome: ...
def fit_kolmogorov_gabor(data: Data, context: Context, seed: int, bounded: bool) -> FitOutcome: ...
def contributions(
    model: Model,
    x: Table | RawTable,
    background: Table | RawTable | None,
    context: Context,
    repeats: int | None,
    seed: int,
) -> Contributions: ...
def sobol_indices(
    model: Model,
    x: Table | RawTable | None,
    context: Context,
    bounds: Sequence[Sequence[float] | None],
    samples: int,
    seed: int,
) -> SobolIndices: ...
def effects(
    model: Model, x: Table | RawTable, context: Context, columns: Sequence[int], seed: int
) -> Effects: ...
def formula(model: Model, inputs: Sequence[str], style: str, digits: int | None) -> str: ...
def rounding_move(
    model: Model, x: Table | RawTable | None, context: Context, digits: int
) -> RoundingMove: ...
def sql(model: Model, plan: QueryPlan) -> str: ...
def onnx(model: Model, coverage: float | None, ignored: Sequence[int] | None) -> OnnxModel: ...
def onnx_gap_texts() -> list[str]: ...
def factorise(values: Array) -> tuple[Array, Array]: ...
