//! What the driver must know of code that was compiled ahead of time, beyond its module's descriptor.
//!
//! `ptxaot --cudart` encodes it, and the static runtime decodes it. The fields follow each other in order. A number
//! is little-endian, of 64 bits, and a list or a string comes after its length.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The [`digest`] of each fatbin that it was compiled from.
    pub fatbins: Vec<u64>,
    /// The greatest of its targets: 80 for `sm_80`.
    pub target: u32,
    /// The bytes of `.const` variables.
    pub constants: usize,
    pub kernels: Vec<Kernel>,
    /// The kernels that cannot run, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// The names of its managed variables.
    pub managed: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    pub local_size: usize,
    pub target: u32,
}

/// FNV-1a, which unlike the standard library's hash is the same in every build.
pub fn digest(fatbin: &[u8]) -> u64 {
    fatbin
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl Manifest {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Encoder(Vec::new());
        out.list(&self.fatbins, |out, &digest| out.number(digest));
        out.number(self.target.into());
        out.number(self.constants as u64);
        out.list(&self.kernels, |out, kernel| {
            out.text(&kernel.name);
            out.number(kernel.local_size as u64);
            out.number(kernel.target.into());
        });
        out.list(&self.left_out, |out, (name, why)| {
            out.text(name);
            out.text(why);
        });
        out.list(&self.managed, |out, name| out.text(name));
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut rest = Decoder(bytes);
        Some(Self {
            fatbins: rest.list(Decoder::number)?,
            target: rest.number()?,
            constants: rest.number()?,
            kernels: rest.list(|rest| {
                Some(Kernel { name: rest.text()?, local_size: rest.number()?, target: rest.number()? })
            })?,
            left_out: rest.list(|rest| Some((rest.text()?, rest.text()?)))?,
            managed: rest.list(Decoder::text)?,
        })
    }
}

struct Encoder(Vec<u8>);

impl Encoder {
    fn number(&mut self, number: u64) {
        self.0.extend(number.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.0.extend(text.as_bytes());
    }

    fn list<T>(&mut self, items: &[T], encode: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u64);
        for item in items {
            encode(self, item);
        }
    }
}

struct Decoder<'a>(&'a [u8]);

impl Decoder<'_> {
    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?).try_into().ok()
    }

    fn text(&mut self) -> Option<String> {
        let length: usize = self.number()?;
        String::from_utf8(self.0.split_off(..length)?.to_vec()).ok()
    }

    fn list<T>(&mut self, decode: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| decode(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_manifest_decodes() {
        let manifest = Manifest {
            fatbins: vec![digest(b"a"), u64::MAX],
            target: 90,
            constants: 12,
            kernels: vec![Kernel { name: "k".into(), local_size: 16, target: 80 }],
            left_out: vec![("t".into(), "textures".into())],
            managed: vec!["m".into()],
        };
        assert_eq!(manifest.fatbins[0], 0xaf63_dc4c_8601_ec8c);
        let bytes = manifest.encode();
        assert!((0..bytes.len()).all(|length| Manifest::decode(&bytes[..length]).is_none()));
        assert_eq!(Manifest::decode(&bytes), Some(manifest));
    }
}
