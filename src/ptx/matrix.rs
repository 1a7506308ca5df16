//! Warp-wide matrix instructions.
//!
//! `wmma` leaves the layout of its fragments open, and they get that of `mma`. Where its `f16` multiplicands
//! have more registers than elements, a load repeats the fragment, and a product takes only the first copy.

use super::{Rounding, Space};
pub use ptxaot_runtime::abi::matrix::Format as MatrixType;

/// A matrix instruction, which all lanes of a warp execute together. Each variant's comment gives its
/// operands as `results = sources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// `wmma.load`: `fragment... = base, stride in elements`
    Load(Fragment, Storage),
    /// `wmma.store`: `= base, stride in elements, fragment...`
    Store(Fragment, Storage),
    /// `ldmatrix`: `tile... = base`
    LoadRows(Rows),
    /// `stmatrix`: `= base, tile...`
    StoreRows(Rows),
    /// `movmatrix`: `d = a`
    Transpose,
    /// `d... = a..., b..., c...`, then `metadata, selector` if A is sparse, and then any [`Scales`].
    Product(Product),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    /// C or D.
    Accumulator,
}

/// One matrix of a product, spread over a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub role: Role,
    pub shape: Shape,
    pub ty: MatrixType,
}

impl Fragment {
    /// The number of lines and the length of each. B's lines are its columns, and any other's its rows.
    pub fn size(self) -> (usize, usize) {
        let Shape { m, n, k } = self.shape;
        match self.role {
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator => (m, n),
        }
    }

    /// The registers that hold one copy of it.
    pub fn registers(self) -> usize {
        let (lines, length) = self.size();
        lines * length * self.ty.bits() / (32 * self.ty.bits().max(32))
    }
}

/// Where a matrix is in memory: at `base + offset`, as for an [`Access`](super::Access).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    pub space: Space,
    pub offset: i64,
    /// The elements of a line are not adjacent, but those at the same place in adjacent lines are.
    pub transposed: bool,
}

/// The matrices of `ldmatrix` or `stmatrix`. Successive lanes give the address of each run of adjacent elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Each matrix, as registers hold it.
    pub tile: Fragment,
    /// The elements in memory, which may be narrower.
    pub stored: MatrixType,
    pub storage: Storage,
}

/// `.block_scale`: each row of A and column of B is cut into blocks, and each block has a factor.
///
/// The sources are `factors of A, factors of B`, and then for each of the two its `first byte, lane of a quad`.
/// Each block's products are summed as a whole row's otherwise are. Those sums are scaled and added in `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scales {
    pub blocks: usize,
    /// The factors are `.ue4m3`, and not `.ue8m0`.
    pub have_fractions: bool,
}

impl Scales {
    pub const SOURCES: usize = 6;
}

/// `D = A * B + C`
///
/// So that the engines agree bit for bit, each element is a chain of fused multiply-adds along K. For `f64`
/// it starts from C. For other floats it starts from zero, in `f32`, and C is added last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub form: ProductForm,
    /// Of one warp's share.
    pub shape: Shape,
    pub a: MatrixType,
    pub b: MatrixType,
    pub c: MatrixType,
    pub d: MatrixType,
    /// A is column-major, in shared memory or in the fragments of quad pairs.
    pub transposed_a: bool,
    /// B is row-major, likewise.
    pub transposed_b: bool,
    pub sparse: bool,
    pub scales: Option<Scales>,
    /// `.satfinite`
    pub saturate: bool,
    /// `D = C - A * B`
    pub negate: bool,
    /// Single bits are multiplied by `xor`, not by `and`.
    pub xor: bool,
    /// Of `f64`.
    pub rounding: Rounding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProductForm {
    Warp,
    /// `mma.m8n8k4` of `f16`: four products, each by eight lanes.
    QuadPairs,
    /// 16 rows of a `wgmma`. B is a descriptor, and so may A be. Two more sources come last: the predicate
    /// that says whether C is added, and `%warpid`.
    Warpgroup {
        shared_a: bool,
    },
}

impl Product {
    /// The elements that A stores.
    pub fn fragment_a(&self) -> Fragment {
        let k = if self.sparse { self.shape.k / 2 } else { self.shape.k };
        Fragment { role: Role::A, shape: Shape { k, ..self.shape }, ty: self.a }
    }

    pub fn fragment_b(&self) -> Fragment {
        Fragment { role: Role::B, shape: self.shape, ty: self.b }
    }

    pub fn accumulator(&self, ty: MatrixType) -> Fragment {
        Fragment { role: Role::Accumulator, shape: self.shape, ty }
    }

    /// The number of operands of A, B, C and D.
    pub fn operand_counts(&self) -> [usize; 4] {
        let [c, d] = [self.c, self.d].map(|ty| self.accumulator(ty).registers());
        let [a, b] = [self.fragment_a(), self.fragment_b()].map(Fragment::registers);
        match self.form {
            ProductForm::Warp => [a, b, c, d],
            ProductForm::QuadPairs => [2, 2, 4 * c, 4 * d],
            ProductForm::Warpgroup { shared_a } => [if shared_a { 1 } else { a }, 1, c, d],
        }
    }
}
