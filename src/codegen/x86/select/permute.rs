//! Moves 32-bit elements between any lanes. `vpermd` does that within one register.

use super::build::immediate;
use super::vector::picks;
use super::*;

const PER_PART: u64 = VECTOR_BYTES as u64 / 4;
const PER_HALF: u64 = PER_PART / 2;

impl Selector<'_> {
    pub(super) fn permute(&mut self, vector: Value, lanes: Value) -> Parts {
        let (parts, selectors) = (self.parts(vector), self.parts(lanes));
        match self.known.get(&lanes).cloned() {
            Some(known) => {
                known.chunks(PER_PART as usize).map(|sources| self.pick_known(&parts, sources)).collect()
            }
            None => selectors.into_iter().map(|sources| self.pick(&parts, sources)).collect(),
        }
    }

    /// Picks from every part, and then chooses among those by each higher bit of the lanes' numbers.
    fn pick(&mut self, parts: &[Operand], sources: Operand) -> Operand {
        let mut choices: Parts =
            parts.iter().map(|&part| self.op(VEX_Vpermd_ymm_ymm_ymmm256, [sources, part])).collect();
        for bit in PER_PART.ilog2()..self.source.lanes.ilog2() {
            let is_set = self.op(VEX_Vpslld_ymm_ymm_imm8, [sources, immediate(31 - bit)]);
            choices =
                choices.chunks(2).map(|pair| self.blend(&[is_set], &[pair[1]], &[pair[0]])[0]).collect();
        }
        choices[0]
    }

    /// Picks only from the parts that have some of the sources.
    fn pick_known(&mut self, parts: &[Operand], sources: &[u64]) -> Operand {
        let mut result = None;
        for (index, &part) in (0..).zip(parts) {
            let takes = |lane: usize| sources[lane] / PER_PART % parts.len() as u64 == index;
            let taken: u8 = (0..sources.len()).filter(|&lane| takes(lane)).map(|lane| 1 << lane).sum();
            if taken != 0 {
                let picked = self.pick_within(part, sources);
                result = Some(match result {
                    Some(earlier) => {
                        self.op(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, [earlier, picked, immediate(taken)])
                    }
                    None => picked,
                });
            }
        }
        result.expect("each lane has a source")
    }

    fn pick_within(&mut self, part: Operand, sources: &[u64]) -> Operand {
        let source = |lane: u64| sources[lane as usize] % PER_PART;
        if (0..PER_PART).all(|lane| source(lane) == lane) {
            return part;
        }
        if (0..PER_HALF)
            .all(|lane| source(lane) < PER_HALF && source(lane + PER_HALF) == source(lane) + PER_HALF)
        {
            return self.op(
                VEX_Vpshufd_ymm_ymmm256_imm8,
                [part, picks([0, 1, 2, 3].map(|lane| source(lane) as u8))],
            );
        }
        let sources = self.constant(Element::B32, |lane| source(lane.into()));
        self.op(VEX_Vpermd_ymm_ymm_ymmm256, [sources, part])
    }
}
