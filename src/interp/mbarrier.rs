//! `mbarrier` objects, in the manual's terms.

use super::atomic;
use super::lanes::{Extension, Lanes, Row, low_bits};
use super::memory::{Intent, Memory};
use crate::ptx::{MbarrierOp, Space};
use ptxaot_runtime::engine::Fault;

/// An object's fields, which lie as [`MbarrierOp`] says.
#[derive(Clone, Copy)]
pub struct Mbarrier {
    pub pending: i64,
    expected: i64,
    transactions: i64,
    layout: u64,
    pub parity: bool,
}

const TRANSACTION_BIAS: i64 = 1 << 21;

impl Mbarrier {
    pub const SIZE: usize = 8;

    pub fn new(count: u64) -> Self {
        Self { pending: count as i64, expected: count as i64, transactions: 0, layout: 0, parity: false }
    }

    pub fn from_bits(bits: u64) -> Self {
        let field = |position, width| Extension::new(width, false).field(bits, position) as i64;
        Self {
            pending: field(0, 20),
            expected: field(20, 20),
            transactions: field(40, 22) - TRANSACTION_BIAS,
            layout: bits & MbarrierOp::LAYOUT,
            parity: field(63, 1) != 0,
        }
    }

    pub fn to_bits(self) -> u64 {
        let field = |value: i64, position: u32, width| (value as u64 & low_bits(width)) << position;
        field(self.pending, 0, 20)
            | field(self.expected, 20, 20)
            | field(self.transactions + TRANSACTION_BIAS, 40, 22)
            | self.layout
            | field(self.parity.into(), 63, 1)
    }

    fn is_complete(self) -> bool {
        self.pending == 0 && self.transactions == 0
    }
}

pub fn execute(
    op: MbarrierOp,
    space: Space,
    memory: &Memory,
    active: Lanes,
    sources: &[Row],
    results: &mut [Row],
) -> Result<(), Fault> {
    for lane in active {
        let (address, operand) = (sources[0][lane], sources.get(1).map_or(0, |row| row[lane]));
        let amount = operand as i64;
        let object = MbarrierPointer { memory, lane, space, address };
        match op {
            MbarrierOp::Init => {
                let fresh =
                    Mbarrier { layout: sources[2][lane] * MbarrierOp::LAYOUT, ..Mbarrier::new(operand) };
                memory.write(lane, space, address, &fresh.to_bits().to_le_bytes())?;
            }
            MbarrierOp::ExpectTransactions => _ = object.update(|it| it.transactions += amount)?,
            MbarrierOp::CompleteTransactions => object.complete_transactions(operand)?,
            MbarrierOp::Arrive { drops, expects, .. } => {
                let (arrivals, transactions) = if expects { (1, amount) } else { (amount, 0) };
                results[0][lane] = object.update(|it| {
                    it.transactions += transactions;
                    it.pending -= arrivals;
                    if drops {
                        it.expected -= arrivals;
                    }
                })?;
            }
            // The copies are complete, so the arrival takes back the increment at once.
            MbarrierOp::ArriveAfterCopies { increments: true } => {}
            MbarrierOp::ArriveAfterCopies { increments: false } => _ = object.update(|it| it.pending -= 1)?,
            MbarrierOp::Test { by_parity, .. } => {
                let awaited = if by_parity { operand & 1 != 0 } else { Mbarrier::from_bits(operand).parity };
                results[0][lane] = (object.read()?.parity != awaited).into();
            }
        }
    }
    Ok(())
}

/// An object in memory, as one lane names it.
pub struct MbarrierPointer<'a> {
    pub memory: &'a Memory,
    pub lane: usize,
    pub space: Space,
    pub address: u64,
}

impl MbarrierPointer<'_> {
    pub fn complete_transactions(&self, bytes: u64) -> Result<(), Fault> {
        self.update(|it| it.transactions -= bytes as i64)?;
        Ok(())
    }

    fn read(&self) -> Result<Mbarrier, Fault> {
        let mut bytes = [0; Mbarrier::SIZE];
        self.memory.read(self.lane, self.space, self.address, &mut bytes)?;
        Ok(Mbarrier::from_bits(u64::from_le_bytes(bytes)))
    }

    /// Applies `change`, starts the next phase if that completes this one, and gives the old state.
    fn update(&self, change: impl Fn(&mut Mbarrier)) -> Result<u64, Fault> {
        let host = self.memory.locate(self.lane, self.space, self.address, Mbarrier::SIZE, Intent::Update)?;
        let next = |bits| {
            let old = Mbarrier::from_bits(bits);
            let mut new = old;
            change(&mut new);
            if new.is_complete() && !old.is_complete() {
                new.pending = new.expected;
                new.parity = !new.parity;
            }
            new.to_bits()
        };
        // SAFETY: located memory is valid, and aligned for an update.
        Ok(unsafe { atomic::update(host, Mbarrier::SIZE, next) })
    }
}
