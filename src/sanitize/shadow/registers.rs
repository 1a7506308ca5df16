//! The shadows of a warp's registers.

use super::{Referent, Shadow, Undefined};
use crate::interp::code::{Base, FRAME, Source, Step, Target};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use std::array;

/// A shadow for each lane. Nearly always it is the same.
#[derive(Clone)]
pub enum Shadows {
    Same(Shadow),
    Each(Box<[Shadow; WARP_SIZE]>),
}

impl Default for Shadows {
    fn default() -> Self {
        Self::Same(Shadow::Plain)
    }
}

impl Shadows {
    pub fn get(&self, lane: usize) -> Shadow {
        match self {
            Self::Same(shadow) => *shadow,
            Self::Each(shadows) => shadows[lane],
        }
    }

    pub fn set(&mut self, lane: usize, shadow: Shadow) {
        match self {
            Self::Same(old) if *old == shadow => {}
            Self::Same(old) => {
                *self = Self::Each(Box::new(array::from_fn(|at| if at == lane { shadow } else { *old })))
            }
            Self::Each(shadows) => shadows[lane] = shadow,
        }
    }

    /// The one shadow that all of `lanes`, which are not none, have.
    pub fn common(&self, lanes: Lanes) -> Option<Shadow> {
        let first = self.get(lanes.first());
        (matches!(self, Self::Same(_)) || lanes.into_iter().all(|lane| self.get(lane) == first))
            .then_some(first)
    }

    /// Those of `lanes` that have the shadow of `lane`.
    pub fn alike(&self, lane: usize, lanes: Lanes) -> Lanes {
        match self {
            Self::Same(_) => lanes,
            Self::Each(shadows) => lanes.filter(|other| shadows[other] == shadows[lane]),
        }
    }

    pub fn plain_among(&self, lanes: Lanes) -> Lanes {
        match self {
            Self::Same(Shadow::Plain) => lanes,
            _ => lanes.filter(|lane| matches!(self.get(lane), Shadow::Plain)),
        }
    }

    pub fn first_undefined(&self, lanes: Lanes) -> Option<(usize, Undefined)> {
        let candidates = if let Self::Same(_) = self { 1 } else { WARP_SIZE };
        lanes.into_iter().take(candidates).find_map(|lane| Some((lane, self.get(lane).undefined()?)))
    }

    fn map(&self, map: impl Fn(Shadow) -> Shadow) -> Self {
        match self {
            Self::Same(shadow) => Self::Same(map(*shadow)),
            Self::Each(shadows) => Self::Each(Box::new(shadows.map(map))),
        }
    }
}

/// They lie as the registers do. A register that was never written is plain: compilers use those on purpose.
#[derive(Clone, Default)]
pub struct ShadowRegisters {
    rows: Vec<Shadows>,
    /// The lanes that have not exited.
    pub live: Lanes,
}

impl ShadowRegisters {
    pub fn new(rows: usize, live: Lanes) -> Self {
        let mut rows = vec![Shadows::default(); rows];
        rows[FRAME] = Shadows::Same(Shadow::Pointer(Referent::Frame(0, None)));
        Self { rows, live }
    }

    pub fn row(&self, row: usize) -> &Shadows {
        &self.rows[row]
    }

    /// Whether all that a step reads and replaces is plain in every lane, as it mostly is.
    #[inline]
    pub fn are_plain(&self, base: usize, step: &Step) -> bool {
        let is_plain = |row: usize| matches!(self.rows[base + row], Shadows::Same(Shadow::Plain));
        let reads_plain = |source: &Source| {
            source.variable.is_none() && if let Base::Row(row) = source.base { is_plain(row) } else { true }
        };
        step.sources.iter().all(reads_plain)
            && step.guard.as_ref().is_none_or(reads_plain)
            && step.results.iter().all(|target| target.row.is_none_or(is_plain))
    }

    /// Gives `lanes` an activation at `base`.
    pub fn activate(&mut self, base: usize, lanes: Lanes, rows: &[Shadows]) {
        self.rows.resize(self.rows.len().max(base + rows.len()), Shadows::default());
        for (row, shadows) in (base..).zip(rows) {
            self.set(row, lanes, shadows);
        }
    }

    pub fn read(&self, base: usize, source: &Source) -> Shadows {
        match (source.base, source.variable.expand()) {
            (Base::Row(_) | Base::GenericFrame, variable @ Some(_)) => {
                self.rows[base + FRAME].map(|frame| match frame {
                    Shadow::Pointer(Referent::Frame(serial, _)) => {
                        Shadow::Pointer(Referent::Frame(serial, variable))
                    }
                    _ => Shadow::Plain,
                })
            }
            (Base::Row(row), _) => {
                self.rows[base + row].map(|shadow| shadow.map_bits(|bits| source.extension.apply(bits)))
            }
            (_, variable) => {
                Shadows::Same(variable.map_or(Shadow::Plain, |id| Shadow::Pointer(Referent::Variable(id))))
            }
        }
    }

    pub fn write(&mut self, base: usize, target: &Target, lanes: Lanes, shadows: &Shadows) {
        if let Some(row) = target.row {
            let fit = |shadow: Shadow| shadow.map_bits(|bits| target.extension.apply(bits) & target.mask);
            self.set(base + row, lanes, &shadows.map(fit));
        }
    }

    fn set(&mut self, row: usize, lanes: Lanes, shadows: &Shadows) {
        let row = &mut self.rows[row];
        match (&*row, shadows.common(lanes)) {
            (Shadows::Same(old), Some(new)) if *old == new => {}
            (_, Some(new)) if lanes == self.live => *row = Shadows::Same(new),
            _ => lanes.each(|lane| row.set(lane, shadows.get(lane))),
        }
    }
}
