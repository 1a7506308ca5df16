//! The shades of a warp's registers.

use super::{Referent, Shade, Undefined};
use crate::interp::code::{Base, FRAME, Source, Target};
use crate::interp::lanes::{Lanes, WARP_SIZE};
use std::array;

/// A shade for each lane. Nearly always it is the same.
#[derive(Clone)]
pub enum Shades {
    Same(Shade),
    Each(Box<[Shade; WARP_SIZE]>),
}

impl Default for Shades {
    fn default() -> Self {
        Self::Same(Shade::Plain)
    }
}

impl Shades {
    pub fn get(&self, lane: usize) -> Shade {
        match self {
            Self::Same(shade) => *shade,
            Self::Each(shades) => shades[lane],
        }
    }

    pub fn set(&mut self, lane: usize, shade: Shade) {
        match self {
            Self::Same(old) if *old == shade => {}
            Self::Same(old) => {
                *self = Self::Each(Box::new(array::from_fn(|at| if at == lane { shade } else { *old })))
            }
            Self::Each(shades) => shades[lane] = shade,
        }
    }

    /// The one shade that all of `lanes`, which are not none, have.
    pub fn common(&self, lanes: Lanes) -> Option<Shade> {
        let first = self.get(lanes.first());
        (matches!(self, Self::Same(_)) || lanes.into_iter().all(|lane| self.get(lane) == first))
            .then_some(first)
    }

    pub fn first_undefined(&self, lanes: Lanes) -> Option<(usize, Undefined)> {
        let candidates = if let Self::Same(_) = self { 1 } else { WARP_SIZE };
        lanes.into_iter().take(candidates).find_map(|lane| Some((lane, self.get(lane).undefined()?)))
    }

    fn map(&self, map: impl Fn(Shade) -> Shade) -> Self {
        match self {
            Self::Same(shade) => Self::Same(map(*shade)),
            Self::Each(shades) => Self::Each(Box::new(shades.map(map))),
        }
    }
}

/// They lie as the registers do. A register that was never written is plain: compilers use those on purpose.
#[derive(Clone, Default)]
pub struct Rows {
    rows: Vec<Shades>,
    /// The lanes that have not exited.
    pub live: Lanes,
}

impl Rows {
    pub fn new(rows: usize, live: Lanes) -> Self {
        let mut rows = vec![Shades::default(); rows];
        rows[FRAME] = Shades::Same(Shade::Pointer(Referent::Frame(0, None)));
        Self { rows, live }
    }

    pub fn row(&self, row: usize) -> &Shades {
        &self.rows[row]
    }

    /// Gives `lanes` an activation at `base`.
    pub fn activate(&mut self, base: usize, lanes: Lanes, rows: &[Shades]) {
        self.rows.resize(self.rows.len().max(base + rows.len()), Shades::default());
        (base..).zip(rows).for_each(|(row, shades)| self.set(row, lanes, shades));
    }

    pub fn read(&self, base: usize, source: &Source) -> Shades {
        match (source.base, source.variable.expand()) {
            (Base::Row(_) | Base::GenericFrame, variable @ Some(_)) => {
                self.rows[base + FRAME].map(|frame| match frame {
                    Shade::Pointer(Referent::Frame(serial, _)) => {
                        Shade::Pointer(Referent::Frame(serial, variable))
                    }
                    _ => Shade::Plain,
                })
            }
            (Base::Row(row), _) => {
                self.rows[base + row].map(|shade| shade.map_bits(|bits| source.extension.apply(bits)))
            }
            (_, variable) => {
                Shades::Same(variable.map_or(Shade::Plain, |id| Shade::Pointer(Referent::Variable(id))))
            }
        }
    }

    pub fn write(&mut self, base: usize, target: &Target, lanes: Lanes, shades: &Shades) {
        if let Some(row) = target.row {
            let fit = |shade: Shade| shade.map_bits(|bits| target.extension.apply(bits) & target.mask);
            self.set(base + row, lanes, &shades.map(fit));
        }
    }

    fn set(&mut self, row: usize, lanes: Lanes, shades: &Shades) {
        let row = &mut self.rows[row];
        match (&*row, shades.common(lanes)) {
            (Shades::Same(old), Some(new)) if *old == new => {}
            (_, Some(new)) if lanes == self.live => *row = Shades::Same(new),
            _ => lanes.each(|lane| row.set(lane, shades.get(lane))),
        }
    }
}
