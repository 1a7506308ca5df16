//! Checks the handles of textures and surfaces, and the texels that lookups read. Most accesses to a surface need no
//! more, as they go on as accesses to global memory.

use super::bounds::{Request, Spot};
use super::probe::Probe;
use super::races::{Agent, Class};
use super::shadow::{Shadow, Shadows, smear};
use crate::interp::lanes::{Lanes, Row};
use crate::interp::memory::Intent;
use crate::interp::texture;
use crate::ptx::{Lookup, Reading, Space, TextureOp};
use ptxaot_runtime::abi::texture::Descriptor;
use ptxaot_runtime::engine::Fault;

impl Probe<'_> {
    /// `values` are the step's sources.
    pub fn texture(&mut self, op: TextureOp, active: Lanes, values: &[Row]) -> Result<(), Fault> {
        let (sources, memory) = (self.sources(), &self.warp.memory);
        let mut results = vec![Shadows::default(); self.step().results.len()];
        self.block.order.begin_access();
        // The interpreter fails at a null handle.
        for lane in active.filter(|lane| values[0][lane] != 0) {
            let (handle, size) = (values[0][lane], size_of::<Descriptor>() as u64);
            let request =
                Request { shadow: sources[0].get(lane), align: 8, ..request(handle, size, Intent::Read) };
            if self.locate(lane, request).is_none() {
                continue;
            }
            let descriptor = texture::descriptor(memory, lane, handle)?;
            let mut shadows = [smear(sources[1..].iter().map(|source| source.get(lane))); 4];
            match op {
                TextureOp::Lookup(op) => self.look_up(op, descriptor, lane, values, &mut shadows)?,
                TextureOp::StoreFormatted => {
                    let channels = sources[2..].iter().map(|source| source.get(lane));
                    self.store_texel(descriptor, lane, values[1][lane], channels);
                }
                TextureOp::Query(_) | TextureOp::Locate(_) => {}
            }
            for (result, shadow) in results.iter_mut().zip(shadows) {
                result.set(lane, shadow);
            }
        }
        self.write_results(active, &results);
        Ok(())
    }

    /// Adds what is undefined in the texels to the shadows of the results.
    fn look_up(
        &mut self,
        op: Lookup,
        descriptor: &Descriptor,
        lane: usize,
        values: &[Row],
        shadows: &mut [Shadow; 4],
    ) -> Result<(), Fault> {
        // Which texels are read does not depend on what they hold.
        let mut read = |address, _: &mut [u8]| {
            let Some(texel) = self.reach_texel(descriptor, lane, address, Intent::Read) else {
                return Ok(());
            };
            for (result, shadow) in shadows.iter_mut().enumerate() {
                let channel = if let Reading::Gather(channel) = op.reading { channel } else { result };
                if channel < descriptor.channels as usize {
                    let part = texel.element(channel, (descriptor.channel_bits / 8).into());
                    *shadow = smear([*shadow, self.load(lane, &texel, &part)]);
                }
            }
            Ok(())
        };
        texture::look_up(op, descriptor, values, lane, &mut read).map(drop)
    }

    fn store_texel(
        &mut self,
        surface: &Descriptor,
        lane: usize,
        address: u64,
        channels: impl Iterator<Item = Shadow>,
    ) {
        let Some(texel) = self.reach_texel(surface, lane, address, Intent::Write) else { return };
        for (channel, shadow) in channels.take(surface.channels as usize).enumerate() {
            self.store(
                lane,
                &texel.element(channel, (surface.channel_bits / 8).into()),
                smear([shadow]),
                false,
            );
        }
    }

    fn reach_texel(
        &mut self,
        descriptor: &Descriptor,
        lane: usize,
        address: u64,
        intent: Intent,
    ) -> Option<Spot> {
        let texel = self.locate(lane, request(address, descriptor.texel_bytes.into(), intent))?;
        let class = Class { writes: intent == Intent::Write, observes: false, scope: None };
        self.record(self.actor(lane), Agent::THREAD, &texel, class, |_| false);
        Some(texel)
    }
}

fn request(address: u64, size: u64, intent: Intent) -> Request {
    Request { space: Space::Global, address, shadow: Shadow::Plain, size, align: 1, intent }
}
