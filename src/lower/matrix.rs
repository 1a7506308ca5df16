//! Matrix instructions. Each is a cut, at which the runtime performs an [`Operation`].

use super::Lowering;
use crate::expand::Typed;
use crate::ir::{Args, Type};
use crate::ptx::matrix::{Fragment, Product, ProductForm, Role, Rows, Storage};
use crate::ptx::{self, Matrix, Rounding, Space};
use ptxaot_runtime::abi::CutKind;
use ptxaot_runtime::abi::matrix::{Action, Operation, flag};

impl Lowering<'_, '_> {
    pub(super) fn matrix(&self, op: Matrix, sources: &[Typed], results: &[ptx::Type]) -> Args {
        let (mut operation, storage) = match op {
            Matrix::Load(fragment, storage) => (load(fragment), Some(storage)),
            Matrix::Store(fragment, storage) => {
                (Operation { action: Action::StoreD, ..load(fragment) }, Some(storage))
            }
            Matrix::LoadRows(rows) => (lines(rows, Action::LoadLines, Action::LoadBytes), Some(rows.storage)),
            Matrix::StoreRows(rows) => {
                (lines(rows, Action::StoreLines, Action::StoreBytes), Some(rows.storage))
            }
            Matrix::Transpose => (Operation::new(Action::Transpose), None),
            Matrix::Product(product) => (multiply(&product), None),
        };
        let mut operands: Args = sources.iter().map(|source| source.value).collect();
        if let Some(Storage { space, offset, transposed }) = storage {
            operation.flags =
                flags(&[(space == Space::Shared, flag::SHARED), (transposed, flag::TRANSPOSED)]);
            operands.insert(1, self.b.constant(Type::B64, offset as u64));
        }
        operands.insert(0, self.b.constant(Type::B64, operation.encode()));
        // The copies of a fragment cost nothing.
        let distinct = if let Matrix::Load(fragment, _) = op { fragment.registers() } else { results.len() };
        let outputs = self.meet(CutKind::Matrix, operands, &results[..distinct]);
        outputs.iter().copied().cycle().take(results.len()).collect()
    }
}

fn lines(rows: Rows, of_halves: Action, of_bytes: Action) -> Operation {
    if rows.stored.bits() == 16 {
        Operation::new(of_halves)
    } else {
        Operation { a: rows.stored, ..Operation::new(of_bytes) }
    }
}

/// With every format that of the fragment.
fn load(Fragment { role, shape, ty }: Fragment) -> Operation {
    let action = match role {
        Role::A => Action::LoadA,
        Role::B => Action::LoadB,
        Role::Accumulator => Action::LoadC,
    };
    // A line of a tile is four registers.
    let depth = if role == Role::Accumulator { 0 } else { shape.k * ty.bits() / (4 * ty.bits().max(32)) };
    Operation {
        action,
        rows: shape.m / 8,
        columns: shape.n / 8,
        depth,
        steps: 1,
        a: ty,
        b: ty,
        c: ty,
        d: ty,
        flags: 0,
    }
}

fn multiply(product: &Product) -> Operation {
    let &Product { form, a, b, c, d, rounding, .. } = product;
    let action = match form {
        ProductForm::Warp => Action::Product,
        ProductForm::QuadPairs => Action::QuadPairProducts,
        ProductForm::Warpgroup { .. } => Action::WarpgroupProduct,
    };
    let flags = flags(&[
        (form == ProductForm::Warpgroup { shared_a: true }, flag::SHARED),
        (product.transposed_a, flag::TRANSPOSED_A),
        (product.transposed_b, flag::TRANSPOSED_B),
        (product.sparse, flag::SPARSE),
        (product.scales.is_some(), flag::SCALED),
        (product.scales.is_some_and(|it| it.blocks == 2), flag::TWO_BLOCKS),
        (product.scales.is_some_and(|it| it.blocks == 4), flag::FOUR_BLOCKS),
        (product.scales.is_some_and(|it| it.have_fractions), flag::FRACTIONAL_SCALES),
        (product.saturate, flag::SATURATE),
        (product.negate, flag::NEGATE),
        (product.xor, flag::XOR),
        (rounding == Rounding::Zero, flag::ROUND_TO_ZERO),
        (rounding == Rounding::Down, flag::ROUND_DOWN),
        (rounding == Rounding::Up, flag::ROUND_UP),
    ]);
    Operation { action, a, b, c, d, flags, ..load(product.fragment_b()) }
}

fn flags(choices: &[(bool, u32)]) -> u32 {
    choices.iter().filter(|(chosen, _)| *chosen).map(|(_, flag)| flag).sum()
}
