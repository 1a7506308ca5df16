//! Turns the descriptors of a product into its routines.

use super::attributes::{Layout, Matmul, layout, matmul};
use super::descriptor::{Descriptor, Record};
use crate::batch::{Batch, Factor, Place, Pointer};
use crate::element::{Domain, Type};
use crate::error::{Result, invalid, require, unsupported};
use crate::ffi::arguments::{Operation, sizes};
use crate::ffi::compute::{Arithmetic, Compute};
use crate::launch::Queue;
use crate::routines::elementwise::Term;
use crate::routines::epilogue::{Activation, Epilogue};
use crate::routines::product::Product;
use crate::routines::reduction::RowSums;

// The bits of a `cublasLtEpilogue_t`.
const PLAIN: u32 = 1;
const RELU: u32 = 2;
const BIAS: u32 = 4;
const RELU_GRADIENT: u32 = 8;
const BIAS_GRADIENT: u32 = 16;
const GELU: u32 = 32;
const GELU_GRADIENT: u32 = 64;
const AUXILIARY: u32 = 128;
const BIAS_GRADIENT_OF_A: u32 = 256;
const BIAS_GRADIENT_OF_B: u32 = 512;

const EPILOGUES: [u32; 16] = [
    PLAIN,
    BIAS,
    RELU,
    RELU | BIAS,
    RELU | AUXILIARY,
    RELU | AUXILIARY | BIAS,
    GELU,
    GELU | BIAS,
    GELU | AUXILIARY,
    GELU | AUXILIARY | BIAS,
    RELU_GRADIENT | AUXILIARY,
    RELU_GRADIENT | AUXILIARY | BIAS_GRADIENT,
    GELU_GRADIENT | AUXILIARY,
    GELU_GRADIENT | AUXILIARY | BIAS_GRADIENT,
    BIAS_GRADIENT_OF_A,
    BIAS_GRADIENT_OF_B,
];

const FULL_MATRIX: i32 = 2;

pub struct Pointers {
    /// `alpha` and `beta`, unless the plan is only to be checked.
    pub factors: Option<[Pointer; 2]>,
    /// `a`, `b`, `c` and `d`.
    pub matrices: [Pointer; 4],
}

pub struct Plan {
    product: Product,
    bias_gradient: Option<RowSums>,
    domain: Domain,
    count: usize,
}

impl Plan {
    pub fn new(
        operation: Descriptor<Matmul>,
        layouts: [Descriptor<Layout>; 4],
        pointers: Pointers,
    ) -> Result<Self> {
        let operation = operation.record()?;
        refuse_unsupported(&operation)?;
        let [count] = sizes([layouts[3].record()?.value(layout::BATCH_COUNT).into()])?;
        let matrix = |index: usize| {
            let is_addend = index == 2;
            let layout = if is_addend && layouts[index].is_null() { layouts[3] } else { layouts[index] };
            decode_matrix(&layout.record()?, pointers.matrices[index], count, is_addend)
        };
        let a = Operation(operation.value(matmul::TRANSA)).apply(matrix(0)?)?;
        let b = Operation(operation.value(matmul::TRANSB)).apply(matrix(1)?)?;
        let (c, d) = (matrix(2)?, matrix(3)?);
        let [[m, k], b_size, c_size, d_size] = [a, b, c, d].map(|matrix| matrix.size());
        require(
            b_size[0] == k && c_size == [m, b_size[1]] && d_size == c_size,
            format_args!("the sizes do not fit: {:?} * {b_size:?} + {c_size:?} -> {d_size:?}", [m, k]),
        )?;

        let [a_type, b_type, c_type, d_type] = [a, b, c, d].map(|matrix| matrix.layout.element);
        let compute = Compute::decode(operation.value(matmul::COMPUTE_TYPE))?;
        let Arithmetic { domain, scale: usual_scale } = compute.arithmetic([a_type, b_type, d_type])?;
        let scale = Type::decode(operation.value(matmul::SCALE_TYPE))?;
        let is_scale_fit = scale == usual_scale || (d_type, scale) == (Type::I8, Type::F32);
        if c_type != d_type || !is_scale_fit {
            return Err(unsupported(format_args!(
                "C of {c_type:?} and D of {d_type:?}, scaled by {scale:?}"
            )));
        }

        let decoder = Decoder { operation, a, b, d, scale };
        let [alpha, beta] =
            pointers.factors.map_or(Ok([Factor::ONE; 2]), |factors| decoder.alpha_and_beta(factors))?;
        let factors = [vec![alpha], decoder.input_scales()?].concat();
        let (epilogue, bias_gradient) = decoder.epilogue()?;
        let product = Product { factors, a, b, addend: Term::new(beta, c), d, epilogue };
        Ok(Self { product, bias_gradient, domain, count })
    }

    pub fn launch(self, queue: &Queue) -> Result {
        self.product.launch(queue, self.domain, self.count)?;
        self.bias_gradient.map_or(Ok(()), |sums| queue.launch(self.domain, self.count, sums))
    }
}

fn refuse_unsupported(operation: &Record<Matmul>) -> Result {
    let is_set = |attribute| !operation.value::<Pointer>(attribute).is_null();
    let features = [
        (operation.value(matmul::TRANSC) != 0, "an operation on C"),
        (operation.value(matmul::FILL_MODE) != FULL_MATRIX, "a fill mode"),
        (
            operation.value(matmul::ALPHA_BATCH_STRIDE) != 0
                || operation.value(matmul::BETA_BATCH_STRIDE) != 0,
            "an alpha or a beta for each product of a group",
        ),
        (is_set(matmul::AMAX_D_POINTER) || is_set(matmul::EPILOGUE_AUX_AMAX_POINTER), "an absolute maximum"),
        (is_set(matmul::C_SCALE_POINTER) || is_set(matmul::D_SCALE_POINTER), "a scale of C or D"),
        (
            is_set(matmul::D_OUT_SCALE_POINTER) || is_set(matmul::EPILOGUE_AUX_SCALE_POINTER),
            "a scaled output",
        ),
    ];
    features.iter().find(|(is_used, _)| *is_used).map_or(Ok(()), |(_, feature)| Err(unsupported(feature)))
}

/// If it `may_repeat`, a leading dimension of zero repeats its first column, or its first row.
fn decode_matrix(record: &Record<Layout>, pointer: Pointer, count: usize, may_repeat: bool) -> Result<Batch> {
    let [rows, columns, own_count] = sizes([
        record.value(layout::ROWS),
        record.value(layout::COLS),
        record.value(layout::BATCH_COUNT).into(),
    ])?;
    require(own_count == count, "the matrices have different batch counts")?;
    if record.value(layout::PLANE_OFFSET) != 0 {
        return Err(unsupported("planar complex matrices"));
    }
    let place = match record.value(layout::BATCH_MODE) {
        0 => Place::Strided(pointer, record.value(layout::STRIDED_BATCH_OFFSET)),
        1 => Place::Listed(pointer),
        mode => return Err(unsupported(format_args!("the batch mode {mode}"))),
    };
    let (operation, stored @ [length, others]) = match record.value(layout::ORDER) {
        0 => (Operation::NONE, [rows, columns]),
        1 => (Operation::TRANSPOSE, [columns, rows]),
        order => {
            return Err(unsupported(format_args!(
                "the order {order}, which is neither by columns nor by rows"
            )));
        }
    };
    let element = Type::decode(record.value(layout::TYPE))?;
    operation.apply(match record.value(layout::LD) {
        0 if may_repeat => Batch::vector(place, element, length, 1).repeated(others),
        leading => Batch::columns(place, element, stored, leading)?,
    })
}

/// Decodes what the operation's descriptor adds to the matrices.
struct Decoder {
    operation: Record<Matmul>,
    a: Batch,
    b: Batch,
    d: Batch,
    /// The type of `alpha` and `beta`.
    scale: Type,
}

impl Decoder {
    /// A vector with a value for each row, as a matrix of the result's size.
    fn for_each_row(&self, place: Place, element: Type) -> Batch {
        let [rows, columns] = self.d.size();
        Batch::vector(place, element, rows, 1).repeated(columns)
    }

    fn alpha_and_beta(&self, [alpha, beta]: [Pointer; 2]) -> Result<[Factor; 2]> {
        let Self { operation, scale, .. } = self;
        let host = |pointer| Factor::from_host(pointer, *scale);
        let scalar = |pointer| Factor::Scalar(Batch::scalar(pointer, *scale));
        let vector =
            |pointer, stride| Factor::Elementwise(self.for_each_row(Place::Strided(pointer, stride), *scale));
        Ok(match operation.value(matmul::POINTER_MODE) {
            0 => [host(alpha)?, host(beta)?],
            1 => [scalar(alpha), scalar(beta)],
            2 => [vector(alpha, 0), vector(beta, 0)],
            3 => [vector(alpha, 0), Factor::ZERO],
            4 => [vector(alpha, operation.value(matmul::ALPHA_VECTOR_BATCH_STRIDE)), host(beta)?],
            mode => return Err(invalid(format_args!("there is no pointer mode {mode}"))),
        })
    }

    /// Those of `a` and `b`: one number, or one for each row of `a` or each column of `b`.
    fn input_scales(&self) -> Result<Vec<Factor>> {
        let [rows, columns] = self.d.size();
        let sides = [
            (matmul::A_SCALE_POINTER, matmul::A_SCALE_MODE, Operation::NONE, [rows, columns]),
            (matmul::B_SCALE_POINTER, matmul::B_SCALE_MODE, Operation::TRANSPOSE, [columns, rows]),
        ];
        let mut factors = Vec::new();
        for (pointer, mode, operation, [length, others]) in sides {
            let pointer = self.operation.value(pointer);
            let factor = match self.operation.value(mode) {
                0 => Factor::Scalar(Batch::scalar(pointer, Type::F32)),
                3 => {
                    let vectors = Batch::vector(Place::Strided(pointer, length as i64), Type::F32, length, 1);
                    Factor::Elementwise(operation.apply(vectors.repeated(others))?)
                }
                mode => return Err(unsupported(format_args!("the scale mode {mode}"))),
            };
            if !pointer.is_null() {
                require(self.a.layout.element.is_fp8(), "only matrices of 8-bit floats have scales")?;
                factors.push(factor);
            }
        }
        Ok(factors)
    }

    fn epilogue(&self) -> Result<(Epilogue, Option<RowSums>)> {
        let bits = self.operation.value(matmul::EPILOGUE);
        require(EPILOGUES.contains(&bits), format_args!("there is no epilogue {bits}"))?;
        if bits & !(PLAIN | BIAS) != 0 && self.d.layout.element.is_complex() {
            return Err(unsupported("this epilogue for complex matrices"));
        }
        let has = |bit| bits & bit != 0;
        let activation = match () {
            _ if has(RELU) => Some(Activation::Relu(has(AUXILIARY).then(|| self.mask()).transpose()?)),
            _ if has(GELU) => Some(Activation::Gelu(has(AUXILIARY).then(|| self.kept_inputs()).transpose()?)),
            _ if has(RELU_GRADIENT) => Some(Activation::ReluGradient(self.mask()?)),
            _ if has(GELU_GRADIENT) => Some(Activation::GeluGradient(self.kept_inputs()?)),
            _ => None,
        };
        let place = Place::Strided(
            self.operation.value(matmul::BIAS_POINTER),
            self.operation.value(matmul::BIAS_BATCH_STRIDE),
        );
        let element = self.bias_type()?;
        let bias = has(BIAS).then(|| Term::new(Factor::ONE, self.for_each_row(place, element)));
        let summed = [
            (BIAS_GRADIENT, self.d),
            (BIAS_GRADIENT_OF_A, self.a),
            (BIAS_GRADIENT_OF_B, self.b.transposed()),
        ];
        let gradient = summed
            .into_iter()
            .find(|(bit, _)| has(*bit))
            .map(|(_, matrix)| RowSums { matrix, sums: Batch::vector(place, element, matrix.size()[0], 1) });
        Ok((Epilogue { bias, activation }, gradient))
    }

    fn bias_type(&self) -> Result<Type> {
        let default = match self.d.layout.element {
            Type::I8 => self.scale,
            Type::F32 if self.a.layout.element.is_fp8() => Type::BF16,
            element => element,
        };
        stored_type(self.operation.value(matmul::BIAS_DATA_TYPE), default)
    }

    fn kept_inputs(&self) -> Result<Batch> {
        let element =
            stored_type(self.operation.value(matmul::EPILOGUE_AUX_DATA_TYPE), self.d.layout.element)?;
        let (pointer, leading, stride) = self.auxiliary();
        Batch::columns(Place::Strided(pointer, stride), element, self.d.size(), leading)
    }

    /// Its leading dimension and its stride count bits.
    fn mask(&self) -> Result<Batch> {
        let ([rows, columns], (pointer, leading, stride)) = (self.d.size(), self.auxiliary());
        require(leading % 128 == 0 && stride % 128 == 0, "the strides of a mask must be multiples of 128")?;
        Batch::columns(
            Place::Strided(pointer, stride / 8),
            Type::U8,
            [rows.div_ceil(8), columns],
            leading / 8,
        )
    }

    fn auxiliary(&self) -> (Pointer, i64, i64) {
        (
            self.operation.value(matmul::EPILOGUE_AUX_POINTER),
            self.operation.value(matmul::EPILOGUE_AUX_LD),
            self.operation.value(matmul::EPILOGUE_AUX_BATCH_STRIDE),
        )
    }
}

/// The type of something that an epilogue may write. A `code` of -1 means the default.
fn stored_type(code: i32, default: Type) -> Result<Type> {
    let element = if code == -1 { default } else { Type::decode(code)? };
    if element.is_fp8() {
        Err(unsupported("a bias or an auxiliary matrix of 8-bit floats"))
    } else {
        Ok(element)
    }
}
