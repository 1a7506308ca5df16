//! Level 1: vectors. A negative length counts as zero.

use super::Int;
use super::arguments::DataType;
use super::handle::Call;
use crate::batch::{Batch, Factor, Pointer};
use crate::element::Type::{self, BF16, C32, C64, F16, F32, F64};
use crate::error::{Result, unsupported};
use crate::routines::elementwise::{Assignment, Exchange, Formula, Term};
use crate::routines::reduction::{Measure, Reduction};

functions! {
    // The types are those of the vector and of `alpha`.
    #[export_with_64(
        cublasSscal_v2 = [F32, F32], cublasDscal_v2 = [F64, F64], cublasCscal_v2 = [C32, C32],
        cublasZscal_v2 = [C64, C64], cublasCsscal_v2 = [C32, F32], cublasZdscal_v2 = [C64, F64],
    )]
    fn scal(call: &Call, types: [Type; 2], n: Int, alpha: Pointer, x: Pointer, inc_x: Int) -> Result {
        let x = forward_vector(x, types[0], n, inc_x);
        let formula = Formula::Multiple(Term::new(call.factor(alpha, types[1])?, x));
        call.launch(types[0], Assignment { target: x, formula })
    }

    #[export_with_64(cublasScalEx)]
    fn scal_ex(
        call: &Call, n: Int, alpha: Pointer, alpha_type: DataType, x: Pointer, x_type: DataType, inc_x: Int,
        execution: DataType,
    ) -> Result {
        scal(call, with_factor(common_type(&[x_type], execution)?, alpha_type)?, n, alpha, x, inc_x)
    }

    #[export_with_64(
        cublasSaxpy_v2 = [F32; 2], cublasDaxpy_v2 = [F64; 2], cublasCaxpy_v2 = [C32; 2], cublasZaxpy_v2 = [C64; 2],
    )]
    fn axpy(
        call: &Call, types: [Type; 2], n: Int, alpha: Pointer, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int,
    ) -> Result {
        let [x, y] = [vector(x, types[0], n, inc_x), vector(y, types[0], n, inc_y)];
        let formula = Formula::Sum([Term::new(call.factor(alpha, types[1])?, x), Term::new(Factor::ONE, y)]);
        call.launch(types[0], Assignment { target: y, formula })
    }

    #[export_with_64(cublasAxpyEx)]
    fn axpy_ex(
        call: &Call, n: Int, alpha: Pointer, alpha_type: DataType, x: Pointer, x_type: DataType, inc_x: Int,
        y: Pointer, y_type: DataType, inc_y: Int, execution: DataType,
    ) -> Result {
        let types = with_factor(common_type(&[x_type, y_type], execution)?, alpha_type)?;
        axpy(call, types, n, alpha, x, inc_x, y, inc_y)
    }

    #[export_with_64(cublasScopy_v2 = F32, cublasDcopy_v2 = F64, cublasCcopy_v2 = C32, cublasZcopy_v2 = C64)]
    fn copy(call: &Call, element: Type, n: Int, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int) -> Result {
        let formula = Formula::Multiple(Term::new(Factor::ONE, vector(x, element, n, inc_x)));
        call.launch(element, Assignment { target: vector(y, element, n, inc_y), formula })
    }

    #[export_with_64(cublasSswap_v2 = F32, cublasDswap_v2 = F64, cublasCswap_v2 = C32, cublasZswap_v2 = C64)]
    fn swap(call: &Call, element: Type, n: Int, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int) -> Result {
        let vectors = [vector(x, element, n, inc_x), vector(y, element, n, inc_y)];
        call.launch(element, Exchange { vectors, rotation: None })
    }

    // The types are those of the vectors and of the sine.
    #[export_with_64(
        cublasSrot_v2 = [F32, F32], cublasDrot_v2 = [F64, F64], cublasCrot_v2 = [C32, C32],
        cublasZrot_v2 = [C64, C64], cublasCsrot_v2 = [C32, F32], cublasZdrot_v2 = [C64, F64],
    )]
    fn rot(
        call: &Call, types: [Type; 2], n: Int, x: Pointer, inc_x: Int, y: Pointer, inc_y: Int, cosine: Pointer,
        sine: Pointer,
    ) -> Result {
        let vectors = [vector(x, types[0], n, inc_x), vector(y, types[0], n, inc_y)];
        let rotation = Some([call.factor(cosine, types[0].real())?, call.factor(sine, types[1])?]);
        call.launch(types[0], Exchange { vectors, rotation })
    }

    // The flag says whether `x` is conjugated.
    #[export_with_64(
        cublasSdot_v2 = (F32, false), cublasDdot_v2 = (F64, false), cublasCdotu_v2 = (C32, false),
        cublasZdotu_v2 = (C64, false), cublasCdotc_v2 = (C32, true), cublasZdotc_v2 = (C64, true),
    )]
    fn dot(
        call: &Call, (element, is_conjugated): (Type, bool), n: Int, x: Pointer, inc_x: Int, y: Pointer,
        inc_y: Int, result: Pointer,
    ) -> Result {
        let (x, measure) = (vector(x, element, n, inc_x), Measure::Dot(vector(y, element, n, inc_y)));
        let vector = if is_conjugated { x.conjugated() } else { x };
        call.launch(element, Reduction { measure, vector, result: call.result(result, element)? })
    }

    #[export_with_64(cublasDotEx = false, cublasDotcEx = true)]
    fn dot_ex(
        call: &Call, is_conjugated: bool, n: Int, x: Pointer, x_type: DataType, inc_x: Int, y: Pointer,
        y_type: DataType, inc_y: Int, result: Pointer, result_type: DataType, execution: DataType,
    ) -> Result {
        let element = common_type(&[x_type, y_type, result_type], execution)?;
        dot(call, (element, is_conjugated), n, x, inc_x, y, inc_y, result)
    }

    #[export_with_64(
        cublasSnrm2_v2 = (F32, Measure::Norm), cublasDnrm2_v2 = (F64, Measure::Norm),
        cublasScnrm2_v2 = (C32, Measure::Norm), cublasDznrm2_v2 = (C64, Measure::Norm),
        cublasSasum_v2 = (F32, Measure::SumOfSizes), cublasDasum_v2 = (F64, Measure::SumOfSizes),
        cublasScasum_v2 = (C32, Measure::SumOfSizes), cublasDzasum_v2 = (C64, Measure::SumOfSizes),
        cublasIsamax_v2 = (F32, Measure::Largest), cublasIdamax_v2 = (F64, Measure::Largest),
        cublasIcamax_v2 = (C32, Measure::Largest), cublasIzamax_v2 = (C64, Measure::Largest),
        cublasIsamin_v2 = (F32, Measure::Smallest), cublasIdamin_v2 = (F64, Measure::Smallest),
        cublasIcamin_v2 = (C32, Measure::Smallest), cublasIzamin_v2 = (C64, Measure::Smallest),
    )]
    fn reduce(
        call: &Call, (element, measure): (Type, Measure), n: Int, x: Pointer, inc_x: Int, result: Pointer,
    ) -> Result {
        let is_index = matches!(measure, Measure::Largest | Measure::Smallest);
        let result = call.result(result, if is_index { call.index } else { element.real() })?;
        call.launch(element, Reduction { measure, vector: forward_vector(x, element, n, inc_x), result })
    }

    #[export_with_64(cublasNrm2Ex = Measure::Norm, cublasAsumEx = Measure::SumOfSizes)]
    fn reduce_ex(
        call: &Call, measure: Measure, n: Int, x: Pointer, x_type: DataType, inc_x: Int, result: Pointer,
        result_type: DataType, execution: DataType,
    ) -> Result {
        let element = common_type(&[x_type], execution)?;
        if result_type.get()? != element.real() {
            return Err(unsupported(format_args!("a result of {:?} for {element:?}", result_type.get()?)));
        }
        reduce(call, (element, measure), n, x, inc_x, result)
    }
}

fn vector(pointer: Pointer, element: Type, length: Int, stride: Int) -> Batch {
    Batch::vector(pointer, element, length.max(0) as usize, stride)
}

/// To a function of one vector, it is empty unless its stride is positive.
fn forward_vector(pointer: Pointer, element: Type, length: Int, stride: Int) -> Batch {
    vector(pointer, element, if stride > 0 { length } else { 0 }, stride)
}

/// The operands of an `Ex` function have one floating-point type, and halves are computed in `f32`.
fn common_type(operands: &[DataType], execution: DataType) -> Result<Type> {
    let (types, execution) =
        (operands.iter().map(|it| it.get()).collect::<Result<Vec<_>>>()?, execution.get()?);
    let is_precise = matches!((types[0].real(), execution.real()), (F16 | BF16 | F32, F32) | (F64, F64));
    if !is_precise || types.iter().any(|&other| other != types[0]) {
        return Err(unsupported(format_args!("operands of {types:?}, computed in {execution:?}")));
    }
    Ok(types[0])
}

/// The types of the vectors of an `Ex` function and of its `alpha`, whose imaginary part real vectors would lose.
fn with_factor(element: Type, factor: DataType) -> Result<[Type; 2]> {
    let factor = factor.get()?;
    if factor.is_complex() && !element.is_complex() {
        return Err(unsupported(format_args!("operands of {element:?}, scaled by {factor:?}")));
    }
    Ok([element, factor])
}
